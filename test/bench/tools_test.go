//go:build chaos

package bench

import (
	"os"
	"time"

	"smd/test/rig"
)

var _ = register(figure{name: "sm-tools", about: "sm-query and sm-dump with 92 services", order: 100, samples: 25, measure: measureSMTools})

func measureSMTools(b *bench) {
	c := rig.Start(b, rig.Options{Config: sleepers(92), PlainPriority: true, Instant: true})
	for _, command := range [][]string{{"sm-query", "service", "service-91"}, {"sm-dump"}} {
		rig.Must(b, os.Symlink(rig.Binary(b), c.Path(command[0])))
		for range b.samples {
			start := time.Now()
			c.Nodes[0].MustRun(c.Path(command[0]), command[1:]...)
			b.addTime(command[0]+" with 92 services", "smd", time.Since(start))
		}
	}
}
