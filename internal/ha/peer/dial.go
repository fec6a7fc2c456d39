package peer

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"
)

// linkStagger is how long one address has before the next is tried too.
const linkStagger = 50 * time.Millisecond

// Dial opens a connection to a node's channel, over whichever link answers first.
func (n *Network) Dial(ctx context.Context, node, channel string) (net.Conn, error) {
	n.mu.Lock()
	addresses := n.addresses[node]
	n.mu.Unlock()
	return n.DialAt(ctx, node, addresses, channel)
}

// DialAt is Dial for a node that need not be a member.
func (n *Network) DialAt(ctx context.Context, node string, addresses []string, channel string) (net.Conn, error) {
	if len(addresses) == 0 {
		return nil, fmt.Errorf("the address of node %q is not known", node)
	}
	return race(ctx, len(addresses), linkStagger, func(ctx context.Context, i int) (net.Conn, error) {
		conn, err := n.dial(ctx, node, addresses[i], channel)
		if err != nil {
			return nil, fmt.Errorf("cannot reach %s: %w", node, err)
		}
		return conn, nil
	})
}

func (n *Network) dial(ctx context.Context, node, address, channel string) (*Conn, error) {
	raw, err := n.dialTCP(ctx, address)
	if err != nil {
		return nil, err
	}
	conn, err := n.secure(ctx, raw, address, node, channel)
	if err == nil {
		setDeadTimeout(raw, streamDeadTimeout)
	}
	return conn, err
}

// secure turns a TCP connection into a checked one, or closes it.
func (n *Network) secure(ctx context.Context, raw net.Conn, address, node, channel string) (*Conn, error) {
	setDeadTimeout(raw, meshDeadTimeout)
	conn, err := n.greet(ctx, raw, node, channel)
	if err != nil {
		_ = raw.Close()
		if own := n.identity.Load().Check(time.Now()); own != nil {
			return nil, own
		}
		return nil, err
	}
	n.names.note(address, raw)
	return conn, nil
}

func (n *Network) dialTCP(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if n.opts.DialTCP != nil {
		return n.opts.DialTCP(ctx, address)
	}
	targets := n.names.targets(ctx, address)
	return race(ctx, len(targets), lookupPatience, func(ctx context.Context, i int) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", targets[i])
	})
}

func (n *Network) greet(ctx context.Context, raw net.Conn, node, channel string) (*Conn, error) {
	identity := n.identity.Load()
	secure := tls.Client(raw, &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{identity.Certificate},
		NextProtos:         []string{protocolPrefix + channel},
		InsecureSkipVerify: true, // VerifyConnection checks the chain and the name of the node, in place of a host name
		VerifyConnection: func(state tls.ConnectionState) error {
			name, err := identity.Verify(state.PeerCertificates, time.Now())
			if err == nil && name != node {
				return fmt.Errorf("node %q answers at the address of %s", name, node)
			}
			return err
		},
	})
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	_, err := io.ReadFull(secure, make([]byte, 1))
	if !stop() {
		return nil, fmt.Errorf("TLS handshake: %w", ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return n.track(secure)
}

// race starts attempts one after another, each when the last has failed or
// has had its time, and returns the first connection or else the first error.
func race(ctx context.Context, attempts int, stagger time.Duration, try func(context.Context, int) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan net.Conn)
	lost := make(chan error, attempts)
	attempt := func(i int) {
		conn, err := try(ctx, i)
		if err != nil {
			lost <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			_ = conn.Close()
			lost <- ctx.Err()
		}
	}
	var errs []error
	for started := 0; len(errs) < attempts; {
		if started < attempts {
			go attempt(started)
			started++
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-lost:
			errs = append(errs, err)
		case <-time.After(stagger):
		}
	}
	return nil, errs[0]
}
