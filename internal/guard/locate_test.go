package guard_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
)

// forgetHome leaves things as a guard's daemon does that could not write its record.
func forgetHome(t *testing.T, d *Daemon) {
	t.Helper()
	must(t, os.Remove(d.Options.DataDir+"/guard-directory"))
}

func TestADaemonWithAnotherSocketFindsTheGuard(t *testing.T) {
	for _, recorded := range []bool{true, false} {
		t.Run(fmt.Sprint("recorded ", recorded), func(t *testing.T) {
			d := armed(t)
			first, service := d.Hello.PID, d.Do(driver.Start, d.Shell("a", "exec sleep 120"), driver.Running).PID
			client := d.Client
			t.Cleanup(func() { _ = client.KillGuard(context.Background()) })
			_ = d.Close()
			if !recorded {
				forgetHome(t, d)
			}
			d.Options.Socket = d.Dir + "/other.sock"
			out, err := exec.CommandContext(t.Context(), "timeout", "5", os.Args[0], "guard", "--data-dir", d.Dir, "--socket", d.Options.Socket).CombinedOutput()
			if err == nil || !strings.Contains(string(out), "running already") {
				t.Errorf("a second guard got %v: %s", err, out)
			}
			d.Connect()
			if d.Hello.PID != first || d.Hello.Units["a"].Last.PID != service {
				t.Fatalf("a second guard has started: %+v", d.Hello)
			}
			d.Call(wire.Request{Op: wire.Configure, Settings: &wire.Settings{Node: "one"}})
			d.Do(driver.Start, d.Shell("b", "echo $SMD_SOCKET >socket; exec sleep 120"), driver.Running)
			if got := d.File("socket"); got != d.Options.Socket {
				t.Errorf("a new service is told of %s", got)
			}
		})
	}
}

func TestAGuardWithAnotherSocketFindsWhatTheLastOneLeft(t *testing.T) {
	d := armed(t)
	d.Do(driver.Start, newAgent(t, d, "a", "").Service, driver.Running)
	awaitJournal(t, d, "a")
	must(t, d.KillGuard(t.Context()))
	d.Options.Socket = d.Dir + "/other.sock"
	d.Connect()
	if _, listed := d.Hello.Units["a"]; !listed {
		t.Errorf("the new guard knows nothing of the agent: %+v", d.Hello)
	}
}

func TestAGuardThatLeftNothingFreesItsSocket(t *testing.T) {
	d := armed(t)
	d.Call(wire.Request{Op: wire.Quit})
	Eventually(t, "the guard exits", func() bool { return !Alive(d.Hello.PID) })
	d.Options.Socket = d.Dir + "/other.sock"
	d.Connect()
	if _, err := os.Stat(d.Options.Socket + ".guard/socket"); err != nil {
		t.Error(err)
	}
}

func TestACopyOfADataDirectoryHasAGuardOfItsOwn(t *testing.T) {
	d, clone := armed(t), New(t)
	record, err := os.ReadFile(d.Dir + "/guard-directory")
	must(t, errors.Join(err, os.WriteFile(clone.Dir+"/guard-directory", record, 0o600)))
	_ = d.Close()
	clone.Connect()
	if clone.Hello.PID == d.Hello.PID {
		t.Error("the copy has taken the guard")
	}
}

// freeze keeps a guard from putting its directory back.
func freeze(t *testing.T, d *Daemon) (thaw func()) {
	t.Helper()
	pid := d.Hello.PID
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	Eventually(t, "the guard is frozen", func() bool { return proc.Stopped(pid) })
	return func() { must(t, syscall.Kill(pid, syscall.SIGCONT)) }
}

func TestAGuardWhoseDirectoryIsGoneGetsNoRival(t *testing.T) {
	d := armed(t)
	_ = d.Close()
	first, thaw := d.Hello.PID, freeze(t, d)
	must(t, os.RemoveAll(d.Options.Socket+".guard"))
	rival, _, err := guard.Connect(t.Context(), d.Options)
	if err == nil {
		_ = rival.KillGuard(t.Context())
	}
	if err == nil || !strings.Contains(err.Error(), fmt.Sprint("kill ", d.Hello.PID)) {
		t.Fatalf("got %v", err)
	}
	thaw()
	Eventually(t, "the socket is back", func() bool {
		_, err := os.Stat(d.Options.Socket + ".guard/socket")
		return err == nil
	})
	d.Connect()
	if d.Hello.PID != first {
		t.Errorf("a second guard has started: %+v", d.Hello)
	}
}

func TestALeavingGuardMakesNoRemovedDirectoryAgain(t *testing.T) {
	d := armed(t)
	home := d.Options.Socket + ".guard"
	// The stop outlasts the guard's next look for its journal.
	s := d.Shell("a", "trap 'mv "+home+" removed; sleep 2; exit' TERM; echo $$ >pid; while :; do sleep 0.1; done")
	s.Domain = ""
	s.StopTimeout = time.Minute
	d.Do(driver.Start, s, driver.Running)
	d.PID("pid")
	d.Call(wire.Request{Op: wire.Quit})
	Eventually(t, "the guard exits", func() bool { return !Alive(d.Hello.PID) })
	if _, err := os.Stat(home); err == nil {
		t.Error("the directory is back")
	}
}

func TestAGuardGivesWayToASuccessorInItsRemovedDirectory(t *testing.T) {
	t.Setenv(PatienceVar, "1h")
	old, d := Start(t), New(t)
	home := old.Options.Socket + ".guard"
	thaw := freeze(t, old)
	must(t, os.Rename(home, old.Dir+"/removed"))
	d.Options.Socket = old.Options.Socket
	d.Connect()
	thaw()
	d.Arm()
	d.Do(driver.Start, newAgent(t, d, "a", "").Service, driver.Running)
	awaitJournal(t, d, "a")
	_ = old.Close()
	Eventually(t, "the old guard exits", func() bool { return !Alive(old.Hello.PID) })
	if _, err := os.Stat(home + "/socket"); err != nil {
		t.Errorf("the successor has lost its socket: %v", err)
	}
	must(t, d.KillGuard(t.Context()))
	d.Connect()
	if _, listed := d.Hello.Units["a"]; !listed {
		t.Errorf("the next guard knows nothing of the agent: %+v", d.Hello)
	}
}
