//go:build chaos

package bench

import (
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

const serviceCrash = "The server is killed: outage"

func init() {
	charted = append(charted, serviceCrash)
	const about = "the server gets SIGKILL"
	register(figure{name: "crash/smd", about: about, order: 50, samples: 15, measure: measureSmdCrash})
	register(figure{name: "crash/bare", about: about + ", and a shell loop starts it again", order: 51, samples: 15, measure: measureBareCrash})
	register(figure{name: "crash/supervisord", about: about, order: 52, samples: 5, measure: measureSupervisordCrash})
}

func measureSmdCrash(b *bench) {
	// Each crash is a first one: the budget refills between them.
	c := rig.Start(b, rig.Options{Config: rig.WebConfig + "        restart: {stable_after: 200ms}\n", PlainPriority: true, Instant: true})
	measureCrashes(b, c, c.VIP, "smd", 300*time.Millisecond)
}

func measureBareCrash(b *bench) {
	c := newCluster(b, rig.Options{})
	n := c.Nodes[0]
	n.Spawn("sh", "-c", `while :; do "$0" -name web -node "$1" -listen :8080; done`, c.Standin, n.Name)
	measureCrashes(b, c, n.IP, "a shell loop (the bare start)", 300*time.Millisecond)
}

func measureSupervisordCrash(b *bench) {
	c := newCluster(b, rig.Options{})
	n := c.Nodes[0]
	n.Spawn(testenv.Program(b, "supervisord"), "-c", c.WriteFile("supervisord.conf", `
[supervisord]
nodaemon = true
logfile = $DIR/supervisord.log
pidfile = $DIR/supervisord.pid
childlogdir = $DIR
[program:web]
command = $STANDIN -name web -node controller-0 -listen :8080
autorestart = true
`))
	// It counts a death within a second of the start as a failed start.
	measureCrashes(b, c, n.IP, "supervisord", 1200*time.Millisecond)
}

func measureCrashes(b *bench, c *rig.Cluster, ip, label string, rest time.Duration) {
	n := c.Nodes[0]
	client := c.ProbeAt(ip, rig.WebPort, rig.Fine)
	client.AwaitAnswerFrom(n)
	for range b.samples {
		time.Sleep(rest)
		old := c.AwaitRunning("web", n)
		crash := kill(b, old.PID)
		time.Sleep(50 * time.Millisecond) // looking would compete with the restart
		c.Eventually("it runs again", func() bool { return c.AwaitRunning("web", n).PID != old.PID })
		client.AwaitAnswerFrom(n)
		b.addTime(serviceCrash, label, client.OutageSince(crash))
	}
}
