package guard_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
)

func TestUpgradeKeepsChildrenOutputAndTheDeadline(t *testing.T) {
	d, upgrade := armedOld(t)
	counter := d.Do(driver.Start, d.Shell("counter", `i=0; while :; do printf %s $((i+=1)); sleep 0.01; echo; done`), driver.Running).PID
	crasher := d.Do(driver.Start, d.Shell("crasher", "echo last words; exec sleep 120"), driver.Running).PID
	run := wire.Request{Op: wire.Run, Task: task(d, "t", "echo $$")}
	kept := d.Call(run).Task
	Eventually(t, "both have printed", func() bool { return d.Output("counter") != "" && d.Output("crasher") != "" })

	upgrade()

	seen := d.Output("counter")
	Eventually(t, "more is printed", func() bool { return d.Output("counter") != seen })
	for i, line := range strings.Fields(d.Output("counter")) {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d is %q", i+1, line)
		}
	}
	if *d.Call(run).Task != *kept || d.Got(wire.Ended) || !Alive(crasher) {
		t.Fatal("a task ran again, or a service ended")
	}
	_ = syscall.Kill(crasher, syscall.SIGKILL)
	if r := d.Event(wire.Ended).Result; r.Reason != "was killed by SIGKILL" || r.Output != "last words" {
		t.Errorf("got %+v", r)
	}
	fresh := d.Do(driver.Start, d.Shell("new", "exec sleep 120"), driver.Running).PID
	Eventually(t, "a new service has its three descriptors and none of the guard's", func() bool {
		fds, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", fresh))
		return len(fds) == 3
	})
	d.Extend(0)
	Eventually(t, "the deadline kills", func() bool { return !Alive(counter) })
}

func TestDeadlineSetBeforeAnUpgradeHolds(t *testing.T) {
	d, upgrade := armedOld(t)
	pid := d.Do(driver.Start, d.Shell("a", "exec sleep 120"), driver.Running).PID
	d.Extend(3 * time.Second)
	upgrade()
	_ = d.Close()
	Eventually(t, "the deadline kills", func() bool { return !Alive(pid) })
	d.Connect()
	if !d.Hello.Authority.Lapsed {
		t.Errorf("got %+v", d.Hello)
	}
}

func TestUpgradedGuardStillTakesItsServicesWithIt(t *testing.T) {
	d, upgrade := armedOld(t)
	d.Do(driver.Start, d.Shell("a", escape+"exec sleep 120"), driver.Running)
	orphan := d.PID("orphan")
	upgrade()
	if err := d.KillGuard(context.Background()); err != nil {
		t.Error(err)
	}
	wantDead(t, orphan)
}
