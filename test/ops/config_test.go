//go:build chaos

package ops

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

func TestAConfigChangeTouchesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Config: rig.WebConfig + service("db", "") + service("app", "needs: [db]") + service("old", "")})
	active, witness := s.Nodes[0], s.Nodes[2]
	s.body = rig.WebConfig + "      - {name: db, exec: {command: [$STANDIN], env: {A: b}}}\n" + service("app", "needs: [db]") + service("new", "")

	diff := witness.MustSmd("config", "diff", s.WriteFile("next.yaml", s.text()))
	contains(t, diff, "stop old on controller-0", "restart db on controller-0 exec changed", "restart app on controller-0 it needs db", "start new on controller-0")
	if strings.Contains(diff, "web") || s.version(witness) != 1 {
		t.Fatalf("the diff names web, or changed the config:\n%s", diff)
	}
	s.ranOnce("web", "db", "app", "old")

	// No polling is needed, because the command itself has waited.
	s.refused(witness, "run this on controller-0", "config", "apply", s.Path("next.yaml"))
	s.apply(s.Nodes[1])
	status := active.Status()
	if !status.Settled() || status.Service("new", active).State != "enabled-active" || len(s.Running("old")) != 0 {
		t.Fatalf("apply returned early:\n%s", status)
	}
	s.Eventually("db and app are in their second run", func() bool { return len(s.Runs("db")) == 2 && len(s.Runs("app")) == 2 })
	want, _ := os.ReadFile(s.ConfigFile)
	if got := active.MustSmd("config", "show"); got != string(want) {
		t.Fatalf("config show gave\n%s", got)
	}
	contains(t, active.MustSmd("config", "apply", s.ConfigFile), "no changes")

	active.MustSmd("config", "rollback")
	s.AwaitRunning("old", active)
	contains(t, witness.MustSmd("config", "history"), "back to version 1: stop new")
	s.ranOnce("web")
}

func TestABadConfigChangesNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	active, standby := s.Nodes[0], s.Nodes[1]
	s.WriteFile("only-controller-0", "#!/bin/sh\nexec sleep 600\n")
	lopsided := s.text() + "      - {name: half, exec: {command: [\"$DIR/only-${node.name}\"]}}\n"
	for words, text := range map[string]string{
		"bad.yaml:":                             s.text() + service("x", "needs: [nothing]"),
		"a cluster keeps its name":              strings.Replace(s.text(), "cluster: test", "cluster: other", 1),
		"to change the store":                   s.text() + "etcd: {endpoints: [\"127.0.0.1:2379\"]}\n",
		"while it is the active":                s.Header(s.Nodes[1:]...) + s.body,
		"on controller-1, service half":         lopsided,
		"on controller-0, service x: its check": s.text() + service("x", "health: [{exec: [/no/such/check]}]"),
		"on controller-1, smd cannot listen":    strings.Replace(s.text(), standby.IP+":", s.Client.IP+":", 1),
	} {
		s.refused(active, words, "config", "diff", s.WriteFile("bad.yaml", text))
		s.refused(active, words, "config", "apply", s.Path("bad.yaml"))
	}
	if v := s.version(standby); v != 1 {
		t.Fatalf("the config is at version %d", v)
	}

	active.MustSmd("config", "apply", "--force", s.WriteFile("forced.yaml", lopsided))
	contains(t, alarm(active, "cannot-run", standby.Name).Reason, "half", "only-controller-1")
	s.WriteFile("only-controller-1", "#!/bin/sh\nexec sleep 600\n")
	noAlarm(active, "cannot-run")

	broken := s.text() + "      - {name: broken, exec: {command: [/bin/false]}, impact: minor, health: [{tcp: \"127.0.0.1:9\"}]}\n"
	s.refused(active, "'smd config rollback' goes back", "config", "apply", s.WriteFile("broken.yaml", broken))
	active.MustSmd("config", "rollback", "1")
	s.settle()
	s.ranOnce("web")
}

func TestAStaleOrBrokenFileAffectsOnlyItsNodesAlarm(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{})
	active, standby := s.Nodes[0], s.Nodes[1]
	active.ConfigFile = s.WriteFile("own.yaml", s.text())
	s.Boot()
	s.settle()

	s.body += service("extra", "")
	s.WriteFile("smd.yaml", s.text())
	standby.SignalDaemon(syscall.SIGHUP)
	s.AwaitRunning("extra", active)
	contains(t, alarm(standby, "config-drift", active.Name).Reason, "differs in service extra")

	s.refused(active, "would undo it", "config", "reload")
	active.RestartDaemon()
	s.settle()

	s.WriteFile("own.yaml", "cluster: [")
	active.SignalDaemon(syscall.SIGHUP)
	s.Eventually("the refusal is in the history", func() bool { return strings.Contains(standby.MustSmd("events"), "was not applied") })
	active.RestartDaemon()
	s.settle()
	s.Eventually("the alarm names the broken file", func() bool {
		return strings.Contains(alarm(standby, "config-drift", active.Name).Reason, "cannot be read")
	})

	s.WriteFile("own.yaml", s.text())
	noAlarm(standby, "config-drift")
	s.ranOnce("web", "extra")
	if v := s.version(active); v != 2 {
		t.Fatalf("the config is at version %d", v)
	}
}

func TestChangingTheLeaseRestartsNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	client := s.Probe(rig.Cheap)
	for _, timing := range []string{"wan", "{lease: 1500ms}", "{lease: 1m}", "default"} {
		text := strings.Replace(s.text(), "timing: default", "timing: "+timing, 1)
		contains(t, s.Nodes[1].MustSmd("config", "apply", s.WriteFile("next.yaml", text)), "update timing")
		s.Throughout(rig.Cheap*10, "web runs", func() bool { return s.RunsOn("web", s.Nodes[0]) })
	}
	s.ranOnce("web")
	shortLease := regexp.MustCompile(`(?m)^smd_lease_remaining_seconds\S+ 1\.\d+$`)
	s.Eventually("the active has left its lease of a minute", func() bool {
		_, metrics := s.Client.Get("http://" + s.Nodes[0].HTTP + "/metrics")
		return shortLease.MatchString(metrics)
	})
	// The rig's patience is shorter than that lease.
	s.Nodes[0].Kill()
	client.AwaitAnswerFrom(s.Nodes[1])
}

func TestSecretsStayInTheirFiles(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	s := startSite(t, rig.Options{Nodes: []string{"controller-0"}})
	n := s.Nodes[0]
	s.WriteFile("secret.env", "PASSWORD="+secret+"\n")
	s.WriteFile("user", "#!/bin/sh\nprintf %s \"$PASSWORD\" >$DIR/seen\nexec sleep 600\n")
	s.body += "      - {name: user, exec: {command: [$DIR/user], env_file: $DIR/secret.env}}\n"
	said := n.MustSmd("config", "diff", s.WriteFile("next.yaml", s.text())) + s.apply(n)
	s.Eventually("the service has its secret", func() bool { return s.Written("seen") == secret })
	for _, command := range []string{"config show", "config history", "status -o json", "events -o json", "why user", "backup -"} {
		said += n.MustSmd(strings.Fields(command)...)
	}
	if strings.Contains(said+n.Log(), secret) {
		t.Error("smd printed the secret")
	}
	if r := n.Run("grep", "-rl", secret, n.DataDir); r.Code != 1 {
		t.Errorf("the secret is in the data directory: %s", r)
	}
}

func TestSMsProvisioningToolsChangeALiveCluster(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{Nodes: []string{"controller-0"}, Config: rig.WebConfig + service("db", "") + service("app", "after: [db]")})
	n := s.Nodes[0]
	for _, name := range []string{"sm-provision", "sm-deprovision", "sm-configure"} {
		rig.Must(t, os.Symlink(rig.Binary(t), s.Path(name)))
	}
	n.MustRun(s.Path("sm-deprovision"), "service-group-member", "main", "db", "--apply")
	s.Eventually("db has stopped", func() bool { return len(s.Running("db")) == 0 })

	// Without --apply only the file changes, until a reload.
	n.MustRun(s.Path("sm-provision"), "service-group-member", "main", "db")
	contains(t, alarm(n, "config-drift", n.Name).Reason, "service db")
	n.MustSmd("config", "reload")
	s.AwaitRunning("db", n)

	n.MustRun(s.Path("sm-configure"), "service_instance", "vip", "vip", "ip=192.0.2.101,cidr_netmask=24,nic=eth0", "--apply")
	s.ProbeAt("192.0.2.101", rig.WebPort, rig.Cheap).AwaitAnswerFrom(n)
	noAlarm(n, "config-drift")
	s.ranOnce("web", "app")
}
