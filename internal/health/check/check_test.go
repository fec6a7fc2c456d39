package check

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
)

func run(t *testing.T, c config.Check, env Env) driver.Result {
	if c.Timeout == 0 {
		c.Timeout = 30 * time.Second
	}
	return Run(t.Context(), c, env)
}

func expect(t *testing.T, r driver.Result, health driver.Health, reason string) {
	t.Helper()
	if r.Health != health || !strings.Contains(r.Reason, reason) {
		t.Errorf("got %s, %q; want %s, %q", r.Health, r.Reason, health, reason)
	}
}

func shell(script string) config.Check { return config.Check{Exec: []string{"/bin/sh", "-c", script}} }

func TestHTTPAnswersByStatus(t *testing.T) {
	var strayed atomic.Bool
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, code := range []int{200, 204, 404, 429, 503} {
		mux.HandleFunc(fmt.Sprint("/", code), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
	}
	mux.Handle("/here", http.RedirectHandler("/503", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(strings.Replace(server.URL, "127.0.0.1", "localhost", 1)+"/stray", http.StatusFound))
	mux.HandleFunc("/stray", func(http.ResponseWriter, *http.Request) { strayed.Store(true) })

	for _, c := range []struct {
		path   string
		health driver.Health
		reason string
	}{
		{"/200", driver.Healthy, "status 200"}, {"/204", driver.Healthy, "status 204"},
		{"/404", driver.Failed, "status 404"}, {"/429", driver.Degraded, "status 429"},
		{"/here", driver.Failed, "status 503"}, {"/loop", driver.Failed, "too many redirects"},
		{"/away", driver.Healthy, "status 302"},
	} {
		expect(t, run(t, config.Check{HTTP: server.URL + c.path}, Env{}), c.health, c.reason)
	}
	if strayed.Load() {
		t.Error("the check followed a redirect to another host")
	}
}

func TestHTTPReasonHoldsNoSecretAndOutputIsBounded(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "secret1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		for r.Context().Err() == nil {
			fmt.Fprint(w, "secret3 ")
		}
	}))
	c := config.Check{HTTP: strings.Replace(server.URL, "://", "://admin:secret1@", 1) + "/healthz?token=secret2"}
	served := run(t, c, Env{})
	server.Close()
	refused := run(t, c, Env{})

	expect(t, served, driver.Failed, "/healthz: status 500")
	expect(t, refused, driver.Failed, "connection refused")
	if both := served.Reason + refused.Reason; strings.Contains(both, "secret") || strings.Contains(both, "admin") {
		t.Errorf("a reason leaks: %s", both)
	}
	if !strings.HasPrefix(served.Output, "secret3") || len(served.Output) > driver.MaxOutput {
		t.Errorf("output of %d bytes: %.20q", len(served.Output), served.Output)
	}
}

func TestTCPAndASilentServer(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, run(t, config.Check{TCP: l.Addr().String()}, Env{}), driver.Healthy, "connected")
	r := run(t, config.Check{HTTP: "http://" + l.Addr().String(), Timeout: 50 * time.Millisecond}, Env{})
	expect(t, r, driver.Unsure, "no answer within 50ms")
	if r.Took < 50*time.Millisecond {
		t.Errorf("took %s", r.Took)
	}
	l.Close()
	expect(t, run(t, config.Check{TCP: l.Addr().String()}, Env{}), driver.Failed, "connection refused")
}

func TestExecAnswersByExitStatus(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/nowhere")
	env := Env{Vars: []string{"SMD_NODE=a"}}
	expect(t, run(t, shell(`[ "$SMD_NODE$NOTIFY_SOCKET" = a ]`), env), driver.Healthy, "status 0")
	expect(t, run(t, shell("exit 190"), env), driver.Degraded, "status 190")
	expect(t, run(t, shell("kill -TERM $$"), env), driver.Failed, "killed by SIGTERM")
	expect(t, run(t, config.Check{Exec: []string{"/no/such"}}, env), driver.Failed, "cannot be run: no such file")

	r := run(t, shell("seq 100000; echo secret >&2; exit 3"), env)
	expect(t, r, driver.Failed, "status 3")
	if strings.Contains(r.Reason, "secret") || !strings.HasSuffix(r.Output, "100000\nsecret") || len(r.Output) > driver.MaxOutput {
		t.Errorf("reason %q, output %q", r.Reason, r.Output)
	}
}

func TestExecLeavesNoProcessBehind(t *testing.T) {
	expectEnded(t, run(t, shell("sleep 100 & echo $!"), Env{}), 1)

	// Interrupting takes the timeout's path, at a moment that the test can choose.
	ready := t.TempDir() + "/ready"
	c := shell(`(sleep 100 & echo $!); setsid sh -c 'echo $$; touch ` + ready + `; exec sleep 100' & wait`)
	c.Timeout = time.Minute
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		eventually(func() bool { _, err := os.Stat(ready); return err == nil })
	}()
	r := Run(ctx, c, Env{})
	expect(t, r, driver.Unsure, "interrupted")
	expectEnded(t, r, 2)

	c = shell("sleep 100")
	c.Timeout = 50 * time.Millisecond
	expect(t, run(t, c, Env{}), driver.Unsure, "no answer within 50ms")
}

func expectEnded(t *testing.T, r driver.Result, processes int) {
	t.Helper()
	pids := strings.Fields(r.Output)
	if len(pids) != processes {
		t.Fatalf("output %q", r.Output)
	}
	for _, pid := range pids {
		if !eventually(func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		}) {
			t.Errorf("process %s outlived its check", pid)
		}
	}
}

func eventually(ok func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ok() {
			return true
		}
	}
	return false
}

func TestLink(t *testing.T) {
	expect(t, run(t, config.Check{Link: "lo"}, Env{}), driver.Healthy, "has carrier")
	expect(t, run(t, config.Check{Link: "absent0"}, Env{}), driver.Failed, "no such interface")
}

func TestOtherKindsGoToTheirFunctions(t *testing.T) {
	c := config.Check{Rollout: &config.RolloutCheck{Workload: "deployment/dns"}, Timeout: 10 * time.Millisecond}
	expect(t, run(t, c, Env{Rollout: func(ctx context.Context, _ config.RolloutCheck) driver.Result {
		<-ctx.Done()
		return driver.Result{Health: driver.Failed}
	}}), driver.Unsure, "check of deployment/dns: no answer within 10ms")
	c.Timeout = 0
	expect(t, run(t, c, Env{}), driver.Unsure, "not available")
}
