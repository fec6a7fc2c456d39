//go:build chaos

package chaos

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// etcdWait outlasts a lease on etcd, and the start of a successor.
const etcdWait = 14 * time.Second

var twoOnEtcd = []string{"controller-0", "controller-1"}

// snapshotEtcd saves a snapshot, and returns a function that restores every member from it.
func snapshotEtcd(t *testing.T, c *rig.Cluster) (restore func()) {
	t.Helper()
	etcdctl, snapshot := testenv.Program(t, "etcdctl"), c.Path("etcd.db")
	c.Client.MustRun(etcdctl, "--endpoints", c.Etcd[0].Endpoint, "snapshot", "save", snapshot)
	return func() {
		var all []string
		for _, m := range c.Etcd {
			m.Kill()
			all = append(all, m.Name+"=http://"+m.IP+":12380")
		}
		for _, m := range c.Etcd {
			if err := os.RemoveAll(m.Dir + "/data"); err != nil {
				t.Fatal(err)
			}
			m.MustRun(etcdctl, "snapshot", "restore", snapshot, "--name", m.Name, "--data-dir", m.Dir+"/data",
				"--initial-cluster", strings.Join(all, ","), "--initial-advertise-peer-urls", "http://"+m.IP+":12380")
			m.Start()
		}
		c.AwaitEtcd()
	}
}

func runsAtMostOnce(c *rig.Cluster, service string) {
	c.Throughout(etcdWait, service+" runs on one node at most", func() bool { return len(c.Running(service)) <= 1 })
}

// forgetAnActive leaves the second node cut off and running web under a pause, neither of which etcd remembers.
func forgetAnActive(t *testing.T) *rig.Cluster {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: twoOnEtcd})
	first, second := c.Nodes[0], c.Nodes[1]
	restore := snapshotEtcd(t, c)
	first.MustSmd("swact")
	c.AwaitRunning("web", second)
	first.MustSmd("pause")
	second.Isolate()
	restore()
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	first.Await("the second is offline", func(s rig.Status) bool { return s.Quorum && s.Member(first).Online && !s.Member(second).Online })
	c.AwaitRunning("web", second)
	return c
}

func TestAfterEtcdWentBackRemovingAControllerEndsNoWaitForIt(t *testing.T) {
	c := forgetAnActive(t)
	first := c.Nodes[0]
	t.Log(first.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(first)+rig.WebConfig)))
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c)
}

func TestAfterEtcdWentBackASpareEndsNoWaitForItsOriginal(t *testing.T) {
	c := forgetAnActive(t)
	first, second := c.Nodes[0], c.Nodes[1]
	second.Twin(false).Boot()
	first.Await("the spare is online", func(s rig.Status) bool { return s.Member(second).Online })
	runsAtMostOnce(c, "web")
	confirmDownEndsTheWait(c)
}

func confirmDownEndsTheWait(c *rig.Cluster) {
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	first.MustSmd("node", "confirm-down", second.Name)
	c.Eventually("web runs again", func() bool { return len(c.Running("web")) == 1 })
}

func TestANodeThatWasOffSinceTheSnapshotBelievesAPeerThatIsActive(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: twoOnEtcd})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Kill()
	restore := snapshotEtcd(t, c)
	c.AwaitRunning("web", second)
	second.MustSmd("pause")
	// The second loses etcd, and still reaches its peer.
	for _, m := range c.Etcd {
		second.MustRun("ip", "route", "add", "blackhole", m.IP+"/32")
	}
	restore()
	first.Boot()
	first.Await("it has a lease", func(s rig.Status) bool { return s.Quorum && s.Member(first).Online })
	runsAtMostOnce(c, "web")
}

func TestAfterEtcdWentBackATakeoverWaitsForAnAgentThatTheSnapshotLacks(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: twoOnEtcd})
	first, second := c.Nodes[0], c.Nodes[1]
	restore := snapshotEtcd(t, c)
	c.WriteFile("busy", busyScript)
	next := c.WriteFile("next.yaml", c.Header(c.Nodes...)+strings.Replace(busyConfig, "30s", "5m", 1)+assuming("10m"))
	first.MustSmd("config", "apply", next)
	c.AwaitRunning("busy", first)
	c.WriteFile("stop@"+first.Name, "240")
	for _, m := range c.Etcd {
		m.Process.Signal(syscall.SIGSTOP)
	}
	c.Eventually("the lease has lapsed", func() bool { return !c.RunsOn("web", first) })
	restore()
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(second.Smd("events").Stdout, "older state") })
	c.Eventually("the first has a new lease", func() bool { return strings.Count(first.Log(), "holding a lease of") > 1 })
	c.Eventually("the newer config is applied again", func() bool {
		r := second.Smd("config", "apply", "--no-wait", next)
		t.Log(r)
		return r.Code == 0
	})
	second.Await("both have reported", func(s rig.Status) bool {
		return s.Member(first).Online && s.Member(second).Online && !rig.Raised("store-went-back")(s)
	})
	first.Isolate()
	runsAtMostOnce(c, "busy")
}
