// Package rig runs clusters of real smd daemons for tests and benchmarks,
// throws faults at them, and judges them from outside. It needs root.
//
//	func TestFailover(t *testing.T) {
//		t.Parallel()
//		c := rig.Start(t, rig.Options{Config: rig.WebConfig})
//		client := c.Probe(rig.Cheap)
//		c.Active().Kill()
//		client.AwaitAnswerFrom(c.Nodes[1])
//		c.Nodes[1].MustSmd("pause")
//		c.Nodes[1].Await("the pause shows", func(s rig.Status) bool { return s.Paused })
//	}
//
// Each node has a cgroup and a network namespace of its own. Their eth0 and the
// client's hang on a bridge in one more namespace, and none has a default route.
// So every cluster has the same addresses, and any number can run side by side.
//
// When the test ends, the rig fails it if a stand-in service or a floating
// address was ever in two places at once, prints the logs if it failed, and
// removes everything. If the test's process dies, a janitor does the removing.
//
// SMD_TEST_BINARY names an smd to run instead of building one. SMD_TEST_LOGS
// names a directory in which to keep the whole logs of failed tests.
// SMD_TEST_STORE=etcd runs every cluster on etcd.
package rig
