package smtools

import (
	"context"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"smd/internal/api"
)

// node is a daemon whose restart goes through the given steps.
type node struct {
	status   api.Status
	requests []api.ControlRequest
	refusal  error
	steps    []step
	step     int
}

type step struct {
	progress api.Progress
	state    string
}

func (n *node) Status(_ context.Context, q api.StatusQuery) (api.Status, error) {
	if !q.Local {
		return api.Status{}, api.Errorf(api.Invalid, "the tools show one node")
	}
	return n.status, nil
}

func (n *node) Control(_ context.Context, r api.ControlRequest) (api.Order, error) {
	n.requests = append(n.requests, r)
	return api.Order{Service: r.Service, Action: r.Action}, n.refusal
}

func (n *node) WatchProgress(context.Context, api.Order) iter.Seq2[api.Progress, error] {
	return func(yield func(api.Progress, error) bool) {
		for n.step = range n.steps {
			n.status.Services[0].State = n.steps[n.step].state
			if !yield(n.steps[n.step].progress, nil) {
				return
			}
		}
		yield(api.Progress{}, api.Errorf(api.Unreachable, "timed out"))
	}
}

func active() *node {
	up := "enabled-active"
	return &node{
		steps: []step{{api.Progress{Taken: true, Done: true}, up}},
		status: api.Status{
			Node: "controller-0",
			Groups: []api.Group{
				{Name: "controller-services", Desired: "active", State: "active"},
				{Name: "cloud-services", Desired: "active", State: "active"},
			},
			Services: []api.Service{
				{Name: "postgres", Desired: up, State: up, Impact: "critical", PID: 1 << 22, PIDFile: "/var/run/postmaster.pid"},
				{Name: "keystone", Desired: up, State: up, Impact: "minor"},
			},
		},
	}
}

func troubled() *node {
	n := active()
	n.status.Groups[1] = api.Group{Name: "cloud-services", Desired: "active", State: "go-active", Status: "failed", Condition: "recovery-failure"}
	s := &n.status.Services[1]
	s.State = "disabled"
	s.Status = "failed"
	s.Condition = "recovery-failure"
	return n
}

func run(t *testing.T, d daemon, line string) (stdout, stderr string, code int) {
	words := strings.Fields(line)
	var out, err strings.Builder
	code = tool{words[0], d, &out, &err}.main(t.Context(), words[1:])
	return out.String(), err.String(), code
}

func expect(t *testing.T, d daemon, line, want string, wantCode int) {
	t.Helper()
	if got, stderr, code := run(t, d, line); got != want || code != wantCode {
		t.Errorf("%s: exit %d, want %d; stderr %q\ngot  %q\nwant %q", line, code, wantCode, stderr, got, want)
	}
}

// testdata/transcript.txt holds commands, each with its output (| for stdout, ! for stderr, $ at each line's end) and exit code.
func TestOutputMatchesSM(t *testing.T) {
	data, err := os.ReadFile("testdata/transcript.txt")
	if err != nil {
		t.Fatal(err)
	}
	marked := func(mark, text string) (out string) {
		for line := range strings.Lines(text) {
			out += mark + strings.TrimSuffix(line, "\n") + "$\n"
		}
		return out
	}
	cases := strings.Split("\n"+string(data), "\n> ")[1:]
	for _, c := range cases {
		line, want, _ := strings.Cut(c, "\n")
		stdout, stderr, code := run(t, troubled(), line)
		if got := marked("|", stdout) + marked("!", stderr) + "exit " + strconv.Itoa(code); got != strings.TrimSpace(want) {
			t.Errorf("%s\ngot:\n%s\nwant:\n%s", line, got, want)
		}
	}
	if len(cases) < 40 {
		t.Errorf("only %d cases", len(cases))
	}
}

// pipe gives a tool's output to a shell pipeline, as the scripts of a StarlingX system do.
func pipe(t *testing.T, d daemon, line, pipeline string) string {
	t.Helper()
	stdout, _, _ := run(t, d, line)
	cmd := exec.Command("/bin/sh", "-c", pipeline+" || true")
	cmd.Stdin = strings.NewReader(stdout)
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

func TestOnlyTheClosingRuleLacksEnabledActiveWhenAllIsUp(t *testing.T) {
	const count = `sed '1,/Services/d' | awk '{print $3}' | grep -cv enabled-active`
	if up, down := pipe(t, active(), "sm-dump", count), pipe(t, troubled(), "sm-dump", count); up != "1" || down != "2" {
		t.Errorf("counted %s with all up and %s with one down", up, down)
	}
}

func TestServiceNamesAreTheFirstFieldAfterTheHeader(t *testing.T) {
	if got := pipe(t, active(), "sm-dump", `sed '1,/^-Services-/d' | awk 'NF > 1 {print $1}'`); got != "postgres\nkeystone" {
		t.Errorf("names %q", got)
	}
}

func TestADumpListsOnlyConfiguredServices(t *testing.T) {
	if got := pipe(t, active(), "sm-dump", `grep -c -e keystone -e drbd-cephmon`); got != "1" {
		t.Errorf("%s lines", got)
	}
}

func TestWithNoDaemonReadsSucceedWithTheTextThatScriptsWaitOut(t *testing.T) {
	down := api.NewClient(filepath.Join(t.TempDir(), "smd.sock"))
	for _, line := range []string{"sm-dump", "sm-query service vim", "sm-query nonsense"} {
		expect(t, down, line, "/var/run/sm/sm.db not available.\n", 0)
	}
	expect(t, down, "sm-dump --nonsense", "", 2)
	expect(t, down, "sm-restart service vim", "unable to open database file\n", 255)
}

func TestAGroupQueryIsExactlyNameAndState(t *testing.T) {
	expect(t, active(), "sm-query service-group cloud-services", "cloud-services active\n", 0)
}

func TestAServiceQuerySaysEnabledActiveOnlyIfItIs(t *testing.T) {
	const count = "grep -c enabled-active"
	if up, down := pipe(t, active(), "sm-query service keystone", count), pipe(t, troubled(), "sm-query service keystone", count); up != "1" || down != "0" {
		t.Errorf("counted %s when up and %s when down", up, down)
	}
}

func TestAnUnknownServiceIsDisabled(t *testing.T) {
	expect(t, active(), "sm-query service drbd-cephmon", "drbd-cephmon is disabled.\n", 0)
}

func TestRestartReturnsOnlyOnceTheOldRunIsNoLongerEnabledActive(t *testing.T) {
	n := active()
	n.steps = []step{
		{api.Progress{}, "enabled-active"},
		{api.Progress{Taken: true}, "enabled-active"}, // its dependents are stopping
		{api.Progress{Taken: true}, "disabling"},
		{api.Progress{Taken: true, Done: true}, "enabled-active"},
	}
	expect(t, n, "sm-restart service postgres", "Service (postgres) is restarting.\n", 0)
	if n.step != 2 {
		t.Errorf("returned at step %d", n.step)
	}
}

func TestRestartCascadesAndRestartSafeDoesNot(t *testing.T) {
	n := active()
	for _, name := range []string{"sm-restart", "sm-restart-safe", "sm-unmanage", "sm-manage"} {
		run(t, n, name+" service postgres")
	}
	if want := []api.ControlRequest{
		{Service: "postgres", Action: "restart", Node: "controller-0"},
		{Service: "postgres", Action: "restart", Node: "controller-0", Alone: true},
		{Service: "postgres", Action: "unmanage"},
		{Service: "postgres", Action: "manage"},
	}; !slices.Equal(n.requests, want) {
		t.Errorf("sent %+v", n.requests)
	}
}

func TestAnOrderThatHadNoEffectIsNotCalledDone(t *testing.T) {
	n := active()
	n.steps = nil
	expect(t, n, "sm-restart service postgres", "the order is stored, but has not taken effect yet: timed out\n", 255)
	n.refusal = api.Errorf(api.Unavailable, "no quorum")
	expect(t, n, "sm-unmanage service postgres", "no quorum\n", 255)
}

func TestProcessNames(t *testing.T) {
	for program, want := range map[string]string{"python": "server.py", "a-name-beyond-the-kernels-limit": "a-name-beyond-the-kernels-limit", "short": "short"} {
		dir := t.TempDir()
		script := filepath.Join(dir, "server.py")
		if err := os.WriteFile(script, []byte("echo; read line\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink("/bin/sh", filepath.Join(dir, program)); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(filepath.Join(dir, program), script)
		stdin, _ := cmd.StdinPipe()
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		_, _ = stdout.Read(make([]byte, 1))
		if got := processName(api.Service{PID: cmd.Process.Pid}); got != want {
			t.Errorf("%s is called %q", program, got)
		}
		stdin.Close()
		_ = cmd.Wait()
	}
}
