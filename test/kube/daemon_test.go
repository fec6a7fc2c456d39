//go:build chaos

package kube_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"smd/internal/kube/kubename"
	"smd/test/rig"
)

const service = `
groups:
  - name: main
    services:
      - {name: db, exec: {command: [$STANDIN]}}
`

// daemons starts smd with its controllers as the world's nodes. More services can be given.
func (w *world) daemons(nodes []string, kubeconfig, more string) *rig.Cluster {
	return rig.Start(w.t, rig.Options{Loopback: true, Nodes: nodes, Config: service + more + w.settings(kubeconfig)})
}

func (w *world) settings(kubeconfig string) string {
	return fmt.Sprintf("kubernetes: {kubeconfig: %s, node_name: \"%s-${node.name}\"}\n", kubeconfig, w.ns)
}

func TestALockTaintsOnlyAfterTheApplyHasEnded(t *testing.T) {
	w := newWorld(t)
	c := w.daemons(nil, w.kubeconfig, "")
	active := c.Nodes[0]
	node := w.nodes[1]
	w.create(deployments, workload("web", "one", "paused: true"))
	apply := active.SpawnSmd("job", "run", "apply", "--", rig.Binary(t), "kube", "wait", "deploy/web", "-n", w.ns, "--kubeconfig", w.kubeconfig)
	apply.AwaitOutput("the rollout is paused")
	finishJob := w.runJob("migrate")

	lock := active.SpawnSmd("lock", "controller-1")
	lock.AwaitOutput("apply")
	w.wantMarks(node, "")
	w.patch(deployments+"/web", "spec: {paused: false}")
	apply.MustSucceed()

	lock.AwaitOutput("Job " + w.ns + "/migrate is running")
	w.wantMarks(node, "")
	lift := w.protect("web")
	finishJob()

	lock.AwaitOutput("cannot be evicted")
	w.wantMarks(node, "cordon")
	lift()
	lock.MustSucceed()
	w.wantMarks(node, "cordon "+disabled)
	if got := w.podsOn(node); strings.Contains(got, "web") {
		t.Errorf("the locked node has %q", got)
	}

	active.MustSmd("unlock", "controller-1")
	w.wantMarks(node, "")
}

func TestALockThatIsGivenUpLeavesNoCordon(t *testing.T) {
	w := newWorld(t)
	c := w.daemons(nil, w.kubeconfig+", drain_timeout: 3s", "")
	w.create(deployments, workload("web", "one", ""))
	w.rolledOut(kubename.Deployment, "web")
	w.protect("web")
	if r := c.Nodes[0].Smd("lock", "controller-1"); r.Code != 1 || !strings.Contains(r.Stderr, "pod "+w.ns+"/web-") {
		t.Fatalf("the lock should fail and name the pod: %s", r)
	}
	w.eventually("the cordon is gone", func() bool { return w.marks(w.nodes[1]) == "" })
}

func TestAFencedNodeIsOutOfServiceUntilItIsBack(t *testing.T) {
	w := newWorld(t)
	c := rig.Start(t, rig.Options{Loopback: true, Fences: true, Config: service + w.settings(w.kubeconfig+", out_of_service_taint: true")})
	c.Nodes[0].Kill()
	c.AwaitRunning("db", c.Nodes[1])
	w.eventually("the fenced node is tainted", func() bool {
		return w.marks(w.nodes[0]) == "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
	})
	c.Nodes[0].Boot()
	w.eventually("the taint is gone", func() bool { return w.marks(w.nodes[0]) == "" })
}

func TestASingleNodeIsNeverCordoned(t *testing.T) {
	w := newWorld(t)
	w.daemons([]string{"controller-0"}, w.kubeconfig, "").Nodes[0].MustSmd("lock", "controller-0")
	w.wantMarks(w.nodes[0], "")
}

func TestARolloutIsAbortedAndDoneAgainWhileItsNodeIsDead(t *testing.T) {
	w := newWorld(t)
	c := w.daemons(nil, w.kubeconfig, "")
	live := c.Nodes[0]
	w.create(deployments, workload("web", "broken", ""))
	plan := c.WriteFile("plan.yaml", "{name: deploy, stages: [{name: web, steps: [{name: wait, node: controller-1, rollout: {workload: deploy/web, namespace: "+w.ns+"}}]}]}")
	live.MustSmd("strategy", "create", plan)
	live.SpawnSmd("strategy", "apply").AwaitOutput("0 of 1 pods are available")
	w.eventually("the pod is placed", func() bool { return w.podsOn(w.nodes[1]) == "web" })
	w.killNode(w.nodes[1])
	c.Nodes[1].Kill()

	live.MustSmd("strategy", "abort")
	live.MustSmd("strategy", "delete")
	w.patch(deployments+"/web", image("good"))
	live.MustSmd("strategy", "create", c.WriteFile("plan.yaml", `{name: again, stages: [{name: web, steps: [
  {name: lock, node: controller-1, lock: true}, {name: wait, rollout: {workload: deploy/web, namespace: `+w.ns+`}}]}]}`))
	live.MustSmd("strategy", "apply")
	if got := w.podsOn(w.nodes[1]); got != "web" {
		t.Errorf("the dead node has %q; its pod should still be stuck there", got)
	}
}

func TestTheRolloutCheckFollowsTheWorkload(t *testing.T) {
	w := newWorld(t)
	w.create(deployments, workload("web", "one", ""))
	w.rolledOut(kubename.Deployment, "web")
	c := w.daemons([]string{"controller-0"}, w.kubeconfig,
		"      - {name: app, exec: {command: [$STANDIN]}, health: [{rollout: {workload: deployment/web, namespace: "+w.ns+"}, interval: 100ms, timeout: 10s}]}\n")
	n := c.Nodes[0]
	for _, change := range [][2]string{{"broken", "degraded"}, {"two", ""}} {
		w.patch(deployments+"/web", image(change[0]))
		n.Await("the service is "+change[1], func(s rig.Status) bool { return s.Service("app", n).Status == change[1] })
	}
	if runs := c.Runs("app"); len(runs) != 1 {
		t.Errorf("a rollout made the service start %d times", len(runs))
	}
}

func TestADeadAPIServerStallsNoFailover(t *testing.T) {
	w := newWorld(t)
	c := w.daemons(nil, w.silentServer(), "")
	lock := c.Nodes[2].SpawnSmd("lock", "controller-0")
	lock.AwaitOutput("Kubernetes")
	c.Nodes[0].Kill()
	c.AwaitRunning("db", c.Nodes[1])
}

// kubeadmSite has the example as shipped, with stand-ins for kubeadm, the kubelet and systemctl.
// A kubelet that is restarted reports its version, unless it crashes.
func kubeadmSite(t *testing.T, crashes bool) (*world, *rig.Cluster) {
	w := newWorld(t)
	c := w.daemons(nil, w.kubeconfig, "")
	w.create(deployments, workload("coredns", "one", ""))
	w.create(apps+"daemonsets", workload("kube-proxy", "one", ""))
	text := rig.RepoText(t, "configs/strategies/kubeadm-upgrade.yaml")
	for _, version := range []string{"v1.33.6", "v1.34.3"} {
		c.WriteFile(version+"/bin/kubeadm", "#!/bin/sh\ntest $1 = config || echo $SMD_ITEM $SMD_NODE $2 >>$DIR/journal\n")
	}
	kubelet := fmt.Sprintf(`curl -fsS --noproxy '*' -o /dev/null --cacert %s -H 'Authorization: Bearer admin-token' -H 'Content-Type: application/merge-patch+json' `+
		`-X PATCH %s/api/v1/nodes/%s-$SMD_NODE/status -d '{"status": {"nodeInfo": {"kubeletVersion": "'$SMD_ITEM'"}}}'`, w.path("certs/apiserver.crt"), w.url, w.ns)
	patience := "--timeout, 5m"
	if crashes {
		kubelet = "true"
		patience = "--timeout, 1s"
	}
	c.WriteFile("restart-kubelet", "#!/bin/sh\necho $SMD_ITEM $SMD_NODE kubelet >>$DIR/journal\n"+kubelet+"\n")
	plan := strings.NewReplacer("/opt/kubernetes", "$DIR", "/usr/bin/kubelet", "$DIR/kubelet", "/var/backups", "$DIR",
		"systemctl restart kubelet", "$DIR/restart-kubelet", "[smd,", "[$SMD,", "node/", "node/"+w.ns+"-", "--for, 1m", "--for, 10ms", "--timeout, 5m", patience,
		"/etc/kubernetes/admin.conf", w.kubeconfig, "https://127.0.0.1:2379", w.etcd, "kube-system", w.ns, "for: 30s", "for: 10ms").Replace(text)
	plan = regexp.MustCompile(`(?m)^.*_file: .*$`).ReplaceAllString(plan, "")
	if strings.Contains(plan, "systemctl") || strings.Contains(plan, "/usr/") || strings.Contains(plan, "/etc/") {
		t.Fatal("the example has changed, and would now touch this machine")
	}
	c.Nodes[0].MustSmd("strategy", "create", c.WriteFile("plan.yaml", plan))
	return w, c
}

func TestTheKubeadmExampleGoesNoFurtherThanAKubeletThatCrashes(t *testing.T) {
	w, c := kubeadmSite(t, true)
	if r := c.Nodes[0].Smd("strategy", "apply"); r.Code == 0 {
		t.Fatal(r)
	}
	if shown := c.Nodes[0].MustSmd("strategy", "show"); !strings.Contains(shown, "paused") {
		t.Error(shown)
	}
	if journal, _ := os.ReadFile(c.Path("journal")); strings.Count(string(journal), "kubelet") != 1 {
		t.Errorf("the journal has\n%s", journal)
	}
	w.wantMarks(w.nodes[0], "")
}

func TestTheKubeadmExampleRunsToItsEnd(t *testing.T) {
	w, c := kubeadmSite(t, false)
	c.Nodes[0].MustSmd("strategy", "apply")

	journal, err := os.ReadFile(c.Path("journal"))
	rig.Must(t, err)
	want := `v1.33.6 controller-0 apply
v1.33.6 controller-1 node
v1.33.6 controller-1 kubelet
v1.33.6 controller-0 kubelet
v1.34.3 controller-0 apply
v1.34.3 controller-1 node
v1.34.3 controller-0 kubelet
v1.34.3 controller-1 kubelet
`
	if string(journal) != want {
		t.Errorf("the journal has\n%s", journal)
	}
	_, err = os.Stat(c.Path("etcd-before-upgrade.db"))
	rig.Must(t, err)
	w.wantMarks(w.nodes[0], "")
	w.wantMarks(w.nodes[1], "")
}
