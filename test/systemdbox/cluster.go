package systemdbox

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
)

// Cluster is two controllers and a witness. Each is a box that runs smd by the
// units in configs/systemd, and all share one loopback network.
type Cluster struct {
	Boxes []*Box
	// Dir is writable in every box. $DIR in a unit or the config stands for it.
	Dir string
	// Smd is the program's path.
	Smd string
}

// Names are the nodes' names, in the order of Boxes. A unit finds its own in $NODE, by EnvironmentFile=/etc/default/smd.
var Names = []string{"controller-0", "controller-1", "witness"}

// StartCluster boots a cluster whose config ends with the given text, and whose boxes have the given units.
func StartCluster(tb testing.TB, config string, opts Options) *Cluster {
	tb.Helper()
	testenv.Root(tb)
	c := &Cluster{Dir: tb.TempDir(), Smd: rig.Binary(tb)}
	switch {
	case opts.Released:
		c.Smd = c.Dir + "/smd"
		c.Install(tb, rig.ReleasedBinary(tb))
	case opts.Replaceable:
		c.Smd = c.Dir + "/smd"
		c.Install(tb, rig.Binary(tb))
	}
	header := "cluster: boxes\nnodes:\n"
	for i, name := range Names {
		header += fmt.Sprintf("  - {name: %s, address: \"127.0.0.1:%d\", witness: %v}\n", name, 7420+i, name == "witness")
	}
	if err := os.WriteFile(c.Dir+"/smd.yaml", []byte(header+strings.ReplaceAll(config, "$DIR", c.Dir)), 0o600); err != nil {
		tb.Fatal(err)
	}
	if out, err := exec.Command(c.Smd, "certs", "init", "--config", c.Dir+"/smd.yaml", "--out", c.Dir+"/tls").CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, out)
	}
	opts.Units = c.units(tb, opts.Units)
	opts.Network = network(tb)
	opts.Writable = append(opts.Writable, c.Dir)
	opts.Enabled = append(opts.Enabled, "smd.service")
	for _, name := range Names {
		opts.Files = map[string]string{
			"/etc/default/smd": fmt.Sprintf("NODE=%[1]s\nSMD_OPTIONS=--node %[1]s --config %[2]s/smd.yaml --tls-dir %[2]s/tls/%[1]s\n", name, c.Dir),
		}
		c.Boxes = append(c.Boxes, Start(tb, opts))
	}
	return c
}

// Install replaces the program of a cluster that is Released or Replaceable. It restarts nothing.
func (c *Cluster) Install(tb testing.TB, program string) {
	tb.Helper()
	if out, err := exec.Command("install", program, c.Dir+"/smd").CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, out)
	}
}

func (c *Cluster) units(tb testing.TB, own map[string]string) map[string]string {
	units := map[string]string{}
	maps.Copy(units, own)
	for _, name := range []string{"smd.service", "smd-guard.service"} {
		text, err := os.ReadFile(rig.RepoFile(tb, "configs/systemd/"+name))
		if err != nil {
			tb.Fatal(err)
		}
		units[name] = string(text)
	}
	for name, text := range units {
		units[name] = strings.NewReplacer("/usr/bin/smd", c.Smd, "$DIR", c.Dir).Replace(text)
	}
	return units
}

// network returns the path of a new network namespace, which lasts as long as the test.
func network(tb testing.TB) string {
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := holder.StdinPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = input.Close()
		_ = holder.Wait()
	})
	return fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid)
}
