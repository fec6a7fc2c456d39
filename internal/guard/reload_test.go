package guard_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"smd/internal/driver"
)

func TestAReloadSignalNeedsNoRestartAndReachesTheMainProcess(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", `trap 'echo $$ >reloaded' USR2; echo >trapped; while :; do sleep 0.05; done`)
	pid := d.Do(driver.Start, s, driver.Running).PID
	d.File("trapped")
	s = d.Shell("a", s.Exec.Command[2])
	s.Exec.ReloadSignal = syscall.SIGUSR2
	d.Do(driver.Reload, s, driver.Running)
	if got := d.PID("reloaded"); got != pid {
		t.Errorf("process %d was reloaded, not %d", got, pid)
	}
}

func TestAScriptIsReloadedOnlyWhileItMayRun(t *testing.T) {
	d := armed(t)
	s := newAgent(t, d, "a", `start) touch up ;;
stop) [ ! -e busy ] && rm -f up ;;
status) [ -e up ] || exit 3 ;;
reload) echo reload >>reloads; [ ! -e bad ] || { echo no such key; exit 1; } ;;`).Service
	refused := func(when string) {
		t.Helper()
		if d.Call(d.Request(driver.Reload, s)).Refused == "" {
			t.Errorf("it was reloaded %s", when)
		}
	}
	refused("before its start")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Reload, s, driver.Running)
	write(t, filepath.Join(d.Dir, "bad"), "")
	if r := d.Try(driver.Reload, s); r.OK() || !strings.Contains(r.Reason, "its reload action exited with status 1") || !strings.Contains(r.Output, "no such key") {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Probe, s, driver.Running)
	write(t, filepath.Join(d.Dir, "busy"), "")
	d.Extend(0)
	refused("after the deadline")
	if got := d.File("reloads"); got != "reload\nreload" {
		t.Errorf("the script saw %q", got)
	}
}
