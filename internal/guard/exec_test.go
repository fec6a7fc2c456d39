package guard_test

import (
	"context"
	"fmt"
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
)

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

func TestAForkIntoTheBackgroundIsToldFromACleanExit(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		d.Do(driver.Start, d.Shell("forks", escape+"until [ -s orphan ]; do sleep 0.01; done"), driver.Running)
		if r := d.Event(wire.Ended).Result; r.CleanExit || !strings.Contains(r.Reason, "forked into the background") {
			t.Errorf("got %+v", r)
		}
		wantDead(t, d.PID("orphan"))
		d.Do(driver.Start, d.Shell("exits", "sleep 0.1"), driver.Running)
		if r := d.Event(wire.Ended).Result; !r.CleanExit || r.Reason != "exited with status 0" {
			t.Errorf("got %+v", r)
		}
	})
}

func TestUmaskAndOpenFilesAreTheServicesAlone(t *testing.T) {
	d := armed(t)
	const script = `echo $$ $(umask) $(ulimit -Sn) $(ulimit -Hn) >$SMD_SERVICE; exec sleep 120`
	start := func(name string, edit func(*config.Exec)) string {
		s := d.Shell(name, script)
		edit(s.Exec)
		pid := d.Do(driver.Start, s, driver.Running).PID
		return strings.TrimPrefix(d.File(name), fmt.Sprint(pid, " "))
	}
	before := start("before", func(*config.Exec) {})
	if got := start("own", func(e *config.Exec) { e.Umask, e.Limits.OpenFiles = "0137", 200 }); got != "0137 200 200" {
		t.Errorf("got %s", got)
	}
	hard := strings.Fields(before)[2]
	got := start("greedy", func(e *config.Exec) { e.Limits.OpenFiles = 1 << 30 })
	if strings.HasSuffix(got, " "+hard+" "+hard) != strings.Contains(d.Output("greedy"), "open_files is "+hard) {
		t.Errorf("got %s, and the output %q", got, d.Output("greedy"))
	}
	if after := start("after", func(*config.Exec) {}); after != before {
		t.Errorf("another service has %s, where it had %s", after, before)
	}
}

func TestAServiceThatOverrunsALimitIsKilledAlone(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		// Each of its workers shares the 20 MB of the first, which must count once.
		const fill = `x=$(head -c 20000000 /dev/zero | tr '\0' x); `
		modest := d.Shell("modest", fill+`for i in 1 2 3 4 5 6 7 8; do (sleep 120; :) & done; echo >forked; wait`)
		modest.Exec.Limits = config.Limits{Memory: 128 << 20, Processes: 20}
		d.Do(driver.Start, modest, driver.Running)
		d.File("forked")
		for script, want := range map[string]string{
			fill + "sleep 120; :": "of memory, over its limit of 16MiB",
			"for i in 1 2 3 4 5 6 7 8; do sleep 120 & done; wait": "processes and threads, over its limit of 6",
		} {
			s := d.Shell("greedy", script)
			s.Exec.Limits = config.Limits{Memory: 16 << 20, Processes: 6}
			d.Do(driver.Start, s, driver.Running)
			if e := d.Event(wire.Ended); e.Service != "greedy" || e.Result.Presence != driver.Absent || !strings.Contains(e.Result.Reason, want) {
				t.Errorf("got %+v", e)
			}
		}
		d.Do(driver.Probe, modest, driver.Running)
	})
}

func TestOnlyAnOptionalEnvironmentFileMayBeMissing(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", "exec sleep 120")
	s.Exec.EnvFile = filepath.Join(d.Dir, "missing")
	if r := d.Try(driver.Start, s); !r.Hopeless {
		t.Errorf("got %+v", r)
	}
	s.Exec.EnvFileOptional = true
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
	write(t, s.Exec.EnvFile, "no assignment\n")
	if r := d.Try(driver.Start, s); r.OK() {
		t.Error("a file that is there, and is wrong, was skipped")
	}
}
