//go:build chaos

package chaos

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

// write stores something through a node.
func write(n *rig.Node) { n.MustSmd("service", "reset", "db") }

func TestABadDiskNamesItsCauseStopsNothingAndHeals(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		spoil func(*rig.Node)
		cause string
	}{
		"full": {(*rig.Node).FillDisk, "no space left"},
		"hung": {(*rig.Node).HangDisk, "hang"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, rig.Options{Config: services, Disks: true})
			undisturbed := s.undisturbed()
			s.witness.Await("the witness leads", func(st rig.Status) bool { return st.Leader == s.witness.Name })
			for _, n := range []*rig.Node{s.witness, s.active} {
				fault.spoil(n)
				// The log has room for a while, and a disk that is not written to shows nothing.
				status := s.standby.Await("the disk's alarm is raised", func(st rig.Status) bool {
					_, _ = s.standby.API.Control(t.Context(), api.ControlRequest{Service: "db", Action: "reset"})
					return len(st.AlarmsOf("disk")) == 1 && st.Leader != n.Name
				})
				rig.WantText(t, "the alarm", status.AlarmsOf("disk")[0].Reason, n.Name, fault.cause)
				write(n)
				if n != s.active {
					n.MendDisk()
					s.standby.Await("the alarm clears", rig.Cleared("disk"))
				}
			}
			if !undisturbed() {
				t.Fatal("a bad disk disturbed a service")
			}

			// The deadline needs no disk.
			s.active.Isolate()
			s.awaitTakeover(s.standby)
			s.Heal()
			s.active.MendDisk()
			s.AwaitHealthy()
			// The mended node must have caught up, since nothing commits without it now.
			s.witness.Kill()
			write(s.standby)
		})
	}
}

func TestAHungLogCostsNoLease(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: services})
	active := c.Nodes[0]
	// The log is a pipe that is full, and that nobody reads.
	log := filepath.Join(active.Dir, "smd.log")
	if err := syscall.Mkfifo(log, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := syscall.Open(log, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe)
	defer os.Remove(log)
	for err == nil {
		_, err = syscall.Write(pipe, []byte{'\n'})
	}
	c.Boot()
	c.AwaitHealthy()
	s := site{c, t, active, c.Nodes[1], c.Nodes[2], c.Probe(rig.Cheap)}
	s.staysPut(active)
	active.Isolate()
	s.awaitTakeover(s.standby)
}

func TestAFloodOfRequestsCostsNoLease(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	ctx, cancel := context.WithTimeout(t.Context(), longEnough)
	defer cancel()
	var floods sync.WaitGroup
	flood := func(clients int, request func()) {
		for range clients {
			floods.Go(func() {
				for sent := 0; sent < 500 && ctx.Err() == nil; sent++ {
					request()
				}
			})
		}
	}
	flood(16, func() { _, _ = s.active.API.Events(ctx, api.EventQuery{}) })
	flood(8, func() { _, _ = s.active.API.Control(ctx, api.ControlRequest{Service: "db", Action: "reset"}) })
	for _, n := range []*rig.Node{s.active, s.witness} {
		flood(4, func() {
			if conn, err := s.Client.Dial(ctx, "tcp", n.Address); err == nil {
				_, _ = (&net.Buffers{[]byte("\x16\x03\x01\x00\x05hello")}).WriteTo(conn)
				conn.Close()
			}
			time.Sleep(time.Millisecond)
		})
	}
	floods.Wait()
	for _, event := range events(t, s.standby) {
		if event.Kind == "lease-lapsed" {
			t.Error(event.Reason)
		}
	}
	if !undisturbed() {
		t.Error("the flood disturbed a service")
	}
}
