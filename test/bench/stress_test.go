//go:build chaos

package bench

import (
	"flag"
	"fmt"
	"runtime"
	"time"

	"smd/test/rig"
)

var stressTime = flag.Duration("stress", 10*time.Minute, "how long the stress figure loads the machine")

var _ = register(figure{name: "stress", about: "false failovers under full CPU and disk load", order: 78, samples: 1, slow: true, measure: measureStress})

// measureStress watches both timings and keepalived at once. The load runs at the priority with which they were started.
func measureStress(b *bench) {
	clusters := map[string]*rig.Cluster{}
	for _, k := range []contender{smd, smdFast, keepalivedFast} {
		_, clusters[k.label] = k.start(b, web)
	}
	before := map[string]int{}
	for label, c := range clusters {
		before[label] = len(c.AddressSpans())
	}
	hog := newCluster(b, rig.Options{}).Client
	for range 2 * runtime.NumCPU() {
		hog.Spawn("sh", "-c", "while :; do :; done")
	}
	for i := range 2 {
		hog.Spawn("sh", "-c", `while :; do dd if=/dev/zero of="$0" bs=1M count=256 conv=fsync status=none; done`, fmt.Sprint(hog.Dir, "/load", i))
	}
	time.Sleep(*stressTime)
	for _, k := range []contender{smd, smdFast, keepalivedFast} {
		b.add(fmt.Sprintf("False failovers in %g minutes of full CPU and disk load", stressTime.Minutes()),
			k.label, float64(len(clusters[k.label].AddressSpans())-before[k.label]), "")
	}
	b.samples = 8
	for _, k := range []contender{smdFast, keepalivedFast} {
		clusters[k.label].Close()
		measureDeath("The active dies under that load: outage")(b, k)
	}
}
