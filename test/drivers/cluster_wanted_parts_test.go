//go:build chaos

package drivers

import (
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/systemdbox"
)

const webService = "{name: web, systemd: {unit: web.target}}, "

func TestPartOfTwoDomainsIsRefused(t *testing.T) {
	s := startApart(t, "", "")
	for _, box := range s.Boxes[:2] {
		box.Run("sh", "-ec", "cp $0/units/app.target /etc/systemd/system/web.target; systemctl daemon-reload", box.Dir)
	}
	s.await("both domains run", func(status api.Status) bool { return len(status.Services) >= 2 && len(status.Alarms) == 0 })
	addApp := []string{"{name: one", appService + "{name: one"}
	addBoth := append([]string{"{name: two", webService + "{name: two"}, addApp...)
	refused := func() {
		if out, _ := s.apply(addBoth...); !strings.Contains(out, "could run twice") {
			s.awaitRun(2, 1, false)
			t.Fatalf("the change was not refused: %s", out)
		}
	}
	refused()
	if out, err := s.apply(addApp...); err != nil {
		t.Fatal(out)
	}
	s.awaitRun(1, 0, false)
	refused()
}

// No change of the config comes into it, so there is nothing to refuse.
func TestPartThatASecondDomainGainsIsAnAlarm(t *testing.T) {
	s := startSiteWith(t, "domains: [{name: a, nodes: [controller-0]}, {name: b, nodes: [controller-1]}]\ngroups:\n"+
		"  - {name: ga, domain: a, services: ["+appService+"]}\n  - {name: gb, domain: b, services: ["+webService+"]}\n", systemdbox.Options{
		Units: map[string]string{"app.target": "[Unit]\nWants=db.service\n", "web.target": "[Unit]\nDescription=web\n", "db.service": dbUnit},
	})
	s.awaitRun(1, 0, true)
	s.Boxes[1].Run("systemctl", "add-wants", "web.target", "db.service")
	s.await("an alarm tells of the shared part", hasAlarm("service-degraded"))
}

// The config has db as store, and an all-active target wants it by its own name.
func TestServiceUnderAnAliasIsNoPartOfAnother(t *testing.T) {
	s := startSiteWith(t, "groups:\n  - {name: main, services: ["+otherService+"]}\n"+strings.Replace(engineGroup, "unit: engine", "unit: node.target", 1), systemdbox.Options{
		Units: map[string]string{"db.service": dbUnit, "engine.service": boundDB["engine.service"], "node.target": "[Unit]\nWants=engine.service\n"},
	})
	first := s.Boxes[0]
	first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
	for _, box := range s.Boxes[:2] {
		box.Run("sh", "-ec", "ln -s $0/units/db.service /etc/systemd/system/store.service; systemctl daemon-reload", box.Dir)
	}
	s.add("{name: store, systemd: {unit: store}}")
	s.awaitRun(1, 0, false)
	s.await("store has been looked at on both nodes", func(status api.Status) bool {
		return !slices.ContainsFunc(status.Services, func(r api.Service) bool { return r.State == "initial" })
	})
	for _, box := range s.Boxes[:2] {
		box.Run("systemctl", "add-wants", "node.target", "db.service")
	}
	engine := first.Show("engine", "MainPID")
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
	if first.Show("engine", "MainPID") != engine {
		t.Error("the stop of db has restarted the all-active target")
	}
}

func TestWhatAReplicaWantsIsNoPartOfTheActive(t *testing.T) {
	serverStaysOnTheStandby(t, strings.Replace(mainGroup, otherService, `{name: engine, systemd: {unit: node.target}, replica: {promote: ["true"], position: [echo, "1"]}}`, 1))
}

func TestWhatAnAllActiveTargetWantsIsNoPartOfTheActive(t *testing.T) {
	serverStaysOnTheStandby(t, mainGroup+strings.Replace(engineGroup, "unit: engine", "unit: node.target", 1))
}

// serverStaysOnTheStandby has the application's target want the server that node.target runs on every controller.
func serverStaysOnTheStandby(t *testing.T, config string) {
	s := startSiteWith(t, config, systemdbox.Options{Units: map[string]string{
		"app.target":     "[Unit]\nWants=db.service engine.service\n",
		"node.target":    "[Unit]\nWants=engine.service\n",
		"db.service":     dbUnit,
		"engine.service": boundDB["engine.service"],
	}})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, true)
	first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
	if first.Show("engine", "ActiveState") != "active" {
		t.Error("all is well, though the standby's server does not run")
	}
}

// Each node has the file of its own target alone, so none can tell that both have db.
func TestRunningPartMovesToNoTargetThatItsNodeLacks(t *testing.T) {
	s := startApart(t, appService, "")
	s.awaitRun(1, 0, false)
	s.Boxes[1].Run("sh", "-ec", "mv $0/units/app.target /etc/systemd/system/web.target; systemctl daemon-reload", s.Boxes[1].Dir)
	s.refusedUntilStopped("app", 1, appService, "", "{name: two", webService+"{name: two")
}

// The application's inner target stops with the engine, but the engine never starts it, nor what it wants.
func TestWhatAnInnerTargetWantsStaysWithTheActive(t *testing.T) {
	s := startSiteWith(t, mainGroup+engineGroup, systemdbox.Options{Units: map[string]string{
		"app.target":     "[Unit]\nWants=inner.target\n",
		"inner.target":   "[Unit]\nBindsTo=engine.service\nAfter=engine.service\n",
		"db.service":     dbUnit,
		"engine.service": boundDB["engine.service"],
	}})
	first := s.Boxes[0]
	first.Eventually("all is well", func() bool { return first.Command(s.Smd, "status", "--check").Run() == nil })
	for _, box := range s.Boxes[:2] {
		// systemd keeps an enabled target loaded, and so its ties show while it is down too.
		box.Run("systemctl", "add-wants", "multi-user.target", "app.target")
		box.Run("systemctl", "add-wants", "inner.target", "db.service")
	}
	first.Eventually("db may start", func() bool { return hasPermit(first, "db.service") })
	first.Run("systemctl", "start", "db")
	s.awaitRun(1, 0, true)
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, false)
}
