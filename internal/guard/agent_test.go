package guard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
)

type script struct {
	config.Service
	path string
}

// newAgent makes an init script from the arms of a case on the action. It notes each call in the file calls.
func newAgent(t *testing.T, d *Daemon, name, cases string) script {
	path := filepath.Join(d.Dir, "resource.d", "test", name)
	write(t, path, fmt.Sprintf("#!/bin/sh\ncd %s\n[ $1 = meta-data ] || echo $1 %s >>calls\ncase $1 in\n%s\nesac\n", d.Dir, name, cases))
	return script{config.Service{Name: name, Domain: Domain, LSB: &config.LSB{Script: path}}, path}
}

func withOCF(t *testing.T) *Daemon {
	d := New(t)
	t.Setenv("OCF_ROOT", d.Dir)
	d.Connect()
	d.Arm()
	return d
}

func newOCF(t *testing.T, d *Daemon, name, cases string) config.Service {
	s := newAgent(t, d, name, cases).Service
	s.LSB = nil
	s.OCF = &config.OCF{Provider: "test", Type: name}
	return s
}

func TestAgentGetsItsEnvironmentAndGivesItsReason(t *testing.T) {
	d := withOCF(t)
	s := newOCF(t, d, "a", `start) echo $OCF_RESOURCE_INSTANCE $OCF_RA_VERSION_MINOR $OCF_RESKEY_port $OCF_RESKEY_password $OCF_RESKEY_CRM_meta_timeout $OCF_RESKEY_CRM_meta_notify $SMD_EPOCH >env
echo "${OCF_EXIT_REASON_PREFIX}cannot log in with $OCF_RESKEY_password" >&2; exit 6;;
stop) exit 6;;`)
	write(t, d.Dir+"/secret", "\ufeffhunter2\r\n")
	s.StartTimeout = 20 * time.Second
	s.OCF.Params = map[string]string{"port": "5"}
	s.OCF.Meta = map[string]string{"notify": "true"}
	s.OCF.ParamFiles = map[string]string{"password": d.Dir + "/secret"}
	r := d.Try(driver.Start, s)
	if want := "its start action exited with status 6 (not configured)"; r.Reason != want || r.Said != "cannot log in with ***" || !r.Hopeless || strings.Contains(r.Output, "hunter2") {
		t.Errorf("got %+v", r)
	}
	if env := d.File("env"); env != "a 1 5 hunter2 20000 true 1" {
		t.Errorf("the agent got %q", env)
	}
	d.Do(driver.Stop, s, driver.Absent)
}

func TestParametersAreCheckedAgainstMetadata(t *testing.T) {
	d := withOCF(t)
	s := newOCF(t, d, "a", `meta-data) echo >>asked; echo '<?xml version="1.0"?><resource-agent name="a"><parameters><parameter name="device" required="1"/></parameters></resource-agent>';;
start) exit 1;;`)
	s.OCF.Params = map[string]string{"devise": "x"}
	const want = `the agent test:a needs the parameter "device", and has no parameter "devise"; did you mean "device"?`
	for range 2 {
		if r := d.Try(driver.Start, s); !strings.HasSuffix(r.Reason, want) {
			t.Errorf("got %+v", r)
		}
	}
	if asked := d.File("asked"); asked != "" {
		t.Error("the meta-data was read more than once")
	}
	if err := guard.Preflight(s); err == nil || err.Error() != want {
		t.Errorf("the preflight says %v", err)
	}
}

func TestMissingAgentIsHopelessAndBlocksNothing(t *testing.T) {
	d := withOCF(t)
	s := config.Service{Name: "a", Domain: Domain, OCF: &config.OCF{Provider: "test", Type: "none"}}
	d.Do(driver.Probe, s, driver.Absent)
	if r := d.Try(driver.Start, s); !r.Hopeless || !strings.Contains(r.Reason, "resource.d/test/none") || guard.Preflight(s) == nil {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
}

const daemonize = `start) setsid sleep 120 & echo $! >daemon;;
`

func killAtEnd(t *testing.T, pid int) {
	handle, err := os.FindProcess(pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = handle.Kill()
		Eventually(t, "the daemon is gone", func() bool { return !Alive(pid) })
	})
}

func TestTimeoutEndsTheCallAndNotTheDaemon(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		s := newAgent(t, d, "a", daemonize+"status) "+escape+"sleep 120;;").Service
		s.LSB.Monitor.Timeout = time.Second
		d.Do(driver.Start, s, driver.Running)
		daemon := d.PID("daemon")
		killAtEnd(t, daemon)
		if r := d.Try(driver.Probe, s); r.Health != driver.Unsure || r.Reason != "its status action timed out after 1s" {
			t.Errorf("got %+v", r)
		}
		wantDead(t, d.PID("orphan"))
		if err := d.KillGuard(context.Background()); err != nil || !Alive(daemon) {
			t.Errorf("the daemon that the start left was killed (%v)", err)
		}
	})
}

func TestDeathOfAPidFileProcessIsSeenWithoutAMonitor(t *testing.T) {
	d := armed(t)
	s := newAgent(t, d, "a", daemonize).Service
	s.LSB.PIDFile = d.Dir + "/daemon"
	pid := d.Do(driver.Start, s, driver.Running).PID
	if pid != d.PID("daemon") {
		t.Fatalf("the start reports PID %d", pid)
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	if r := d.Event(wire.Ended).Result; r.PID != pid || r.Presence == driver.Absent {
		t.Errorf("got %+v", r)
	}

	s = newAgent(t, d, "b", `start) sh -c 'echo $$ >b';;`).Service
	s.LSB.PIDFile = d.Dir + "/b"
	d.Do(driver.Start, s, driver.Running)
	if e := d.Event(wire.Ended); e.Service != "b" {
		t.Errorf("got %+v", e)
	}
}

func TestStalePidFileAdoptsNoStranger(t *testing.T) {
	d := armed(t)
	decoy := exec.Command("sleep", "120")
	if err := decoy.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = decoy.Process.Kill(), decoy.Wait() }()
	s := newAgent(t, d, "a", "").Service
	s.LSB.PIDFile = d.Dir + "/pid"
	write(t, s.LSB.PIDFile, fmt.Sprintln(decoy.Process.Pid))
	if err := os.Chtimes(s.LSB.PIDFile, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	if r := d.Do(driver.Start, s, driver.Running); r.PID != 0 {
		t.Errorf("adopted process %d", r.PID)
	}
	d.Do(driver.Stop, s, driver.Absent)
	if !Alive(decoy.Process.Pid) {
		t.Error("the stranger was signalled")
	}
}

func wantCalls(t *testing.T, d *Daemon, want string) {
	t.Helper()
	Eventually(t, "the calls end with "+want, func() bool { return strings.HasSuffix(strings.ReplaceAll(d.File("calls"), "\n", ", "), want) })
}

func TestLapseUndoesAgentsInReverseAfterTheKills(t *testing.T) {
	d := withOCF(t)
	disk := newOCF(t, d, "disk", "")
	disk.OCF.Promotable = true
	d.Do(driver.Start, disk, driver.Running)
	d.Do(driver.Promote, disk, driver.Promoted)
	d.Do(driver.Start, newOCF(t, d, "fs", `stop) ! kill -0 $(cat stubborn) || echo busy >>calls;;`), driver.Running)
	d.Do(driver.Start, d.Shell("db", stubborn), driver.Running)
	d.PID("stubborn")
	slow := d.Ask(d.Request(driver.Start, newOCF(t, d, "slow", "start) echo $$ >slow; sleep 120;;")))
	d.PID("slow")
	d.Extend(0)
	if d.Reply(slow).Refused == "" {
		t.Error("the start in flight was not cut short")
	}
	wantCalls(t, d, "start slow, stop slow, stop fs, demote disk, monitor disk")
	if d.Call(d.Request(driver.Promote, disk)).Refused == "" {
		t.Error("promoted without a lease")
	}
	d.Do(driver.Start, disk, driver.Running)
}

func TestNewGuardUndoesTheAgentsOfADeadOne(t *testing.T) {
	d := armed(t)
	for _, name := range []string{"b", "a"} {
		d.Do(driver.Start, newAgent(t, d, name, "").Service, driver.Running)
	}
	awaitJournal(t, d, "a")
	if err := d.KillGuard(context.Background()); err != nil {
		t.Fatal(err)
	}
	d.Connect()
	wantCalls(t, d, "stop a, stop b")
}

func TestFailedStopKeepsTheServiceListed(t *testing.T) {
	d := armed(t)
	s := newAgent(t, d, "a", "stop) exit 1;;").Service
	d.Do(driver.Start, s, driver.Running)
	if r := d.Try(driver.Stop, s); r.OK() || r.Presence == driver.Absent {
		t.Errorf("got %+v", r)
	}
	if r := d.Call(wire.Request{Op: wire.Disarm, Domain: Domain, Epoch: d.Epoch}).Result; r.OK() {
		t.Errorf("got %+v", r)
	}
	_ = d.Close()
	d.Connect()
	if d.Hello.Units["a"].Unit.Epoch != d.Epoch {
		t.Errorf("got %+v", d.Hello)
	}
}

func TestNewTimeoutReachesARunningService(t *testing.T) {
	d := withOCF(t)
	s := newOCF(t, d, "a", `stop) echo $OCF_RESKEY_CRM_meta_timeout >timeout; sleep 0.3;;`)
	s.StopTimeout = time.Millisecond
	d.Do(driver.Start, s, driver.Running)
	s.StopTimeout = 20 * time.Second
	d.Do(driver.Stop, s, driver.Absent)
	if got := d.File("timeout"); got != "20000" {
		t.Errorf("the agent was told of a timeout of %s ms", got)
	}
}
