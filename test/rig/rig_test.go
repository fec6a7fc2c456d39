//go:build chaos

package rig

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/sys/clock"
)

// serve does by hand what smd would do on an active node.
func serve(c *Cluster, n *Node, epoch string) *Process {
	n.MustRun("ip", "address", "add", c.VIP+"/32", "dev", "eth0")
	p := n.Spawn("env", "SMD_EPOCH="+epoch, c.Standin, "-name", "web", "-node", n.Name, "-listen", ":8080")
	c.Eventually("it runs", func() bool { return c.RunsOn("web", n) })
	c.Client.MustRun("ip", "neighbour", "flush", "all")
	return p
}

func TestTheJudgeConvictsTwoActives(t *testing.T) {
	t.Parallel()
	c := New(t, Options{})
	c.ExpectViolations()
	first := serve(c, c.Nodes[0], "1")
	serve(c, c.Nodes[1], "1")
	first.Signal(syscall.SIGKILL)
	first.Wait()
	c.Nodes[0].MustRun("ip", "address", "del", c.VIP+"/32", "dev", "eth0")
	verdict := strings.Join(c.Violations(), "\n")
	for _, want := range []string{"web was on controller-0", c.VIP + " was on controller-0", "started on controller-1 with epoch 1"} {
		if !strings.Contains(verdict, want) {
			t.Errorf("the verdict lacks %q:\n%s", want, verdict)
		}
	}
}

func TestTheJudgeAcquitsATakeoverFromADeadNode(t *testing.T) {
	t.Parallel()
	c := New(t, Options{})
	client := c.Probe(Cheap)
	serve(c, c.Nodes[0], "1")
	client.AwaitAnswerFrom(c.Nodes[0])
	death := clock.Now()
	c.Nodes[0].Kill()
	time.Sleep(300 * time.Millisecond)
	serve(c, c.Nodes[1], "2")
	client.AwaitAnswerFrom(c.Nodes[1])
	if outage := client.OutageSince(death); outage < 300*time.Millisecond {
		t.Errorf("the client saw an outage of only %s", outage)
	}
	if runs, held := c.Runs("web"), c.AddressSpans(); len(runs) != 2 || len(held) != 2 {
		t.Errorf("want two runs and two holders, got %v and %v", runs, held)
	}
}

func TestNetworkFaultsTakeEffect(t *testing.T) {
	t.Parallel()
	c := New(t, Options{})
	a, b := c.Nodes[0], c.Nodes[1]
	a.Spawn(c.Standin, "-name", "web", "-listen", ":8080")
	reaches := func(from *Host) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		conn, err := from.Dial(ctx, "tcp", net.JoinHostPort(a.IP, "8080"))
		return err == nil && conn.Close() == nil
	}
	for name, fault := range map[string]func(){"partition": a.Isolate, "loss": func() { a.Lose(100) }, "delay": func() { b.Delay(time.Second) }} {
		c.Eventually("the peer connects before the "+name, func() bool { return reaches(b.Host) })
		fault()
		if reaches(b.Host) {
			t.Errorf("the peer connects despite the %s", name)
		}
		c.Eventually("the client connects", func() bool { return reaches(c.Client) })
		c.Heal()
	}
	c.Eventually("the peer connects in the end", func() bool { return reaches(b.Host) })
}

func TestDiskFaultsTakeEffect(t *testing.T) {
	t.Parallel()
	c := New(t, Options{Disks: true, Nodes: []string{"alone"}})
	n := c.Nodes[0]
	file := filepath.Join(filepath.Dir(n.DataDir), "file")
	n.FillDisk()
	if err := os.WriteFile(file, make([]byte, 1<<16), 0o644); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("writing to a full disk: %v", err)
	}
	n.MendDisk()
	n.HangDisk()
	writer := n.Spawn("sh", "-c", `echo synced >"$0" && sync "$0" && echo unsynced >>"$0"`, file)
	c.Throughout(300*time.Millisecond, "the writer hangs", func() bool { return !writer.Ended() })
	n.MendDisk()
	writer.MustSucceed()
	n.Kill()
	if text, err := os.ReadFile(file); string(text) != "synced\n" {
		t.Errorf("after a power cut the file holds %q (%v)", text, err)
	}

	holder := c.Client.Spawn("unshare", "--mount", "sh", "-c", "echo ready; exec sleep 600")
	c.Eventually("another mount namespace has the disk", func() bool { return holder.Output() != "" })
	n.Kill()
	if text, err := os.ReadFile(file); string(text) != "synced\n" {
		t.Errorf("after a power cut beside another mount namespace the file holds %q (%v)", text, err)
	}
}
