//go:build chaos

package chaos

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestARestoreWaitsForAnAgentThatWasAddedAfterTheBackup(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	backup := c.Path("backup.json")
	second.MustSmd("backup", backup)
	c.WriteFile("busy", busyScript)
	second.MustSmd("config", "apply", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+busyConfig))
	c.AwaitRunning("busy", first)
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	first.Isolate()
	second.Kill()
	witness.Kill()
	wipeAndRestore(t, second, backup)
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	staysDown(c, second, longEnough)
}

func TestWordOfOneControllerEndsNoWaitForAnotherAfterARestore(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m")})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	c.WriteFile("stop@"+first.Name, "25")
	second.Kill()
	witness.Kill()
	first.Unplug(0)
	c.Eventually("the lease has ended", func() bool { return len(first.Floating()) == 0 })
	spare := first.Twin(false)
	rescueSpare(t, spare, first, "restore", backup)
	spare.Await("it has a lease", func(s rig.Status) bool { return s.Quorum && len(s.Nodes) > 0 && s.Nodes[0].Online })
	spare.MustSmd("node", "confirm-down", second.Name)
	busyRunsOnce(c, 10*time.Second)
}

func TestAFenceOfOneControllerEndsNoWaitForAnotherAfterARecovery(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Nodes: rig.ThreeControllers, Fences: true, Config: assuming("10m")})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	third.Isolate()
	first.MustSmd("swact", "--to", second.Name)
	c.AwaitRunning("busy", second)
	c.WriteFile("stop@"+second.Name, "29")
	first.Kill()
	c.Eventually("the lease has ended", func() bool { return len(second.Floating()) == 0 })
	recoverOn(t, third, third.ConfigFile)
	busyRunsOnce(c, 25*time.Second)
}

func TestARestoreOfAPausedClusterWaitsForADomainThatWasAddedInThePause(t *testing.T) {
	t.Parallel()
	const app = "  - {name: app, domain: app, services: [{name: late, exec: {command: [$STANDIN]}}]}\n"
	s := rig.Start(t, rig.Options{Config: "domains: [{name: controller}]" + onlyAnAddress})
	first, second, witness := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	first.MustSmd("pause")
	backup := s.Path("backup.json")
	first.MustSmd("backup", backup)
	first.MustSmd("config", "apply", s.WriteFile("smd.yaml", s.Header(s.Nodes...)+"domains: [{name: controller}, {name: app}]"+onlyAnAddress+app))
	first.Smd("swact", "--domain", "app", "--to", first.Name) // it is refused if the domain is there already
	s.AwaitRunning("late", first)
	first.Isolate()
	second.Kill()
	witness.Kill()
	wipeAndRestore(t, second, backup)
	second.Await("it has a lease", rig.Online(second))
	second.MustSmd("resume")
	second.Await("both takeovers are blocked", func(st rig.Status) bool { return len(st.AlarmsOf("takeover-blocked")) == 2 })
	s.Throughout(longEnough, "the service runs once", func() bool { return len(s.Running("late")) == 1 })
}

func TestADomainThatIsAddedAfterARestoreOfOnlyAddressesWaitsForTheOldControllers(t *testing.T) {
	t.Parallel()
	const app = "  - {name: app, domain: app, services: [{name: late, exec: {command: [$STANDIN]}}]}\n"
	c := rig.Start(t, rig.Options{Nodes: rig.TwoControllers, Config: "domains: [{name: controller, quorum: optional}]" + onlyAnAddress})
	first, second := c.Nodes[0], c.Nodes[1]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	next := c.WriteFile("next.yaml", c.Header(c.Nodes...)+"domains: [{name: controller, quorum: optional}, {name: app}]"+onlyAnAddress+app)
	first.MustSmd("config", "apply", next)
	first.MustSmd("lock", second.Name)
	c.AwaitRunning("late", first)
	second.Kill()
	first.Isolate()
	wipeAndRestore(t, second, backup)
	second.Await("it has a lease", rig.Online(second))
	acceptedOrRefusedFor(t, stillRuns, second.Smd("config", "apply", "--no-wait", next))
	c.Throughout(8*time.Second, "late runs once", func() bool { return len(c.Running("late")) == 1 })
	first.Kill()
	second.MustSmd("node", "confirm-down", first.Name)
	second.MustSmd("node", "confirm-down", second.Name)
	second.MustSmd("config", "apply", "--no-wait", next)
	c.AwaitRunning("late", second)
}

// restoreOnASpare restores a backup on a second machine of the first node's name, while the first cannot stop busy.
func restoreOnASpare(t *testing.T, c *rig.Cluster) {
	t.Helper()
	first := c.Nodes[0]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	c.WriteFile("stop@"+first.Name, "fails")
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	first.Unplug(0)
	time.Sleep(longEnough)
	rescueSpare(t, first.Twin(false), first, "restore", backup)
}

func TestARestoreOnASpareWaitsForTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true, Config: "domains: [{name: controller, nodes: [controller-0]}]\n"})
	restoreOnASpare(t, c)
	busyRunsOnce(c, 10*time.Second)
}

func TestARestoreOnASpareWaitsForTheOnlyController(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Nodes: []string{"controller-0", "witness-0", "witness-1"}, Fences: true})
	restoreOnASpare(t, c)
	busyRunsOnce(c, 10*time.Second)
}

func TestARestoreThatKeepsItsConfigWaitsForWhatTheFileMakesAllActive(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentInDomain})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	first.MustSmd("config", "apply", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+agentOnSecond))
	c.AwaitRunning("agent", second)
	second.Isolate()
	witness.Kill()
	first.StopDaemon(syscall.SIGINT)
	if err := os.Rename(first.DataDir, first.DataDir+".old"); err != nil {
		t.Fatal(err)
	}
	bootUnlessRefused(t, first, first.Smd(first.WithPaths("restore", backup, "--keep-config")...))
	agentRunsOnce(c)
}

func TestARestoreWaitsForAnAddressThatNeedsNoQuorumByTheFile(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: strings.Replace(gateway, "optional", "required", 1)})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	applyEdited(t, c, first, []string{"required", "optional"})
	first.Isolate()
	second.Kill()
	witness.Kill()
	wipeAndRestore(t, second, backup, "--keep-config")
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	c.Throughout(longEnough, "the address has one holder", func() bool { return len(first.Floating())+len(second.Floating()) <= 1 })
}

// The file is the latest, though the backup knows it only as an earlier version.
func TestARestoreWaitsForAControllerThatWasPutBackAfterTheBackup(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	second.Kill()
	first.Await("the standby is offline", rig.Offline(second))
	c.AwaitRunning("web", first)
	first.MustSmd("config", "apply", "--force", c.WriteFile("next.yaml", c.Header(first, witness)+rig.WebConfig))
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	first.MustSmd("config", "apply", "--no-wait", "--force", c.ConfigFile)
	second.Wipe()
	second.Boot()
	c.AwaitHealthy()
	first.MustSmd("swact", "--to", second.Name)
	first.Isolate()
	first.Kill()
	first.Wipe()
	first.PowerOn()
	if acceptedOrRefusedFor(t, stillRuns, first.Smd(first.WithPaths("restore", backup)...)) {
		first.Boot()
		first.Await("it has a lease", rig.Online(first))
		first.MustSmd("node", "confirm-down", first.Name)
		rig.Poll(rig.Patience, func() bool { return c.RunsOn("web", first) })
	}
	c.Throughout(lease/2, "web runs once", func() bool { return len(c.Running("web")) <= 1 })
}

// Only the wait for it shows that the cluster ever had the second node.
func TestARestoreForgetsNoControllerThatItsBackupAwaits(t *testing.T) {
	c := forgetAnActive(t)
	first := c.Nodes[0]
	first.ConfigFile = c.WriteFile("next.yaml", c.Header(first)+rig.WebConfig)
	first.MustSmd("config", "apply", "--no-wait", first.ConfigFile)
	backup := c.Path("backup.json")
	first.MustSmd("backup", backup)
	first.Kill()
	first.Wipe()
	first.PowerOn()
	c.Etcdctl("del", "--prefix", "")
	if acceptedOrRefusedFor(t, stillRuns, first.Smd(first.WithPaths("restore", backup)...)) {
		first.Boot()
		first.Await("it has a lease", rig.Online(first))
		runsAtMostOnce(c, "web")
		return
	}
	c.Nodes[1].Kill()
	wipeAndRestore(t, first, backup, "--confirm-down")
	c.AwaitRunning("web", first)
}
