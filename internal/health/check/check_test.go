package check

import (
	"context"
	"net"
	"os"
	"strings"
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
