// Package web serves what --http offers: metrics, role probes and the status
// page. It changes nothing, and shows nothing that a service printed or was given.
package web

import (
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"smd/internal/api"
)

// Source is the daemon. No method waits for the store or the disk.
type Source interface {
	// Glance is the status as the node knows it now.
	Glance() api.Status
	// History is the stored events, oldest first.
	History() []api.Event
	// Jobs is those that run, wait, or were lost of late.
	Jobs() []api.Job
	Changed() <-chan struct{}
	// Role is this node's role in a domain at this instant, in the API's words. An empty name means the default domain.
	Role(domain string) (string, error)
}

// These limits are in requests a second. The probes are cheap and have none, so a flood of other requests cannot fail them.
const (
	scrapeRate = 20
	pageRate   = 100
)

//go:embed page
var files embed.FS

// NewServer makes the server for a listener from Listen.
func NewServer(o Options, source Source, metrics http.Handler, logger *slog.Logger) *http.Server {
	page, _ := fs.Sub(files, "page") // the name is a valid one
	pages := rate.NewLimiter(pageRate, pageRate)
	mux := http.NewServeMux()
	mux.Handle("GET /", limited(pages, http.FileServerFS(page)))
	mux.Handle("GET /status.json", limited(pages, o.ownHost(&feed{source: source})))
	mux.Handle("GET /metrics", limited(rate.NewLimiter(scrapeRate, 5*scrapeRate), metrics))
	for _, method := range []string{http.MethodGet, http.MethodOptions} { // HAProxy asks with OPTIONS by default
		mux.Handle(method+" /active", probe(source, api.RoleActive))
		mux.Handle(method+" /standby", probe(source, api.RoleStandby))
	}
	return &http.Server{
		Handler:     withHeaders(mux),
		ReadTimeout: 5 * time.Second, WriteTimeout: 15 * time.Second, IdleTimeout: 90 * time.Second,
		MaxHeaderBytes: 16 << 10,
		ConnState:      (&connectionSet{byHost: map[string][]net.Conn{}}).track,
		// Anyone who can connect can cause these lines.
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; require-trusted-types-for 'script'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func limited(limiter *rate.Limiter, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !limiter.Allow() {
			w.Header().Set("Retry-After", "1")
			http.Error(w, fmt.Sprintf("too many requests: smd takes %v of this kind a second", limiter.Limit()), http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// ownHost stops DNS rebinding: a web site that points its own name at loopback must not read the status.
func (o Options) ownHost(next http.Handler) http.Handler {
	own, _, _ := net.SplitHostPort(o.Address)
	if ip, err := netip.ParseAddr(own); o.CertFile != "" || (own != "" && own != "localhost" && (err != nil || !ip.IsLoopback())) {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
			http.Error(w, "on loopback smd answers only to localhost or an IP address; make the proxy send that as Host", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func probe(source Source, want string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		role, err := source.Role(r.URL.Query().Get("domain"))
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case role != want:
			http.Error(w, role, http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			fmt.Fprintln(w, role)
		}
	})
}
