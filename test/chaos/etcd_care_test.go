//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"testing"

	"smd/test/rig"
)

// memberID is how etcdctl names a member.
func memberID(c *rig.Cluster, m *rig.EtcdMember) string {
	lines := strings.Split(c.Etcdctl("member", "list"), "\n")
	id, _, _ := strings.Cut(lines[slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, m.IP) })], ",")
	return strings.TrimLeft(id, "0")
}

// storedLineage is the record that lists etcd's voters.
func storedLineage(c *rig.Cluster) string {
	_, record, _ := strings.Cut(c.Etcdctl("get", "--prefix", "/smd/"), "/lineage/")
	return strings.SplitN(record, "\n", 3)[1]
}

// removeMembers takes members out of etcd in a row, and waits until the nodes have noticed. The first member must stay.
func removeMembers(c *rig.Cluster, members ...*rig.EtcdMember) {
	var leaving []string
	for _, m := range members {
		leaving = append(leaving, memberID(c, m))
	}
	if leader := c.AwaitEtcd(); leader != c.Etcd[0] {
		c.Etcdctl("--endpoints", leader.Endpoint, "move-leader", memberID(c, c.Etcd[0]))
	}
	// etcd removes a member only once the others have been connected for 5 s.
	c.Throughout(2*etcdWait, "web runs", func() bool { return len(c.Running("web")) == 1 })
	for _, id := range leaving {
		c.Etcdctl("member", "remove", id)
	}
	c.Eventually("the nodes have noticed", func() bool { return !strings.Contains(storedLineage(c), leaving[len(leaving)-1]) })
}

func TestShrinkingEtcdToOneMemberStopsNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	removeMembers(c, c.Etcd[1:]...)
	c.AwaitHealthy()
	if record := storedLineage(c); len(c.Runs("web")) != 1 || strings.Contains(record, "Ancestors") {
		t.Errorf("etcd was taken for a copy: web has run %d times, and the lineage is %s", len(c.Runs("web")), record)
	}
}
