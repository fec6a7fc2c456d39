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

// handshakeLimiter bounds what callers without a certificate can cost.
type handshakeLimiter struct {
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
func (h *handshakeLimiter) enter(conn net.Conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if limit := h.failures[h.account(conn)]; limit != nil && limit.Tokens() < 1 {
		return false
	}
	if len(h.pending) >= maxHandshakes {
		count := map[string]int{}
		victim := 0
		for _, c := range h.pending {
			count[hostOf(c)]++
		}
		for i, c := range h.pending {
			if count[hostOf(c)] > count[hostOf(h.pending[victim])] {
				victim = i
			}
		}
		_ = h.pending[victim].Close()
		h.pending = slices.Delete(h.pending, victim, victim+1)
	}
	h.pending = append(h.pending, conn)
	return true
}

func (h *handshakeLimiter) account(conn net.Conn) string {
	if host := hostOf(conn); h.failures[host] != nil || len(h.failures) < maxHosts {
		return host
	}
	return ""
}

func (h *handshakeLimiter) leave(conn net.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending = slices.DeleteFunc(h.pending, func(c net.Conn) bool { return c == conn })
}

// refuse counts a failed handshake, and says whether to log it.
func (h *handshakeLimiter) refuse(conn net.Conn) bool {
	h.leave(conn)
	h.mu.Lock()
	defer h.mu.Unlock()
	for host, limit := range h.failures {
		if limit.Tokens() >= failureBurst {
			delete(h.failures, host)
		}
	}
	account := h.account(conn)
	if h.failures == nil {
		h.failures = map[string]*rate.Limiter{}
	}
	if h.failures[account] == nil {
		h.failures[account] = rate.NewLimiter(failuresPerSecond, failureBurst)
	}
	h.failures[account].Allow()
	if time.Since(h.logged) < 10*time.Second {
		return false
	}
	h.logged = time.Now()
	return true
}
