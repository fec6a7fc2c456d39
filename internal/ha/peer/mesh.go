package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// ErrNotSent means that a call never left this node.
var ErrNotSent = errors.New("no link is up")

// RefusedError is the error that the other node's handler gave.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// Handler answers the calls that come over a mesh.
type Handler interface {
	// Serve answers one call. It may get the same call more than once.
	Serve(ctx context.Context, from string, method byte, body []byte) ([]byte, error)
	// Quick says that Serve never waits for this method, so it needs no goroutine.
	Quick(method byte) bool
}

// Mesh carries calls on one channel. It keeps a connection open over every
// link to every peer, so that a spare link is ready before it is needed.
type Mesh struct {
	network  *Network
	channel  string
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc

	mu        sync.Mutex
	links     map[string][]*link
	preferred map[string]*link // the last to answer first
}

// Mesh opens a channel for calls.
func (n *Network) Mesh(channel string, handler Handler) *Mesh {
	m := &Mesh{network: n, channel: channel, listener: n.Listener(channel), preferred: map[string]*link{}}
	m.ctx, m.cancel = context.WithCancel(n.ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.meshes = append(n.meshes, m)
	m.relink(n.addresses)
	go m.accept(handler)
	return m
}

// Close ends the mesh's connections, and leaves the network open.
func (m *Mesh) Close() {
	m.cancel()
	_ = m.listener.Close()
	m.network.mu.Lock()
	defer m.network.mu.Unlock()
	m.network.meshes = slices.DeleteFunc(m.network.meshes, func(o *Mesh) bool { return o == m })
}

func (m *Mesh) relink(addresses map[string][]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	links := map[string][]*link{}
	for node, list := range addresses {
		if node == m.network.opts.Self {
			continue
		}
		for _, address := range list {
			if i := slices.IndexFunc(m.links[node], func(l *link) bool { return l.address == address }); i >= 0 {
				links[node] = append(links[node], m.links[node][i])
			} else {
				links[node] = append(links[node], m.newLink(node, address))
			}
		}
	}
	for node, list := range m.links {
		for _, l := range list {
			if !slices.Contains(links[node], l) {
				l.cancel()
			}
		}
	}
	m.links = links
}

func (m *Mesh) states() []Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	var states []Link
	for _, list := range m.links {
		for _, l := range list {
			states = append(states, l.state())
		}
	}
	return states
}

// sessions returns the open connections to a node, the preferred one first.
func (m *Mesh) sessions(node string) ([]*session, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var open []*session
	for _, l := range m.links[node] {
		if s := l.session.Load(); s != nil && l == m.preferred[node] {
			open = slices.Insert(open, 0, s)
		} else if s != nil {
			open = append(open, s)
		}
	}
	switch {
	case len(open) > 0:
		return open, nil
	case len(m.links[node]) == 0:
		return nil, fmt.Errorf("%w: its address is not known", ErrNotSent)
	}
	return nil, fmt.Errorf("%w: %s", ErrNotSent, m.links[node][0].state().Reason)
}

// Answer is the reply to a call.
type Answer struct {
	Body []byte
	// Repeated says that another copy of the request went out too.
	Repeated bool
}

// Call sends a request to a node. Each time that hedge passes without an
// answer, it sends a copy over another link, so a request must be safe to repeat.
func (m *Mesh) Call(ctx context.Context, node string, method byte, body []byte, hedge time.Duration) (Answer, error) {
	if len(body) > MaxMessage {
		return Answer{}, tooLarge(len(body))
	}
	open, err := m.sessions(node)
	if err != nil {
		return Answer{}, err
	}
	replies := make(chan reply, len(open))
	for sent, failed := 0, 0; failed < len(open); {
		var next <-chan time.Time
		if sent < len(open) {
			defer open[sent].forget(open[sent].send(method, body, replies))
			sent++
			if sent < len(open) {
				next = time.After(hedge)
			}
		}
		select {
		case r := <-replies:
			if r.err == nil {
				m.prefer(node, r.link)
				return Answer{Body: r.body, Repeated: sent > 1}, nil
			}
			err = r.err
			failed++
		case <-next:
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
	return Answer{}, err
}

func (m *Mesh) prefer(node string, l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.preferred[node] = l
}
