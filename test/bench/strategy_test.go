//go:build chaos

package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"smd/test/rig"
)

// Each command notes the wall clock, so smd's own account plays no part.
const noteTime = `[sh, -c, "date +%s%N >>$DIR/times"]`

var _ = register(figure{name: "strategy/step", about: "what smd adds to a step of a strategy", samples: 50, measure: func(b *bench) {
	c := rig.Start(b, rig.Options{Config: rig.WebConfig, PlainPriority: true, Instant: true})
	var steps []string
	for i := range b.samples + 1 {
		steps = append(steps, fmt.Sprintf("{name: s%d, node: %s, run: %s}", i, c.Nodes[i%2], noteTime))
	}
	createStrategy(c, steps...)
	c.Nodes[0].MustSmd("strategy", "apply")
	times := notedTimes(b, c, len(steps))
	for i := range b.samples {
		b.addTime("One strategy step until the next, on another node (with the command's own time)", "smd", times[i+1].Sub(times[i]))
	}
}})

var _ = register(figure{name: "strategy/deadline", about: "how late a step's deadline fires while daemons restart", samples: 5, measure: func(b *bench) {
	const timeout = 6 * time.Second
	c := rig.Start(b, rig.Options{Config: rig.WebConfig, PlainPriority: true, Instant: true})
	createStrategy(c, fmt.Sprintf("{name: hang, run: %s, poll: {command: [echo], success: never}, timeout: %s, undo: %[1]s}", noteTime, timeout))
	for i := range b.samples {
		c.Nodes[0].MustSmd("strategy", "apply", "--no-wait")
		for _, n := range c.Controllers() {
			n.RestartDaemon()
			c.AwaitHealthy()
		}
		c.Nodes[0].MustSmd("swact")
		c.Nodes[0].MustSmd("strategy", "show", "--watch")
		times := notedTimes(b, c, 2*(i+1))
		b.addTime("A step's timeout until its undo runs, after two daemon restarts and a swact", "smd", times[2*i+1].Sub(times[2*i])-timeout)
	}
}})

func createStrategy(c *rig.Cluster, steps ...string) {
	plan := "{name: bench, stages: [{name: main, steps: [" + strings.Join(steps, ", ") + "]}]}"
	c.Nodes[0].MustSmd("strategy", "create", c.WriteFile("plan.yaml", plan))
}

func notedTimes(b *bench, c *rig.Cluster, want int) (times []time.Time) {
	text, err := os.ReadFile(c.Path("times"))
	for word := range strings.FieldsSeq(string(text)) {
		if ns, err := strconv.ParseInt(word, 10, 64); err == nil {
			times = append(times, time.Unix(0, ns))
		}
	}
	if len(times) != want {
		b.Fatalf("%d of %d commands noted their time: %v", len(times), want, err)
	}
	return times
}
