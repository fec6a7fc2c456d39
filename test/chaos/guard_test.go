//go:build chaos

package chaos

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
)

func TestADaemonRestartedWithAnotherSocketKeepsItsGuard(t *testing.T) {
	s := usualSite(t)
	undisturbed, guard := s.undisturbed(), s.active.GuardPID()
	s.active.StopDaemon(syscall.SIGTERM)
	s.active.Socket += ".other"
	s.active.API = api.NewClient(s.active.Socket)
	s.active.Boot()
	s.Throughout(longEnough, "nothing moves", undisturbed)
	s.AwaitHealthy()
	if now := s.active.GuardPID(); now != guard {
		t.Errorf("the guard was %d, and is %d", guard, now)
	}
}

func TestNoChildOutlivesTheKillOfAllThatIsNamedSmd(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig + `
      - name: db
        exec: {command: [sh, -c, "setsid $STANDIN & wait"]}
`})
	s.AwaitRunning("db", s.active)
	var named []int
	for _, pid := range s.active.PIDs() {
		if strings.HasSuffix(rig.CommandLine(pid)[0], "smd") {
			named = append(named, pid)
		}
	}
	if len(named) != 2 {
		t.Fatalf("%v are named smd", named)
	}
	// Stopped first, neither can act on the other's death.
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range named {
			_ = syscall.Kill(pid, sig)
		}
	}
	s.awaitTakeover(s.standby)
}

func TestANodeWithoutAShellSaysThatItIsExposed(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: services, Nodes: []string{"controller-0"}})
	n := c.Nodes[0]
	n.Binary = c.WriteFile("no-shell", fmt.Sprintf(`#!/bin/sh
exec unshare --mount sh -c 'mount --bind /dev/null /bin/sh && exec "$@"' sh %s "$@"
`, rig.Binary(t)))
	n.Boot()
	n.Await("it raises the alarm", func(st rig.Status) bool { return len(st.AlarmsOf("guard-exposed")) == 1 })
}
