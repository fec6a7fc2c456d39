package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"smd/internal/sys/clock"
)

// SystemSocket is the socket of a daemon that runs as root.
const SystemSocket = "/run/smd/smd.sock"

const (
	// idleTimeout is half the server's, so that the server never closes a connection under a change.
	idleTimeout = 30 * time.Second
	// redialPause is the time between a watch's tries of a daemon that is restarting.
	redialPause = 50 * time.Millisecond
	// restartPatience is how long a watch waits for it.
	restartPatience = 30 * time.Second
)

// UserSocket is the socket of a daemon that this user runs without root.
func UserSocket() string {
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		return filepath.Join(dir, "smd", "smd.sock")
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "smd", "run", "smd.sock")
}

// FindSocket gives SMD_SOCKET, or else the system's socket, or else the user's own if only that exists.
func FindSocket() string {
	if socket := os.Getenv("SMD_SOCKET"); socket != "" {
		return socket
	}
	if _, err := os.Stat(SystemSocket); errors.Is(err, fs.ErrNotExist) && os.Geteuid() != 0 {
		if _, err := os.Stat(UserSocket()); err == nil {
			return UserSocket()
		}
	}
	return SystemSocket
}

// Client calls a daemon. Every error that it returns is an *Error.
type Client struct {
	// Job is the job that the caller runs in; by default SMD_JOB.
	Job   string
	where string
	http  *http.Client
}

// NewClient makes a client of the daemon at socket, or with "" at FindSocket.
func NewClient(socket string) *Client {
	if socket == "" {
		socket = FindSocket()
	}
	c := NewPeerClient(socket, func(ctx context.Context) (net.Conn, error) { return dialSocket(ctx, socket) })
	c.Job = os.Getenv("SMD_JOB")
	return c
}

// NewPeerClient makes a client of whatever dial reaches. Errors call it by name.
func NewPeerClient(name string, dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{where: name, http: &http.Client{Transport: &http.Transport{
		DisableCompression: true,
		IdleConnTimeout:    idleTimeout,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx)
			if err != nil {
				return nil, dialError(name, err)
			}
			return conn, nil
		},
	}}}
}

func dialError(where string, err error) *Error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return Errorf(Forbidden, "cannot reach smd at %s: permission denied; use sudo, or join the daemon's --socket-group", where)
	case errors.Is(err, fs.ErrNotExist):
		return Errorf(Unreachable, "cannot reach smd at %s: no such socket; start the daemon, or name its socket with --socket or SMD_SOCKET", where)
	case errors.Is(err, syscall.ECONNREFUSED):
		return Errorf(Unreachable, "cannot reach smd at %s: the daemon is not running", where)
	}
	return Errorf(Unreachable, "cannot reach smd at %s: %v", where, err)
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// call makes one request.
func (e endpoint[Req, Resp]) call(ctx context.Context, c *Client, req Req) (Resp, error) {
	var answer Resp
	body, err := c.open(ctx, e.route, req, false)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		return answer, c.broken(e.route, err)
	}
	return answer, nil
}

// watch yields a read's answer now and at each change. Once it has had an
// answer it rides out a restart of the daemon. It ends only with an error, which
// is also how it tells of the end of ctx.
func (e endpoint[Req, Resp]) watch(ctx context.Context, c *Client, req Req) iter.Seq2[Resp, error] {
	return e.watchAgain(ctx, c, req, time.Time{})
}

// watchAgain is watch for a caller that has already heard from the daemon.
func (e endpoint[Req, Resp]) watchAgain(ctx context.Context, c *Client, req Req, lastHeard time.Time) iter.Seq2[Resp, error] {
	return func(yield func(Resp, error) bool) {
		for {
			body, err := c.open(ctx, e.route, req, true)
			if err == nil {
				if !yieldAll(body, yield) {
					return
				}
				lastHeard = time.Now()
				err = c.broken(e.route, io.ErrUnexpectedEOF)
			}
			if !worthRetrying(err) || time.Since(lastHeard) > restartPatience || !clock.Sleep(ctx, redialPause) {
				var none Resp
				yield(none, err)
				return
			}
		}
	}
}

// yieldAll yields each answer in a stream. It returns true if the stream ended, and false if the caller stopped.
func yieldAll[Resp any](body io.ReadCloser, yield func(Resp, error) bool) bool {
	defer body.Close()
	for dec := json.NewDecoder(body); ; {
		var answer Resp
		if dec.Decode(&answer) != nil {
			return true
		}
		if !yield(answer, nil) {
			return false
		}
	}
}

// worthRetrying reports whether asking again may help.
func worthRetrying(err error) bool { return CodeOf(err) == Unreachable || CodeOf(err) == Unavailable }

func (c *Client) open(ctx context.Context, rt *route, req any, watch bool) (io.ReadCloser, error) {
	r, err := c.request(ctx, rt, req, watch)
	if err != nil {
		return nil, Errorf(Invalid, "cannot make the request: %v", err)
	}
	resp, err := c.http.Do(r)
	if err != nil {
		return nil, c.broken(rt, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var problem Error
	if data, _ := io.ReadAll(io.LimitReader(resp.Body, MaxBody)); json.Unmarshal(data, &problem) != nil || problem.Code == "" {
		return nil, Errorf(Internal, "%s answered %q; is it smd's socket?", c.where, resp.Status)
	}
	return nil, &problem
}

func (c *Client) request(ctx context.Context, rt *route, req any, watch bool) (*http.Request, error) {
	target := url.URL{Scheme: "http", Host: "smd", Path: rt.path}
	if rt.method == http.MethodGet {
		query := encodeQuery(req)
		if watch {
			query.Set(watchParam, "true")
		}
		target.RawQuery = query.Encode()
		return http.NewRequestWithContext(ctx, rt.method, target.String(), http.NoBody)
	}
	body, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	if len(body) > MaxBody {
		return nil, errors.New("it is larger than the daemon takes")
	}
	if len(c.Job) > 256 || strings.ContainsFunc(c.Job, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("SMD_JOB does not name a job")
	}
	r, err := http.NewRequestWithContext(ctx, rt.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	if rt.method == http.MethodPost {
		if login := loginUser(); loginName.MatchString(login) {
			r.Header.Set(loginHeader, login)
		}
	}
	if c.Job != "" {
		r.Header.Set(jobHeader, c.Job)
	}
	return r, nil
}

// broken explains a request that got no answer. A change that was sent may have been made.
func (c *Client) broken(rt *route, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	cause := err.Error()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		cause = "timed out"
	case errors.Is(err, context.Canceled):
		cause = "interrupted"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		cause = "it closed the connection"
	}
	if rt.method == http.MethodGet {
		return Errorf(Unreachable, "no answer from smd at %s: %s", c.where, cause)
	}
	return Errorf(OutcomeUnknown, "no answer from smd at %s: %s; the change may have been made, see 'smd status'", c.where, cause)
}
