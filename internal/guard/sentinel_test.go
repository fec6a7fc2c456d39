package guard_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
)

// sentinels lists the guard's children that wait to sweep.
func sentinels(d *Daemon) (pids []int) {
	for _, p := range proc.Descendants(d.Hello.PID) {
		if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID)); strings.Contains(string(cmdline), "read -r line") {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// wantChildrenEndWithTheGuard kills a guard whose daemon has gone.
func wantChildrenEndWithTheGuard(t *testing.T, d *Daemon) {
	t.Helper()
	d.Do(driver.Start, d.Shell("a", escape+"sleep 120 & echo $! >child; wait"), driver.Running)
	children := []int{d.PID("orphan"), d.PID("child")}
	d.Drop()
	must(t, syscall.Kill(d.Hello.PID, syscall.SIGKILL))
	limit := time.Now().Add(10 * time.Second)
	Eventually(t, "the children end", func() bool { return time.Now().After(limit) || (!Alive(children[0]) && !Alive(children[1])) })
	if Alive(children[0]) || Alive(children[1]) {
		t.Error("a child of the service runs on")
	}
}

func TestChildrenEndWhenGuardAndDaemonDieTogether(t *testing.T) {
	eachContainment(t, wantChildrenEndWithTheGuard)
}

func TestTheSentinelNeedsNoFile(t *testing.T) {
	d := armed(t)
	must(t, os.RemoveAll(d.Options.Socket+".guard"))
	wantChildrenEndWithTheGuard(t, d)
}

func TestAKilledSentinelIsReplaced(t *testing.T) {
	d := armed(t)
	first := sentinels(d)[0]
	for _, file := range []string{"cmdline", "comm"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", first, file))
		if name := strings.ToLower(string(text)); strings.Contains(name, "smd") || strings.Contains(name, "guard") {
			t.Errorf("pkill would find the sentinel by %q", text)
		}
	}
	must(t, syscall.Kill(first, syscall.SIGKILL))
	Eventually(t, "there is another", func() bool { now := sentinels(d); return len(now) == 1 && now[0] != first })
	wantChildrenEndWithTheGuard(t, d)
}

func TestAnUpgradedGuardHasOneSentinel(t *testing.T) {
	d, upgrade := armedOld(t)
	service, first := d.Do(driver.Start, d.Shell("b", "exec sleep 120"), driver.Running).PID, sentinels(d)[0]
	upgrade()
	Eventually(t, "the old sentinel ends", func() bool { return !Alive(first) })
	if now := sentinels(d); len(now) != 1 || !Alive(service) {
		t.Errorf("the sentinels are %v, and the service is alive: %v", now, Alive(service))
	}
	wantChildrenEndWithTheGuard(t, d)
}

func TestAGuardWithoutASentinelSaysSo(t *testing.T) {
	t.Parallel()
	d := New(t)
	write(t, d.Dir+"/"+OwnShell, "")
	d.Connect()
	if p := d.Hello.Protection; !strings.Contains(p.Exposed, "no such file") {
		t.Errorf("without a shell it says %+v", p)
	}
	must(t, os.Symlink("/bin/sh", d.Dir+"/sh"))
	if p := d.Event(wire.Protected).Protection; p.Exposed != "" {
		t.Errorf("with a shell it says %+v", p)
	}
}
