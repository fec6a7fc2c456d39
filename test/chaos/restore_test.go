//go:build chaos

package chaos

import (
	"os"
	"testing"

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
	if err := os.RemoveAll(second.DataDir); err != nil {
		t.Fatal(err)
	}
	second.PowerOn()
	t.Log(second.MustSmd("restore", backup, "--config", second.ConfigFile, "--data-dir", second.DataDir, "--tls-dir", second.TLSDir, "--node", second.Name))
	second.Boot()
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	staysDown(c, second, longEnough)
}
