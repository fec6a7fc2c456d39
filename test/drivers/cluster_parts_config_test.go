//go:build chaos

package drivers

import (
	"strings"
	"testing"

	"smd/test/systemdbox"
)

// startApart runs domain a on the first box and b on the second, each with the given service beside an idle one.
func startApart(t *testing.T, inA, inB string) site {
	const idle = "exec: {command: [sleep, infinity]}}"
	return startSiteWith(t, "domains: [{name: a, nodes: [controller-0]}, {name: b, nodes: [controller-1]}]\ngroups:\n"+
		"  - {name: ga, domain: a, services: ["+inA+"{name: one, "+idle+"]}\n"+
		"  - {name: gb, domain: b, services: ["+inB+"{name: two, "+idle+"]}\n", systemdbox.Options{
		Units: map[string]string{"app.target": "[Unit]\nWants=db.service\n", "db.service": strings.Replace(slowToStop, "sleep 8", "sleep 2", 1)},
	})
}

const (
	appService = "{name: app, systemd: {unit: app.target}}, "
	dbService  = "{name: db, systemd: {unit: db}}, "
)

// refusedUntilStopped expects a change that moves db to the given box to be refused until a service has been stopped.
func (s site) refusedUntilStopped(service string, box int, change ...string) {
	s.t.Helper()
	if out, _ := s.apply(change...); !strings.Contains(out, "could run twice") {
		s.awaitRun(2, box, false)
		s.t.Fatalf("the change was not refused: %s", out)
	}
	s.Boxes[0].Run(s.Smd, "service", "stop", service)
	if out, err := s.apply(change...); err != nil {
		s.t.Fatal(out)
	}
	s.awaitRun(2, box, false)
}

// The node that runs the part is not among the new service's nodes.
func TestRunningPartBecomesNoServiceOfOtherNodes(t *testing.T) {
	s := startApart(t, appService, "")
	s.awaitRun(1, 0, false)
	s.refusedUntilStopped("app", 1, "{name: two", dbService+"{name: two")
}

func TestRunningServiceBecomesNoPartInAnotherDomain(t *testing.T) {
	s := startApart(t, "", dbService)
	s.awaitRun(1, 1, false)
	s.refusedUntilStopped("db", 0, dbService, "", "{name: one", appService+"{name: one")
}

func TestRunningServiceMovesToNoOtherDomainUnderAnAlias(t *testing.T) {
	s := startApart(t, "", dbService)
	s.awaitRun(1, 1, false)
	for _, box := range s.Boxes[:2] {
		box.Run("sh", "-ec", "ln -s $0/units/db.service /etc/systemd/system/store.service; systemctl daemon-reload", box.Dir)
	}
	s.refusedUntilStopped("db", 0, dbService, "", "{name: one", "{name: store, systemd: {unit: store}}, {name: one")
}

// The target has wanted db all along, so db becomes its part by leaving the config.
func TestRunningServiceIsNotLeftToATargetInAnotherDomain(t *testing.T) {
	s := startApart(t, appService, dbService)
	s.awaitRun(1, 1, false)
	first := s.Boxes[0]
	first.Eventually("app runs", func() bool { return first.Show("app.target", "ActiveState") == "active" })
	if out, _ := s.apply(dbService, ""); strings.Contains(out, "could run twice") {
		first.Run(s.Smd, "service", "stop", "db")
		if out, err := s.apply(dbService, ""); err != nil {
			t.Fatal(out)
		}
	}
	first.Eventually("db is a part", func() bool { return strings.Contains(first.Show("db", "DropInPaths"), "part-of-app") })
	first.Run(s.Smd, "service", "restart", "app")
	s.awaitRun(2, 0, false)
}

// The node that runs db has no file of the target, so it cannot tell that db would be a part.
func TestRunningServiceBecomesNoPartOfATargetThatItsNodeLacks(t *testing.T) {
	s := startApart(t, "", dbService)
	s.awaitRun(1, 1, false)
	s.Boxes[1].Run("sh", "-ec", "rm $0/units/app.target; systemctl daemon-reload", s.Boxes[1].Dir)
	s.refusedUntilStopped("db", 0, dbService, "", "{name: one", appService+"{name: one")
}
