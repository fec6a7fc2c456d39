//go:build chaos

package bench

import (
	"encoding/json"
	"os"
	"strings"
	"time"

	"smd/internal/api"
	"smd/test/rig"
	"smd/test/systemdbox"
)

var _ = register(figure{name: "unit-death", about: "the process of a systemd unit is killed", order: 55, samples: 11, measure: measureUnitDeath})

func measureUnitDeath(b *bench) {
	const unit = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=/bin/bash -c 'echo $$EPOCHREALTIME >>$DIR/%n.starts; exec sleep 600'\n"
	c := systemdbox.StartCluster(b, "groups: [{name: main, services: [{name: db, systemd: {unit: db}, restart: {stable_after: 200ms}}]}]\n",
		systemdbox.Options{Units: map[string]string{"db.service": unit, "bare.service": unit + "Restart=always\nRestartSec=0\n"}})
	box := c.Boxes[0]
	starts := func(unit string) []string {
		text, _ := os.ReadFile(c.Dir + "/" + unit + ".starts") // there is none before the first
		return strings.Fields(string(text))
	}
	crash := func(unit string) (killed, restarted time.Time) {
		box.Eventually("it runs", func() bool { return len(starts(unit)) > 0 })
		time.Sleep(400 * time.Millisecond) // so that each crash is a first one
		before := len(starts(unit))
		killed = epochTime(box.Run("bash", "-c", "echo $EPOCHREALTIME; kill -9 $0", box.Show(unit, "MainPID")))
		box.Eventually("it runs again", func() bool { return len(starts(unit)) > before })
		return killed, epochTime(starts(unit)[before])
	}
	const again = "A systemd unit is killed: until it runs again"
	box.Run("systemctl", "start", "bare.service")
	for range b.samples {
		killed, restarted := crash("db.service")
		var status api.Status
		rig.Must(b, json.Unmarshal([]byte(box.Run(c.Smd, "status", "-o", "json")), &status))
		b.addTime("A systemd unit is killed: until smd decides to restart it, by its own record", "smd", status.Services[0].LastFailure.At.Sub(killed))
		b.addTime(again, "smd", restarted.Sub(killed))
		killed, restarted = crash("bare.service")
		b.addTime(again, "systemd alone, with RestartSec=0", restarted.Sub(killed))
	}
}

func epochTime(seconds string) time.Time { return time.UnixMicro(int64(firstNumber(seconds) * 1e6)) }
