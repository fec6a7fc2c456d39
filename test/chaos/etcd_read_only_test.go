//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"smd/test/rig"
)

// An idle cluster stores nothing, so only a trial shows that no claim could be stored either.
func TestAllIsNotWellWhileEtcdTakesNoWrites(t *testing.T) {
	t.Parallel()
	const hook = "hooks: [{name: tell, on: alarm-raised, command: [sh, -c, 'echo $SMD_ALARM_KIND >>$DIR/told']}]\n"
	c := rig.Start(t, rig.Options{Config: hook + rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	c.FillEtcd()
	for _, n := range c.Nodes {
		n.Await("all is not well", func(s rig.Status) bool {
			return !s.Healthy && strings.Contains(s.Summary, "database space exceeded") && len(s.Domains[0].Standbys) == 0
		})
	}
	c.Eventually("the hooks are told", func() bool { return strings.Contains(c.Written("told"), "store-read-only") })
	c.Etcdctl("alarm", "disarm")
	for _, n := range c.Nodes {
		n.Await("all is well", rig.AllIsWell)
	}
	if runs := c.Runs("web"); len(runs) != 1 {
		t.Errorf("web ran %d times", len(runs))
	}
}

// startWithAUserEach gives each node its own user in etcd, and returns a function that sets what the standby's may do.
func startWithAUserEach(t *testing.T) (c *rig.Cluster, allow func(permission string)) {
	t.Helper()
	return startConfigWithAUserEach(t, agentCopies+"        replica: {interval: 1s, max_lag: 3s}\n")
}

func startConfigWithAUserEach(t *testing.T, config string) (c *rig.Cluster, allow func(permission string)) {
	t.Helper()
	t.Parallel()
	c = rig.New(t, rig.Options{Config: config, Etcd: true, Nodes: rig.TwoControllers})
	c.WriteAgent("Copy", troubledAgent)
	for _, command := range []string{
		"user add root:secret", "user grant-role root root", "user add controller-0:secret", "user grant-role controller-0 root",
		"user add controller-1:secret", "role add standby", "role grant-permission standby --prefix readwrite /", "user grant-role controller-1 standby", "auth enable",
	} {
		c.Etcdctl(strings.Fields(command)...)
	}
	login := "etcd: {user: '${node.name}', password_file: " + c.WriteFile("password", "secret") + ", "
	c.WriteFile("smd.yaml", strings.Replace(c.Header(c.Nodes...), "etcd: {", login, 1)+config)
	c.Boot()
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	if c.Active() != c.Nodes[0] {
		c.Nodes[0].MustSmd("swact")
		c.Nodes[0].Await("all is well", rig.AllIsWell)
	}
	return c, func(permission string) {
		c.Etcdctl("--user", "root:secret", "role", "grant-permission", "standby", "--prefix", permission, "/")
	}
}

func TestAStandbyThatAloneCannotWriteIsNeitherReadyNorCurrentOnceItIsDown(t *testing.T) {
	c, allow := startWithAUserEach(t)
	primary, standby := c.Nodes[0], c.Nodes[1]
	allow("read")
	primary.Await("all is not well", func(s rig.Status) bool { return !s.Healthy && len(s.Domains[0].Standbys) == 0 })
	mend := servesAlone(t, c, primary, standby)
	primary.Kill()
	standby.Await("the primary is offline", rig.Offline(primary))
	mend()
	allow("readwrite")
	confirmDown(c, standby, primary)
	standby.Smd("service", "restart", "db", "--node", standby.Name, "--no-wait") // only to skip its backoff
	decidesAgainst(c, standby)
}
