//go:build chaos

package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

func TestAWrongEtcdPasswordIsNamedUntilItIsMended(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first := c.Nodes[0]
	for _, command := range []string{"user add root:secret", "user grant-role root root", "auth enable"} {
		c.Etcdctl(strings.Fields(command)...)
	}
	password := c.WriteFile("password", "wrong")
	c.WriteFile("smd.yaml", strings.Replace(c.Header(c.Nodes...), "etcd: {", "etcd: {user: root, password_file: "+password+", ", 1)+rig.WebConfig)
	first.Boot()
	named := func(s rig.Status) bool { return strings.Count(s.String(), "authentication failed") >= len(c.Etcd) }
	first.Await("the cause is named", named)
	before, began := logins(c), time.Now()
	c.Throughout(3*time.Second, "the cause is named", func() bool { return named(first.Status()) })
	if count, took := logins(c)-before, time.Since(began); count > int(took.Seconds())+2 {
		t.Errorf("etcd had to check %d passwords in %s", count, took)
	}
	c.WriteFile("password", "secret")
	c.AwaitRunning("web", first)
}

// logins counts those that one member of etcd has been asked for.
func logins(c *rig.Cluster) (count int) {
	_, metrics := c.Client.Get(c.Etcd[0].Endpoint + "/metrics")
	_, rest, _ := strings.Cut(metrics, `grpc_server_started_total{grpc_method="Authenticate"`)
	_, rest, _ = strings.Cut(rest, "}")
	_, _ = fmt.Sscan(rest, &count)
	return count
}
