//go:build chaos

package ops

import (
	"syscall"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

// A gap shorter than this can be this machine's own doing. Any restart or move shows in the records instead.
const noticeable = 1500 * time.Millisecond

func TestAClustersWholeLifeUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Nodes: []string{"controller-0", "controller-1", "witness", "controller-2"}})
	first, second, witness, spare := s.Nodes[0], s.Nodes[1], s.Nodes[2], s.Nodes[3]
	certify := s.startAlone()
	client := s.Probe(rig.Cheap)
	client.AwaitAnswerFrom(first)
	swacts := 0
	undisturbed := func(what string, do func()) {
		t.Helper()
		s.Note("-- %s", what)
		since := clock.Now()
		do()
		s.settle()
		client.AwaitAnswerFrom(s.Active())
		runs, addresses := len(s.Runs("web")), len(s.AddressSpans())
		if gap := client.OutageSince(since); gap > noticeable || runs != 1+swacts || addresses != 1+swacts {
			t.Fatalf("%s: the client waited %s; after %d swacts, web has had %d runs and the address %d", what, gap, swacts, runs, addresses)
		}
	}

	undisturbed("grow to three", func() {
		certify()
		s.members = s.Nodes[:3]
		s.apply(first)
		second.Boot()
		witness.Boot()
	})
	undisturbed("add and remove services", func() {
		s.body = rig.WebConfig + service("db", "") + service("trial", "needs: [db]")
		s.apply(second)
		s.body = rig.WebConfig + service("db", "")
		s.apply(first)
	})
	undisturbed("rotate certificates", s.rotateCA)
	undisturbed("upgrade every daemon", func() {
		path, name := s.nextVersion()
		for _, n := range s.members {
			s.upgrade(n, path, name)
		}
		spare.Binary = path
	})

	first.MustSmd("swact")
	swacts++
	client.AwaitAnswerFrom(second)

	undisturbed("replace a node", func() {
		first.Kill()
		alarm(second, "node-offline", first.Name)
		s.members = []*rig.Node{second, spare, witness}
		s.apply(second)
		s.certs("renew", "--node", spare.Name)
		spare.Boot()
	})
	undisturbed("back up", func() {
		second.MustSmd("service", "stop", "db")
		witness.MustSmd("backup", s.Path("backup.json"))
	})

	s.Note("-- lose quorum, and recover")
	second.Kill()
	witness.Kill()
	alarm(spare, "no-quorum", "test")
	spare.StopDaemon(syscall.SIGINT)
	spare.MustSmd(spare.WithPaths("recover", "--confirm-down")...)
	spare.Boot()
	client.AwaitAnswerFrom(spare)
	s.members = []*rig.Node{spare}
	s.apply(spare)
	s.settle()
	alarm(spare, "service-stopped", "db")

	s.Note("-- lose the last disk, and restore")
	spare.Kill()
	spare.Wipe()
	spare.MustSmd(spare.WithPaths("restore", s.Path("backup.json"), "--confirm-down")...)
	spare.Boot()
	client.AwaitAnswerFrom(spare)
	alarm(spare, "service-stopped", "db")
}
