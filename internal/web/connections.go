package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections bounds the open connections.
const maxConnections = 256

// A connectionSet holds the open connections. When it is full, the host that has the most
// loses its oldest, so that slow clients can never keep a load balancer's probe out.
type connectionSet struct {
	mu     sync.Mutex
	byHost map[string][]net.Conn
	size   int
}

func (c *connectionSet) track(conn net.Conn, state http.ConnState) {
	if state != http.StateNew && state != http.StateClosed {
		return
	}
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed {
		c.forget(host, conn)
		return
	}
	c.byHost[host] = append(c.byHost[host], conn)
	c.size++
	if c.size <= maxConnections {
		return
	}
	for other, conns := range c.byHost {
		if len(conns) > len(c.byHost[host]) {
			host = other
		}
	}
	oldest := c.byHost[host][0]
	c.forget(host, oldest)
	if secure, ok := oldest.(*tls.Conn); ok {
		oldest = secure.NetConn() // a TLS goodbye could block
	}
	_ = oldest.Close()
}

func (c *connectionSet) forget(host string, conn net.Conn) {
	if i := slices.Index(c.byHost[host], conn); i >= 0 {
		c.size--
		c.byHost[host] = slices.Delete(c.byHost[host], i, i+1)
		if len(c.byHost[host]) == 0 {
			delete(c.byHost, host)
		}
	}
}
