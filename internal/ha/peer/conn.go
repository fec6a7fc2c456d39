package peer

import (
	"crypto/tls"
	"net"
	"time"
)

// Conn is a connection to a node whose certificate has been checked.
type Conn struct {
	net.Conn
	// Node is the name in the other side's certificate.
	Node string

	tls     *tls.Conn
	opened  time.Time
	network *Network
}

// track makes a connection end with the network, or with the trust in its certificate.
func (n *Network) track(conn *tls.Conn) (*Conn, error) {
	node := conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	c := &Conn{Conn: conn, Node: node, tls: conn, opened: time.Now(), network: n}
	n.noteDistance(node, leastRoundTrip(conn.NetConn()))
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	n.conns[c] = struct{}{}
	return c, nil
}

// Close ends the connection without TLS's close_notify alert, which can block for seconds.
func (c *Conn) Close() error {
	c.network.mu.Lock()
	delete(c.network.conns, c)
	c.network.mu.Unlock()
	return c.tls.NetConn().Close()
}
