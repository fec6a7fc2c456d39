//go:build chaos

package maintenance

import (
	"fmt"
	"strings"
	"testing"

	"smd/test/rig"
)

func TestSlowHooksRunInOrderWhileRolesFlip(t *testing.T) {
	s := newSite(t, rig.Options{Config: services + `
hooks:
  - {name: slow, on: after-swact, command: [sh, -c, 'echo "begin $SMD_SEQUENCE $SMD_NODE" >> $DIR/log; sleep 0.$((9 - SMD_SEQUENCE))']}
  - {name: hangs, on: after-swact, command: [sleep, "100"], timeout: 100ms}
  - {name: last, on: after-swact, command: [sh, -c, 'echo "end $SMD_SEQUENCE $SMD_TO" >> $DIR/log']}
`})
	for range 4 {
		s.witness.MustSmd("swact")
	}
	s.standby.RestartDaemon()
	var want string
	for i := range 5 {
		want += fmt.Sprintf("begin %d controller-%d\nend %[1]d controller-%[2]d\n", i+1, i%2)
	}
	s.Eventually("every hook has run", func() bool { return strings.Contains(s.Written("log"), "end 5") })
	if got := s.Written("log"); got != want {
		t.Errorf("the hooks ran so:\n%s", got)
	}
	s.says(s.witness.MustSmd("events"), "the after-swact hook hangs failed")
}

func TestAFailedBeforeHookStopsItsOperation(t *testing.T) {
	config := services + "hooks:\n"
	for _, point := range []string{"before-lock", "after-lock", "before-unlock", "after-unlock", "before-swact"} {
		config += fmt.Sprintf("  - {name: %s, on: %[1]s, command: [sh, -c, 'echo $SMD_HOOK $SMD_NODE >> $DIR/log; test -e $DIR/$SMD_HOOK']}\n", point)
	}
	s := newSite(t, rig.Options{Config: config})
	s.fails(s.witness.Smd("swact"), "the before-swact hook before-swact failed on controller-0")
	s.WriteFile("after-unlock", "")
	s.fails(s.witness.Smd("lock", s.standby.Name), "was not locked", "exited with status 1")
	s.Eventually("the lock is undone", func() bool { return strings.Contains(s.Written("log"), "after-unlock") })
	if len(s.Runs("*")) != 3 || len(s.Running("*")) != 3 {
		t.Errorf("services were disturbed: %v", s.Runs("*"))
	}
	s.WriteFile("before-lock", "")
	s.says(s.witness.Smd("lock", s.standby.Name).String(), "warning: the after-lock hook", "controller-1 is locked")
	s.fails(s.witness.Smd("unlock", s.standby.Name), "stays locked")
	s.witness.MustSmd("unlock", s.standby.Name, "--force")
	want := "before-swact controller-0\n" + strings.ReplaceAll("before-lock after-unlock before-lock after-lock before-unlock before-unlock after-unlock ", " ", " controller-1\n")
	if got := s.Written("log"); got != want {
		t.Errorf("the hooks ran so:\n%s", got)
	}
}
