package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"
)

const (
	// ioTimeout bounds the reading of a request, and the writing of each answer.
	ioTimeout = 10 * time.Second
	// watchRefresh is how often a watch looks again unprompted, for what changes with time alone.
	watchRefresh = time.Second
	// watchRest is the longest that a watch rests between two answers.
	watchRest = 50 * time.Millisecond
)

// Server serves a Backend on a listener from Listen.
type Server struct {
	backend         Backend
	node            string
	uid             int
	owners, readers *allowance
	userNames       sync.Map // uid to name
	closing         chan struct{}
	http            *http.Server
}

type peerKey struct{}

// NewServer makes the server of a node.
func NewServer(backend Backend, node string, logger *slog.Logger) *Server {
	s := &Server{
		backend: backend, node: node, uid: os.Geteuid(), closing: make(chan struct{}),
		owners:  &allowance{maxConns: ownerConnections, reads: perSecond(ownerReadRate), changes: perSecond(changeRate)},
		readers: &allowance{maxConns: readerConnections, reads: perSecond(readerReadRate)},
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ReadHeaderTimeout: ioTimeout,
		IdleTimeout:       2 * idleTimeout,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, c)
		},
	}
	s.http.RegisterOnShutdown(sync.OnceFunc(func() { close(s.closing) }))
	return s
}

// Serve answers requests until Close, and then returns nil.
func (s *Server) Serve(ln net.Listener) error {
	if err := s.http.Serve(gate{ln, s.allowanceOf}); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close removes the socket, and gives the answers under way a moment to go out.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		return s.http.Close()
	}
	return nil
}

func (s *Server) allowanceOf(uid int) *allowance {
	if uid == 0 || uid == s.uid {
		return s.owners
	}
	return s.readers
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	peer := r.Context().Value(peerKey{}).(*peerConn)
	op, err := s.admit(w, r, peer)
	if err != nil {
		respond(w, nil, err)
		return
	}
	if r.Method == http.MethodPost {
		answer, err := op(r.Context(), s.backend, Caller{Name: callerName(s.userName(peer.uid), s.node, r.Header.Get(loginHeader)), Job: r.Header.Get(jobHeader)})
		respond(w, answer, err)
		return
	}
	if watch, _ := strconv.ParseBool(r.URL.Query().Get(watchParam)); watch {
		s.watch(r.Context(), w, op, peer.allowance)
		return
	}
	answer, err := op(r.Context(), s.backend, Caller{})
	peer.allowance.charge(respond(w, answer, err))
}

// admit does the cheap checks first, so that a refused request costs little.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, peer *peerConn) (operation, error) {
	// The deadline also covers a body that is only discarded.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(ioTimeout))
	if peer.excess {
		w.Header().Set("Connection", "close")
		return nil, Errorf(Unavailable, "too many connections: smd takes %d", peer.allowance.maxConns)
	}
	limiter := peer.allowance.reads
	if r.Method == http.MethodPost && peer.allowance.changes != nil {
		limiter = peer.allowance.changes
	}
	if err := awaitTurn(r.Context(), limiter); err != nil {
		return nil, err
	}
	rt, err := findRoute(r)
	if err != nil {
		return nil, err
	}
	if rt.method != http.MethodGet && peer.allowance.changes == nil {
		return nil, Errorf(Forbidden, "%s may only read: changes need root or the daemon's user", s.userName(peer.uid))
	}
	op, err := rt.bind(r)
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
	return op, err
}

func findRoute(r *http.Request) (*route, error) {
	err := Errorf(NotFound, "this smd has no operation %.80q; the daemon may be older than the client", r.URL.Path)
	for _, rt := range routes {
		if rt.path != r.URL.Path {
			continue
		}
		if rt.method == r.Method {
			return rt, nil
		}
		err = Errorf(Invalid, "%s takes %s, not %.10s", rt.path, rt.method, r.Method)
	}
	return nil, err
}

func (s *Server) userName(uid int) string {
	if name, ok := s.userNames.Load(uid); ok {
		return name.(string)
	}
	name := "uid-" + strconv.Itoa(uid)
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		name = u.Username
	}
	s.userNames.Store(uid, name)
	return name
}

// watch sends a line of JSON whenever the answer changes. It ends at the first
// error, which the client meets again when it asks anew.
func (s *Server) watch(ctx context.Context, w http.ResponseWriter, op operation, allowed *allowance) {
	var last []byte
	var answered, busySince time.Time
	for {
		changed := s.backend.Changed() // before the read, so that no change is missed
		answer, err := op(ctx, s.backend, Caller{})
		status, line := encode(answer, err)
		if status != http.StatusOK {
			if last == nil {
				respond(w, answer, err)
			}
			return
		}
		if !bytes.Equal(line, last) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			if send(w, status, line, last == nil) != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
			last = line
		}
		allowed.charge(len(line))
		// The longer that changes follow each other closely, the more of them share one answer.
		if time.Since(answered) > 2*watchRest {
			busySince = time.Now()
		}
		answered = time.Now()
		time.Sleep(min(answered.Sub(busySince)/4, watchRest))
		select {
		case <-changed:
		case <-time.After(watchRefresh):
		case <-s.closing:
			return
		case <-ctx.Done():
			return
		}
		if allowed.reads.Wait(ctx) != nil {
			return
		}
	}
}

// respond sends one answer, and returns its size.
func respond(w http.ResponseWriter, answer any, err error) int {
	status, body := encode(answer, err)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_ = send(w, status, body, true) // the caller has gone
	return len(body)
}

func send(w http.ResponseWriter, status int, body []byte, first bool) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioTimeout))
	if first {
		w.WriteHeader(status)
	}
	_, err := w.Write(body)
	return err
}

func encode(answer any, err error) (status int, body []byte) {
	if err == nil {
		body, err = json.Marshal(answer)
	}
	if err == nil {
		return http.StatusOK, append(body, '\n')
	}
	problem := &Error{Code: Internal, Message: err.Error()}
	if known, ok := errors.AsType[*Error](err); ok {
		problem.Code = known.Code
		problem.Name = known.Name
	}
	body, _ = json.Marshal(problem) // strings always encode
	return cmp.Or(httpStatus[problem.Code], http.StatusInternalServerError), append(body, '\n')
}
