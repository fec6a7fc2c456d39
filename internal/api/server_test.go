package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// fakeBackend has only what these tests call.
type fakeBackend struct {
	Backend
	mu      sync.Mutex
	changed chan struct{}
	events  []Event
	pauses  []Caller
	// hang, if set, makes Pause report there and never answer.
	hang chan struct{}
}

func (f *fakeBackend) Changed() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed
}

func (f *fakeBackend) log(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, Event{Revision: int64(len(f.events) + 1), Reason: reason})
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fakeBackend) Events(_ context.Context, after int64) []Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events[after:])
}

func (f *fakeBackend) Status(context.Context) Status {
	return Status{Node: "a", Nodes: []Node{{Name: "a"}, {Name: "b"}}, Services: []Service{{Name: "db", Node: "a"}, {Name: "db", Node: "b"}}}
}

func (f *fakeBackend) Pause(ctx context.Context, by Caller, _ bool, _ string) error {
	if f.hang != nil {
		close(f.hang)
		<-ctx.Done()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pauses = append(f.pauses, by)
	return nil
}

type fixture struct {
	*fakeBackend
	socket string
	server *Server
	client *Client
}

func serveFake(t *testing.T, adjust func(*fixture)) *fixture {
	t.Helper()
	// The path is longer than a socket's address can be.
	f := &fixture{fakeBackend: &fakeBackend{changed: make(chan struct{})}, socket: filepath.Join(t.TempDir(), strings.Repeat("d", 120), "smd.sock")}
	f.client = NewClient(f.socket)
	f.start(t, adjust)
	return f
}

func (f *fixture) start(t *testing.T, adjust func(*fixture)) {
	t.Helper()
	ln, err := Listen(f.socket, "")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(f.fakeBackend, "a", slog.New(slog.DiscardHandler))
	f.server = server
	if adjust != nil {
		adjust(f)
	}
	go func() { _ = server.Serve(ln) }()
	t.Cleanup(func() { _ = server.Close() })
}

func TestAChangeNamesItsCallerAndJob(t *testing.T) {
	t.Setenv("SMD_JOB", "job-7")
	f := serveFake(t, nil)
	if err := f.client.Pause(t.Context(), true, ""); err != nil {
		t.Fatal(err)
	}
	if want := (Caller{Name: f.server.userName(os.Geteuid()) + "@a", Job: "job-7"}); !slices.Equal(f.pauses, []Caller{want}) {
		t.Errorf("got %v, want %v", f.pauses, want)
	}
}

func TestOnlyRootAndTheDaemonsUserMayChange(t *testing.T) {
	s := NewServer(nil, "a", slog.New(slog.DiscardHandler))
	s.uid = 1000
	for uid, may := range map[int]bool{0: true, 1000: true, 1001: false} {
		if got := s.allowanceOf(uid).changes != nil; got != may {
			t.Errorf("uid %d may change: %v", uid, got)
		}
	}
}

func TestAReaderIsRefusedEveryChange(t *testing.T) {
	f := serveFake(t, func(f *fixture) { f.server.owners = f.server.readers })
	for _, rt := range routes {
		if rt.method == http.MethodPost {
			if _, err := f.client.open(t.Context(), rt, None{}, false); CodeOf(err) != Forbidden {
				t.Errorf("%s: got %v", rt.path, err)
			}
		}
	}
	if status, err := f.client.Status(t.Context(), StatusQuery{Local: true}); err != nil || len(status.Services) != 1 || status.Services[0].Node != "a" {
		t.Errorf("a read gave %+v, %v", status.Services, err)
	}
}

func TestListenReplacesOnlyAStaleSocket(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	if err := os.WriteFile(socket, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Listen(socket, ""); err == nil || !strings.Contains(err.Error(), "not a socket") {
		t.Fatalf("over a file: %v", err)
	}
	_ = os.Remove(socket)
	stale, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	stale.(*net.UnixListener).SetUnlinkOnClose(false)
	_ = stale.Close()
	live, err := Listen(socket, "")
	if err != nil {
		t.Fatalf("over a stale socket: %v", err)
	}
	defer live.Close()
	if info, _ := os.Stat(socket); info.Mode().Perm() != 0o600 {
		t.Errorf("the socket's mode is %v", info.Mode())
	}
	if _, err := Listen(socket, ""); err == nil || !strings.Contains(err.Error(), "another smd") {
		t.Errorf("over a live socket: %v", err)
	}
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	f := serveFake(t, nil)
	for _, c := range []struct{ method, target, body, want string }{
		{"POST", "/v1/pause", `{"raeson":"x"}`, `unknown field \"raeson\"`},
		{"POST", "/v1/pause", `{} {}`, "text after"},
		{"POST", "/v1/pause", ``, "must be a JSON object"},
		{"POST", "/v1/pause", `null`, "must be a JSON object"},
		{"POST", "/v1/pause", `{"reason":"` + strings.Repeat("x", MaxBody) + `"}`, "larger than 8 MiB"},
		{"POST", "/v1/swact?dry_run=true", `{}`, "not as a query"},
		{"GET", "/v1/pause", ``, "takes POST"},
		{"GET", "/v1/events?after=-1", ``, "not a valid int64"},
		{"GET", "/v1/events?until=1", ``, "unknown parameter"},
		{"GET", "/v1/status?node=c", ``, "no node"},
		{"GET", "/v2/status", ``, "no operation"},
	} {
		r, _ := http.NewRequestWithContext(t.Context(), c.method, "http://smd"+c.target, strings.NewReader(c.body))
		resp, err := f.client.http.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if resp.StatusCode/100 != 4 || !strings.Contains(string(body), c.want) {
			t.Errorf("%s %s: got %s %s, want %q", c.method, c.target, resp.Status, body, c.want)
		}
	}
	if len(f.pauses) > 0 {
		t.Error("a bad request reached the backend")
	}
}

func TestFollowingEventsMissesAndRepeatsNoneAcrossARestart(t *testing.T) {
	f := serveFake(t, nil)
	f.log("one")
	var got []string
	for event, err := range f.client.FollowEvents(t.Context(), EventQuery{}) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, event.Reason)
		if len(got) == 3 {
			break
		}
		if event.Reason == "one" {
			go f.log("two")
		} else {
			_ = f.server.Close()
			f.log("three")
			time.AfterFunc(2*redialPause, func() { f.start(t, nil) })
		}
	}
	if want := []string{"one", "two", "three"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAChangeThatWasSentHasAnUnknownOutcome(t *testing.T) {
	f := serveFake(t, func(f *fixture) { f.hang = make(chan struct{}) })
	go func() {
		<-f.hang
		_ = f.server.Close()
	}()
	if err := f.client.Pause(t.Context(), true, ""); CodeOf(err) != OutcomeUnknown {
		t.Errorf("the daemon ended under a change: %v (%s)", err, CodeOf(err))
	}
	if err := f.client.Pause(t.Context(), true, ""); CodeOf(err) != Unreachable || !strings.Contains(err.Error(), f.socket) {
		t.Errorf("there was no daemon: %v (%s)", err, CodeOf(err))
	}
}

func TestAFloodOfReadsLeavesChangesTheirTurn(t *testing.T) {
	f := serveFake(t, func(f *fixture) { f.server.owners.reads = rate.NewLimiter(rate.Every(time.Hour), 1) })
	_, first := f.client.Status(t.Context(), StatusQuery{})
	_, second := f.client.Status(t.Context(), StatusQuery{})
	if first != nil || CodeOf(second) != Unavailable {
		t.Errorf("two reads gave %v and %v", first, second)
	}
	if err := f.client.Pause(t.Context(), true, ""); err != nil {
		t.Error(err)
	}
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	f := serveFake(t, func(f *fixture) { f.server.owners.maxConns = 1 })
	if err := f.client.Pause(t.Context(), true, ""); err != nil { // its connection stays open
		t.Fatal(err)
	}
	for range 20 {
		if err := NewClient(f.socket).Pause(t.Context(), true, ""); CodeOf(err) != Unavailable {
			t.Fatalf("got %v (%s)", err, CodeOf(err))
		}
	}
}

func TestAThousandClientsFitAtOnce(t *testing.T) {
	f := serveFake(t, nil)
	errs := make([]error, 1000)
	var clients sync.WaitGroup
	for i := range errs {
		client := NewClient(f.socket)
		defer client.Close()
		clients.Go(func() { errs[i] = client.Pause(t.Context(), true, "") })
	}
	clients.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Errorf("%.300s", err)
	}
}

func TestAPeerMayOnlyReadLogs(t *testing.T) {
	server := httptest.NewServer(LogsHandler(func(_ context.Context, q LogQuery) (LogPage, error) {
		return LogPage{Node: q.Service, Next: int64(q.Lines)}, nil
	}))
	defer server.Close()
	peer := NewPeerClient("b", func(context.Context) (net.Conn, error) { return net.Dial("tcp", server.Listener.Addr().String()) })
	if page, err := peer.Logs(t.Context(), LogQuery{Service: "a&b", Lines: 1 << 30}); err != nil || page.Node != "a&b" || page.Next != MaxLogLines {
		t.Errorf("got %+v, %v", page, err)
	}
	if err := peer.Pause(t.Context(), true, ""); CodeOf(err) != Forbidden {
		t.Errorf("a change gave %v", err)
	}
}

func FuzzRequests(f *testing.F) {
	f.Add(uint8(0), "after=1&watch=true", `{"service":"db","action":"stop"}`)
	f.Add(uint8(3), "lines=99999999999999999999;%zz", "\ufeff[[[[")
	f.Fuzz(func(t *testing.T, which uint8, query, body string) {
		rt := routes[int(which)%len(routes)]
		r := httptest.NewRequest(rt.method, rt.path, strings.NewReader(body))
		r.URL.RawQuery = query
		if _, err := rt.bind(r); err != nil && (CodeOf(err) != Invalid || len(err.Error()) > 2000) {
			t.Fatalf("got %.100q (%s)", err, CodeOf(err))
		}
	})
}
