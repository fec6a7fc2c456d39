package guard_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
)

func writeScript(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path+".txt", []byte("#!/bin/sh\ncd "+filepath.Dir(path)+"\n"+text), 0o644); err != nil {
		t.Fatal(err)
	}
	// A child that another test forks while this process writes the file would make running it fail.
	if out, err := exec.Command("install", path+".txt", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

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
	script := writeScript(t, filepath.Join(d.Dir, "script"), `case $1 in
start) touch up ;;
stop) [ ! -e busy ] && rm -f up ;;
status) [ -e up ] || exit 3 ;;
reload) echo reload >>reloads; [ ! -e bad ] || { echo no such key; exit 1; } ;;
esac
`)
	s := config.Service{Name: "a", Domain: Domain, LSB: &config.LSB{Script: script}}
	refused := func(when string) {
		t.Helper()
		if d.Call(d.Request(driver.Reload, s)).Refused == "" {
			t.Errorf("it was reloaded %s", when)
		}
	}
	refused("before its start")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Reload, s, driver.Running)
	writeScript(t, filepath.Join(d.Dir, "bad"), "")
	if r := d.Try(driver.Reload, s); r.OK() || !strings.Contains(r.Reason, "its reload action exited with status 1") || !strings.Contains(r.Output, "no such key") {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Probe, s, driver.Running)
	writeScript(t, filepath.Join(d.Dir, "busy"), "")
	d.Extend(0)
	refused("after the deadline")
	if got := d.File("reloads"); got != "reload\nreload" {
		t.Errorf("the script saw %q", got)
	}
}
