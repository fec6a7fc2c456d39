// Package smapi serves the REST API of StarlingX's SM, which mtce, sysinv and smc call, from smd's own.
package smapi

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"smd/internal/api"
	"smd/internal/starlingx/hostlock"
	"smd/internal/starlingx/keystone"
)

const (
	// daemonPatience is how long SM's API waits for SM.
	daemonPatience = 6 * time.Second
	headerTimeout  = 5 * time.Second
	// bodyTimeout includes the wait for Keystone, since a body is read only after it.
	bodyTimeout    = 15 * time.Second
	maxConnections = 512
	maxHeader      = 16 << 10
	maxBody        = 4 << 10
)

// Daemon is the part of api.Client that the server uses. It has no way to say that a node is off.
type Daemon interface {
	Status(context.Context, api.StatusQuery) (api.Status, error)
	Swact(context.Context, api.SwactRequest) (api.Swact, error)
	Lock(context.Context, api.LockRequest) (api.Lock, error)
	Unlock(context.Context, api.LockRequest) (api.Lock, error)
	Bar(context.Context, api.BarRequest) ([]api.Bar, error)
	Unbar(context.Context, api.UnbarRequest) ([]api.Bar, error)
}

// Server answers for one controller.
type Server struct {
	Daemon Daemon
	Tokens *keystone.Checker
	// Region is the one in which to look for other services.
	Region string
	Locks  hostlock.Announcements
	Logger *slog.Logger

	// refusals keeps strangers from filling the log.
	refusals rate.Sometimes
}

// caller is an administrator who has made a request.
type caller struct {
	keystone.Admin
	token string
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	s.refusals.Interval = time.Second
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      time.Minute,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	// An idle connection would only use up one of the few.
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(ln, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// ServeHTTP checks the token before it looks at anything else. Where a request comes from
// proves nothing, since haproxy passes on those from the outside.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimRight(r.URL.Path, "/")
	if r.Method == http.MethodGet && (path == "" || path == "/v1") {
		describeVersions(w, r, path)
		return
	}
	by, ok := s.authenticate(w, r)
	if !ok {
		return
	}
	resource, name, _ := strings.Cut(strings.TrimPrefix(path, "/v1/"), "/")
	switch read := reads[resource]; {
	case r.Method == http.MethodPatch && resource == "servicenode" && name != "":
		s.patch(w, r, by, name)
	case r.Method != http.MethodGet:
		// Not 404, which mtce takes for a success.
		fail(w, http.StatusMethodNotAllowed, "the only change is a PATCH of /v1/servicenode/HOST")
	case read == nil:
		fail(w, http.StatusNotFound, "there is no such resource; see /v1")
	default:
		s.get(w, r, read, name)
	}
}

func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) (caller, bool) {
	token := r.Header.Get("X-Auth-Token")
	admin, err := s.Tokens.Check(r.Context(), token)
	switch {
	case err == nil:
		return caller{admin, token}, true
	case errors.Is(err, keystone.ErrInvalid):
		w.Header().Set("WWW-Authenticate", "Keystone")
		fail(w, http.StatusUnauthorized, err.Error())
	case errors.Is(err, keystone.ErrNotAdmin):
		fail(w, http.StatusForbidden, err.Error())
	default:
		// The cause names an inner address, which is not for a stranger.
		fail(w, http.StatusServiceUnavailable, "the token cannot be checked now; the log of sm-api has the cause")
	}
	s.refusals.Do(func() { s.Logger.Warn("refused a request", "from", r.RemoteAddr, "error", err) })
	return caller{}, false
}

func (s *Server) get(w http.ResponseWriter, r *http.Request, read read, name string) {
	ctx, cancel := context.WithTimeout(r.Context(), daemonPatience)
	defer cancel()
	status, err := s.Daemon.Status(ctx, api.StatusQuery{})
	if err != nil {
		fail(w, http.StatusInternalServerError, err.Error())
		return
	}
	read(w, status, name)
}

func respond[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	data, _ := json.Marshal(body) // these types hold plain data only
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(code)
	_, _ = w.Write(data)
}

// fail puts a message where smc looks for it.
func fail(w http.ResponseWriter, code int, message string) {
	respondWrapped(w, code, map[string]string{"faultstring": message})
}

// respondWrapped sends JSON as a text within JSON, as SM does with every failure.
func respondWrapped[T any](w http.ResponseWriter, code int, body T) {
	text, _ := json.Marshal(body)
	respond(w, code, map[string]string{"error_message": string(text)})
}
