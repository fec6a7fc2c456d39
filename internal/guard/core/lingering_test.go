package core

import (
	"testing"

	"smd/internal/config"
	"smd/internal/driver"
)

func TestWhatAKillMayNotEndIsTreatedAsAnAgent(t *testing.T) {
	services["box"] = config.Service{Name: "box", Domain: domain, Systemd: &config.Systemd{Unit: "box.service"}}
	services["data"] = config.Service{Name: "data", Domain: domain, Systemd: &config.Systemd{Unit: "data.mount"}}
	results["undone"] = driver.Result{Presence: driver.Absent, Health: driver.Healthy, Inspected: true, Lingers: "it works elsewhere"}
	t.Cleanup(func() {
		delete(services, "box")
		delete(services, "data")
		delete(results, "undone")
	})
	playAll(t, map[string]string{
		"a unit that lingers is killed and stopped, and a probe must agree": `
			configure dog     => ok configure dog
			up box
			wait 2s           => lapsed; kill box
			killed box        => run stop box
			done box undone   => run probe box
			watchdog dog      => starve
			done box undone
			watchdog dog      => feed`,
		"a mount is undone after the kills, and a probe must agree": `
			configure dog     => ok configure dog
			up data
			up db
			wait 2s           => lapsed; kill db
			killed db         => run stop db
			done db absent    => run stop data
			done data absent  => run probe data
			watchdog dog      => starve
			done data absent
			watchdog dog      => feed`,
	})
}
