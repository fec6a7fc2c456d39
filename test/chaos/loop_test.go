//go:build chaos

package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

// starlingx is configs/starlingx.yaml with recording stand-ins, a real floating
// address, and the given restart settings for vim.
func starlingx(t *testing.T, vimRestart string) rig.Options {
	t.Helper()
	file := rig.RepoText(t, "configs/starlingx.yaml")
	const sleep = "exec: {command: [sleep, infinity]}"
	_, text, _ := strings.Cut(file, "\ngroups:\n")
	groups := strings.SplitAfter("groups:\n"+text, "\n  - name: ")
	for i, group := range groups {
		group = strings.NewReplacer(
			"oam-ip\n        "+sleep, "oam-ip\n        ip: {address: $VIP/24, interface: eth0}",
			"haproxy\n        "+sleep, "haproxy\n        exec: {command: [$STANDIN, -listen, ':8080']}",
			"exec: *vim", sleep,
			"name: vim\n", "name: vim\n        restart: {"+vimRestart+"}\n",
		).Replace(group)
		everywhere := strings.Contains(group, "mode: all-active")
		groups[i] = strings.ReplaceAll(group, sleep, fmt.Sprintf("exec: {command: [$STANDIN, -everywhere=%t]}", everywhere))
	}
	return rig.Options{Config: strings.Join(groups, "")}
}

func (s site) awaitQuarantine(service string) rig.Status {
	s.t.Helper()
	return s.witness.Await(service+" is quarantined", func(st rig.Status) bool {
		alarms := st.AlarmsOf("crash-loop")
		return len(alarms) > 0 && alarms[0].Subject == service
	})
}

func TestAFaultThatFollowsTheServiceCostsOneSwact(t *testing.T) {
	s := newSite(t, starlingx(t, "retry: 1s, stable_after: 3s"))
	s.Break("vim", 300*time.Millisecond)
	st := s.awaitQuarantine("vim")
	if len(st.Alarms) != 1 {
		t.Errorf("want one alarm:\n%s", st)
	}
	rig.WantText(t, "the alarm", st.AlarmsOf("crash-loop")[0].Reason, "status 3", "vim is broken on controller-0", "vim is broken on controller-1")
	rig.WantText(t, "smd why", s.active.MustSmd("why", "vim"), "quarantined")
	s.witness.Await("vim-api waits for vim", func(st rig.Status) bool {
		api := st.Service("vim-api", s.standby)
		return api.State == "disabled" && strings.Contains(api.Reason, "vim")
	})

	tries := len(s.Runs("vim"))
	s.Eventually("vim is tried twice more", func() bool { return len(s.Runs("vim")) >= tries+2 })
	s.Mend("vim")
	s.witness.Await("the alarm clears unaided", rig.Cleared("crash-loop"))
	s.AwaitRunning("vim-api", s.standby)
	s.client.AwaitAnswerFrom(s.standby)

	starts := map[string]int{}
	for _, r := range s.Runs("*") {
		starts[r.What]++
	}
	for service, count := range starts {
		if !strings.HasPrefix(service, "vim") && count != 2 {
			t.Errorf("%s started %d times, want once on each controller", service, count)
		}
	}
	if n := moves(s.Cluster, "vim"); n != 1 {
		t.Errorf("vim moved %d times", n)
	}
}

func TestAFaultOnOneNodeIsCuredByASwact(t *testing.T) {
	s := newSite(t, starlingx(t, ""))
	s.Break("vim", 300*time.Millisecond, s.active)
	s.AwaitRunning("vim-api", s.standby)
	s.client.AwaitAnswerFrom(s.standby)
	if runs := s.Runs("vim"); len(runs) != 5 {
		t.Errorf("want a start and three restarts on one node, and a start on the other: %v", runs)
	}
	s.witness.Await("the standby's trouble is a minor alarm", func(st rig.Status) bool {
		return len(st.Alarms) == 1 && st.Alarms[0].Kind == "failed-on-standby"
	})
}

func TestAMinorServiceNeverCausesASwact(t *testing.T) {
	s := newSite(t, starlingx(t, ""))
	s.Break("vim-webserver", 0, s.active)
	s.awaitQuarantine("vim-webserver")
	if n := len(s.Runs("postgres")); n != 1 || s.Active() != s.active {
		t.Errorf("postgres started %d times, and %s is active", n, s.Active())
	}
}

// lateCrashes has a service pass its checks for half of stable_after, and then crash.
func lateCrashes(t *testing.T, restart string, life time.Duration) {
	s := newSite(t, rig.Options{Config: rig.WebConfig + "        health: [{tcp: '127.0.0.1:8080', interval: 200ms}]\n        restart: {" + restart + "}\n"})
	s.Break("web", life, s.active)
	if !rig.Poll(4*life+rig.Patience, func() bool { return s.RunsOn("web", s.standby) }) {
		t.Fatalf("the budget was never spent: %v", s.Runs("web"))
	}
	if runs := s.Runs("web"); len(runs) != 5 {
		t.Errorf("want the fourth crash to spend the budget: %v", runs)
	}
}

func TestPassingChecksBetweenCrashesDoNotRefillTheBudget(t *testing.T) {
	lateCrashes(t, "stable_after: 4s", 2*time.Second)
}

func TestSustainedHealthRefillsTheBudget(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig + "        restart: {budget: 1, stable_after: 1s}\n"})
	for crashes := 1; crashes <= 3; crashes++ {
		s.Crash("web")
		s.active.Await("the budget has refilled", func(st rig.Status) bool {
			web := st.Service("web", s.active)
			return web.Restarts == crashes && web.BudgetLeft == 1
		})
	}
	if n := moves(s.Cluster, "web"); n != 0 {
		t.Errorf("the server moved %d times", n)
	}
}

func TestTheLedgerOutlivesAPowerCutAndOneCommandResetsIt(t *testing.T) {
	s := newSite(t, rig.Options{Config: strings.Replace(services, "-helper]}", "-helper]}\n        restart: {retry: 1h}", 1), Disks: true})
	s.Break("db", 0)
	if next := s.awaitQuarantine("db").Service("db", s.standby).NextTry; time.Until(next) < 50*time.Minute {
		t.Errorf("status gives the next try as %s", next)
	}
	s.PowerCut()
	s.Boot()
	s.awaitQuarantine("db")
	s.staysPut(s.standby)
	if n := moves(s.Cluster, "web"); n != 1 {
		t.Errorf("the server moved %d times", n)
	}

	s.Mend("db")
	s.witness.MustSmd("service", "reset", "db")
	s.AwaitRunning("db", s.standby)
	s.witness.Await("all is well", rig.AllIsWell)
}

func TestAPlannedSwactToABrokenNodeReturnsOnce(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig + `
      - name: db
        exec: {command: [$STANDIN, -start-delay, 300ms], notify: true}
`})
	s.Break("db", 0, s.standby)
	if r := s.active.Smd("swact"); r.Code != 1 {
		t.Errorf("the swact ended with %s", r)
	}
	s.awaitTakeover(s.active)
	if n := moves(s.Cluster, "db"); n != 2 {
		t.Errorf("the database moved %d times", n)
	}
}
