package peer

import (
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxHandshakes = 64
	// A host that fails more handshakes than this is turned away before TLS.
	failuresPerSecond = 40
	failureBurst      = 80
	// Hosts beyond this many share one allowance.
	maxHosts = 64
)

// door bounds what callers without a certificate can cost.
type door struct {
	mu       sync.Mutex
	pending  []net.Conn // oldest first
	failures map[string]*rate.Limiter
	logged   time.Time
}

func hostOf(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return host
}

// enter says whether to start a handshake. When too many are under way it
// ends the oldest of the busiest host, so idle callers cannot lock a peer out.
func (d *door) enter(conn net.Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if limit := d.failures[d.account(conn)]; limit != nil && limit.Tokens() < 1 {
		return false
	}
	if len(d.pending) >= maxHandshakes {
		count, victim := map[string]int{}, 0
		for _, c := range d.pending {
			count[hostOf(c)]++
		}
		for i, c := range d.pending {
			if count[hostOf(c)] > count[hostOf(d.pending[victim])] {
				victim = i
			}
		}
		_ = d.pending[victim].Close()
		d.pending = slices.Delete(d.pending, victim, victim+1)
	}
	d.pending = append(d.pending, conn)
	return true
}

func (d *door) account(conn net.Conn) string {
	if host := hostOf(conn); d.failures[host] != nil || len(d.failures) < maxHosts {
		return host
	}
	return ""
}

func (d *door) leave(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = slices.DeleteFunc(d.pending, func(c net.Conn) bool { return c == conn })
}

// refuse counts a failed handshake, and says whether to log it.
func (d *door) refuse(conn net.Conn) bool {
	d.leave(conn)
	d.mu.Lock()
	defer d.mu.Unlock()
	for host, limit := range d.failures {
		if limit.Tokens() >= failureBurst {
			delete(d.failures, host)
		}
	}
	account := d.account(conn)
	if d.failures == nil {
		d.failures = map[string]*rate.Limiter{}
	}
	if d.failures[account] == nil {
		d.failures[account] = rate.NewLimiter(failuresPerSecond, failureBurst)
	}
	d.failures[account].Allow()
	if time.Since(d.logged) < 10*time.Second {
		return false
	}
	d.logged = time.Now()
	return true
}
