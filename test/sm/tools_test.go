//go:build chaos

// Package sm tests what a StarlingX site brings along: its scripts and its database.
package sm

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"smd/internal/starlingx/smtools"
	"smd/test/rig"
)

func TestScriptsThatUseSMsToolsKeepWorking(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `
groups:
  - name: cloud-services
    services:
      - {name: postgres, exec: {command: [$STANDIN]}}
      - {name: keystone, exec: {command: [$STANDIN, -stop-delay, 300ms]}, needs: [postgres]}
`})
	for _, name := range smtools.Names() {
		if err := os.Symlink(rig.Binary(t), c.Path(name)); err != nil {
			t.Fatal(err)
		}
	}
	active := c.Active()
	standby := c.Standby()
	expect := func(n *rig.Node, script, want string) {
		t.Helper()
		if got := strings.TrimSpace(n.MustRun("sh", "-ec", `PATH=`+c.Dir+`:$PATH; `+script)); got != want {
			t.Fatalf("%s on %s\ngot  %q\nwant %q", script, n, got, want)
		}
	}
	runs := func(postgres, keystone int) {
		t.Helper()
		c.AwaitHealthy()
		c.Eventually("the stand-ins record their runs", func() bool { return len(c.Runs("postgres")) >= postgres && len(c.Runs("keystone")) >= keystone })
		if p, k := len(c.Runs("postgres")), len(c.Runs("keystone")); p != postgres || k != keystone {
			t.Fatalf("postgres ran %d times and keystone %d; want %d and %d", p, k, postgres, keystone)
		}
	}
	runs(1, 1)
	expect(active, `sm-dump | sed '1,/Services/d' | awk '{print $3}' | grep -cv enabled-active`, "1")
	expect(active, "sm-dump --verbose --impact", strings.TrimSpace(active.MustSmd("dump", "--verbose", "--impact")))
	expect(active, `sm-dump --pid --pn | awk '$1 == "postgres" {print $5}'`, "standin")
	expect(active, "sm-query service-group cloud-services", "cloud-services active")
	expect(active, "sm-query service keystone", "keystone is enabled-active-")
	expect(standby, "sm-query service-group cloud-services", "cloud-services standby")
	expect(standby, "sm-query service keystone", "keystone is disabled-")

	// With no more than this, a script relies on the service being the new run.
	const thenPoll = `; until sm-query service postgres | grep -q enabled-active; do sleep 0.01; done`
	for i, tool := range []string{"sm-restart", "sm-restart-safe"} {
		old := active.Status().Service("postgres", active).PID
		expect(active, tool+" service postgres"+thenPoll, "Service (postgres) is restarting.")
		if syscall.Kill(old, 0) == nil {
			t.Errorf("after %s, the old run showed as enabled-active", tool)
		}
		runs(2+i, 2)
	}
	expect(standby, "sm-restart service postgres", "Service (postgres) is restarting.")
	runs(3, 2)

	expect(active, "sm-unmanage service keystone", "Service (keystone) is no longer being managed.")
	if !active.Status().Service("keystone", active).Unmanaged {
		t.Error("keystone is still managed")
	}
	expect(active, "sm-manage service keystone", "Service (keystone) is now being managed.")
	c.AwaitHealthy()

	standby.StopDaemon(syscall.SIGTERM)
	expect(standby, "sm-dump", "/var/run/sm/sm.db not available.")
	if r := standby.Smd("dump"); r.Code != 1 || r.Stdout != "" {
		t.Errorf("smd dump without a daemon: %s", r)
	}
}
