package raftstore

import (
	"context"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
	"smd/internal/ha/peer/peertest"
	"smd/internal/ha/storetest"
)

func TestACertificateSpeaksOnlyForItsOwnNode(t *testing.T) {
	t.Parallel()
	s := alone(t, t.TempDir())
	n := s.node.Load()
	message := encode(envelope{ClusterID: n.disk.identity().ClusterID, From: "b/1", To: n.id, Body: encode(none{})})
	if _, err := (server{s}).Serve(t.Context(), "b", callConfirm, message); err != nil {
		t.Fatal(err)
	}
	if _, err := (server{s}).Serve(t.Context(), "c", callConfirm, message); err == nil {
		t.Fatal("c spoke for b")
	}
}

// A copy can come late over a link that was down.
func TestLateCopiesOfASnapshotAndItsNextEntriesDoNoHarm(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a", "b")
	c.start("b")
	n := c.stores["b"].node.Load()
	ctx := storetest.Context(t)
	head := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a/1"), Addr: []byte("a/1")}
	data := kv.New().Snapshot().Encode()
	for range 2 {
		installed, err := n.handleSnapshot(ctx, &installation{Data: data, Request: raft.InstallSnapshotRequest{
			RPCHeader: head, SnapshotVersion: raft.SnapshotVersionMax, Term: 2, LastLogIndex: 10, LastLogTerm: 2, Size: int64(len(data)),
			Configuration: raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "a/1", Address: "a/1"}}}), ConfigurationIndex: 1,
		}})
		if err != nil || !installed.Success {
			t.Fatalf("the snapshot: %+v, %v", installed, err)
		}
		if _, err := n.snapshots.List(); err != nil {
			t.Fatalf("the node would replace the snapshot at any moment: %v", err)
		}
		if last, _ := n.disk.LastIndex(); last != 11 && n.raft.LastIndex() == 11 {
			t.Fatal("an acknowledged entry is gone")
		}
		appended, err := n.handleEntries(ctx, "a/1", &raft.AppendEntriesRequest{
			RPCHeader: head, Term: 2, PrevLogEntry: 10, PrevLogTerm: 2, Entries: []*raft.Log{{Index: 11, Term: 2, Type: raft.LogNoop}},
		})
		if err != nil || !appended.Success {
			t.Fatalf("the entry: %+v, %v", appended, err)
		}
	}
}

func FuzzServe(f *testing.F) {
	head := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	barrier := kv.Command{Kind: kv.Barrier}.Encode()
	f.Add(callHeartbeat, encode(uint64(1)))
	f.Add(callRequest, encode(request{Verb: verbWrite, Command: barrier}))
	f.Add(callRenew, encode(request{Verb: verbRenew, Lease: -1}))
	f.Add(callPush, encode(push{Commands: []pushed{{Index: 1, Data: barrier}}, Roster: &roster{}}))
	f.Add(callVote, encode(raft.RequestVoteRequest{RPCHeader: head, Term: 1}))
	f.Add(callAppend, encode(raft.AppendEntriesRequest{RPCHeader: head, Term: 9, Entries: []*raft.Log{nil}}))
	f.Add(callAppend, encode(raft.AppendEntriesRequest{RPCHeader: head, Term: 9, Entries: []*raft.Log{{Index: 1, Term: 9, Type: raft.LogConfiguration, Data: []byte{0xc1}}}}))
	f.Add(callAppend, encode(raft.AppendEntriesRequest{RPCHeader: head, Term: 9, LeaderCommitIndex: 1, Entries: []*raft.Log{{Index: 1, Term: 9, Type: 77}}}))
	f.Add(callSnapshot, encode(installation{Data: kv.New().Snapshot().Encode()}))
	f.Fuzz(func(t *testing.T, call byte, body []byte) {
		s, err := Open(Options{Dir: t.TempDir(), Cluster: peertest.Cluster, Self: "a"})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, _ = server{s}.Serve(ctx, "b", call, body)
		_, _ = s.node.Load().dispatch(ctx, call, envelope{From: "b/1", Body: body})
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	})
}
