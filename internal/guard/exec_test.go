package guard_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/output"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
)

// escape leaves a process that has another session, no parent, no environment and no output.
const escape = `(setsid env -i sh -c 'trap "" TERM; echo $$ >orphan; exec sleep 120' >/dev/null 2>&1 &); `

// eachContainment runs a test with cgroups, where the machine allows them, and without.
func eachContainment(t *testing.T, test func(*testing.T, *Daemon)) {
	for name, off := range map[string]string{"default": "", "no cgroups": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(proc.NoCgroupsVar, off)
			d := Start(t)
			d.Arm()
			test(t, d)
		})
	}
}

func armed(t *testing.T) *Daemon {
	t.Parallel()
	d := Start(t)
	d.Arm()
	return d
}

func wantDead(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if Alive(pid) {
			t.Errorf("process %d still runs", pid)
		}
	}
}

func TestStopEndsTheWholeTree(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		bystander := d.Do(driver.Start, d.Shell("bystander", "exec sleep 120"), driver.Running).PID
		s := d.Shell("a", escape+"exec sleep 120")
		s.StopTimeout = 100 * time.Millisecond
		leader, orphan := d.Do(driver.Start, s, driver.Running).PID, d.PID("orphan")
		if r := d.Do(driver.Stop, s, driver.Absent); !strings.Contains(r.Reason, "timed out") {
			t.Errorf("the stop does not say that it had to kill: %q", r.Reason)
		}
		wantDead(t, leader, orphan)
		if !Alive(bystander) || d.Got(wire.Ended) {
			t.Error("the stop was taken for a crash, or hit another service")
		}
	})
}

func TestCrashIsReportedWithOutputOnceTheTreeIsGone(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		s := d.Shell("a", escape+"until [ -s orphan ]; do sleep 0.01; done; echo no record >&2; exit 200")
		d.Do(driver.Start, s, driver.Running)
		r := d.Event(wire.Ended).Result
		if r.Reason != "exited with status 200" || r.Output != "no record" || r.Health != driver.Failed {
			t.Errorf("got %+v", r)
		}
		if r.Presence != driver.Absent {
			d.Do(driver.Stop, s, driver.Absent)
		}
		wantDead(t, d.PID("orphan"))
	})
}

func TestEveryInstantExitIsReportedAfterItsStart(t *testing.T) {
	d := armed(t)
	for range 30 {
		d.Do(driver.Start, d.Shell("a", "echo once"), driver.Running)
		if d.Got(wire.Ended) {
			t.Fatal("the end came before the reply to the start")
		}
		d.Event(wire.Ended)
	}
	if got := d.Output("a"); got != strings.Repeat("once\n", 30) {
		t.Errorf("the output of all runs is %q", got)
	}
}

func TestStopUsesTheSignalOfTheServiceAsStarted(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", `trap 'echo bye >got; exit' USR1; echo $$ >pid; while :; do sleep 0.05; done`)
	s.Exec.StopSignal = syscall.SIGUSR1
	d.Do(driver.Start, s, driver.Running)
	_ = syscall.Kill(d.PID("pid"), syscall.SIGSTOP)
	d.Do(driver.Stop, d.Shell("a", "true"), driver.Absent)
	d.File("got")
}

func TestEnvironment(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", `echo "$SMD_NODE $SMD_SERVICE $SMD_EPOCH $A $B $SMD_SOCKET" >env`)
	s.Exec.EnvFile = filepath.Join(d.Dir, "vars")
	s.Exec.Env = map[string]string{"B": "config"}
	if err := os.WriteFile(s.Exec.EnvFile, []byte("A=file\r\nB=file\r\nSMD_EPOCH=99\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.Do(driver.Start, s, driver.Running)
	if got, want := d.File("env"), "one a 1 file config "+d.Options.Socket; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	d := armed(t)
	for want, e := range map[string]config.Exec{
		"no-such-program": {Command: []string{"no-such-program"}},
		"no-such-user":    {Command: []string{"true"}, User: "no-such-user"},
		"no-such-group":   {Command: []string{"true"}, Group: "no-such-group"},
		"/no-such-dir":    {Command: []string{"true"}, Dir: "/no-such-dir"},
		"/no-such-file":   {Command: []string{"true"}, EnvFile: "/no-such-file"},
		"not an exec":     {Command: []string{os.TempDir()}},
	} {
		s := config.Service{Name: "a", Exec: &e}
		if r := d.Try(driver.Start, s); r.OK() || !r.Hopeless || r.Presence != driver.Absent || !strings.Contains(r.Reason, want) {
			t.Errorf("%s: got %+v", want, r)
		}
		if err := guard.Preflight(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the preflight says %v", want, err)
		}
	}
}

func notifying(d *Daemon) config.Service {
	s := d.Shell("a", `echo $$ >pid; echo $NOTIFY_SOCKET >socket; exec sleep 120`)
	s.Exec.Notify = true
	return s
}

func TestNotifyStartLastsUntilReady(t *testing.T) {
	d := armed(t)
	s := notifying(d)
	d.Ask(d.Request(driver.Start, s))
	conn, err := net.Dial("unixgram", d.File("socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "STATUS=not READY=1")

	_ = d.Close()
	d.Connect()
	if busy := d.Hello.Units["a"].Busy; busy != driver.Start {
		t.Fatalf("before READY=1 the guard is busy with %q", busy)
	}
	joined := d.Ask(d.Request(driver.Start, s))
	fmt.Fprint(conn, "STATUS=up\nREADY=1\n")
	if r := d.Reply(joined).Result; !r.OK() || r.PID != d.PID("pid") {
		t.Errorf("got %+v", r)
	}
}

func TestNotifyStartTimesOut(t *testing.T) {
	d := armed(t)
	s := notifying(d)
	s.StartTimeout = 500 * time.Millisecond
	r := d.Try(driver.Start, s)
	if r.OK() || !strings.Contains(r.Reason, "timed out after 500ms") {
		t.Errorf("got %+v", r)
	}
	wantDead(t, r.PID)
}

func TestStopInterruptsStart(t *testing.T) {
	d := armed(t)
	s := notifying(d)
	start := d.Ask(d.Request(driver.Start, s))
	pid := d.PID("pid")
	d.Do(driver.Stop, s, driver.Absent)
	if e := d.Reply(start); e.Refused == "" {
		t.Errorf("the start counts against the service: %+v", e)
	}
	wantDead(t, pid)
}

func TestFloodIsBoundedAndCanBeFollowed(t *testing.T) {
	d := armed(t)
	d.Do(driver.Start, d.Shell("a", "yes | head -n 500000; head -c 1000000 /dev/zero | tr '\\0' x; echo; echo end"), driver.Running)
	d.Event(wire.Ended)
	if got := d.Output("a"); len(got) > output.MaxBytes || !strings.HasSuffix(got, "x…\nend\n") {
		t.Errorf("kept %d bytes that end in %q", len(got), got[max(0, len(got)-20):])
	}
	page, err := d.Logs(context.Background(), "a", 0, 1, false)
	if err != nil || len(page.Lines) != 1 || page.Next != 500002 {
		t.Fatalf("got %+v, %v", page, err)
	}
	d.Ask(d.Request(driver.Start, d.Shell("a", "echo again")))
	Eventually(t, "a new line comes", func() bool {
		page, err = d.Logs(context.Background(), "a", page.Next, 0, true)
		return err != nil || len(page.Lines) > 0
	})
	if err != nil || page.Lines[0].Text != "again" {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestManyServicesTakeFewThreads(t *testing.T) {
	d := armed(t)
	const services = 150
	var starts []uint64
	for i := range services {
		starts = append(starts, d.Ask(d.Request(driver.Start, config.Service{Name: fmt.Sprint("s", i), Exec: &config.Exec{Command: []string{"sleep", "120"}}})))
	}
	for _, id := range starts {
		if e := d.Reply(id); !e.Result.OK() {
			t.Fatalf("got %+v", e)
		}
	}
	if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", d.Hello.PID)); len(threads) > services/3 {
		t.Errorf("%d services take %d threads", services, len(threads))
	}
}
