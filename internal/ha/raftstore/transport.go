package raftstore

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
)

// maxBatchBytes bounds the commands in one message, past the first.
const maxBatchBytes = 2 << 20

var (
	errSilent    = errors.New("this leader is silent because its disk is stuck")
	errUnheard   = errors.New("the follower has not answered for a while")
	errNewerTerm = errors.New("there is a newer term")
	errOtherTerm = errors.New("this node is in another term")
)

// transport sends Raft's messages.
type transport struct {
	node    *node
	started chan struct{} // closed once node.raft is set
	inbox   chan raft.RPC
	// fastPath takes a heartbeat past Raft's main loop, which may be waiting for the disk.
	fastPath atomic.Pointer[func(raft.RPC)]
}

var (
	_ raft.Transport   = (*transport)(nil)
	_ raft.WithPreVote = (*transport)(nil) // without it, the library turns pre-vote off and says nothing
)

func (t *transport) Consumer() <-chan raft.RPC { return t.inbox }

func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.node.id) }

func (t *transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

func (t *transport) DecodePeer(address []byte) raft.ServerAddress { return raft.ServerAddress(address) }

func (t *transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.fastPath.Store(&handler) }

// AppendEntriesPipeline is refused: a pipeline to a stalled follower can stay stuck after the stall.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	<-t.started
	if req.Entries == nil && req.PrevLogEntry == 0 && req.LeaderCommitIndex == 0 {
		return t.heartbeat(id, req.Term, resp)
	}
	size := 0
	for i, entry := range req.Entries {
		size += len(entry.Data)
		if i > 0 && size > maxBatchBytes {
			req.Entries = req.Entries[:i]
			break
		}
	}
	// The library's follower would commit entries past this request, which may be a dead leader's.
	last := req.PrevLogEntry + uint64(len(req.Entries))
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, last)
	body := encode(req)
	return t.sendUntilAnswered(id, req.Term, callAppend, body, func(reply []byte) (err error) {
		*resp, err = decode[raft.AppendEntriesResponse](reply)
		if err == nil && resp.Success {
			t.node.contacts.heard(id, func(c *contact) { c.stored = last })
		}
		return err
	})
}

func (t *transport) heartbeat(id raft.ServerID, term uint64, resp *raft.AppendEntriesResponse) error {
	n := t.node
	if n.silent.Load() || !n.leads(term) {
		return errSilent
	}
	// The library asks for ten heartbeats in an election timeout. Fewer will do, and a confirmation counts as one.
	due := max(n.election/5, min(n.election/2, n.election-beatRoom))
	if c := n.contacts.get(id); n.isFar(id) {
		// Its answer would come after its own timeout for the next heartbeat, so they overlap.
		if time.Since(c.asked) > due {
			n.contacts.asking(id)
			go func() { _ = n.timedBeat(id, term) }()
		}
		if time.Since(c.heard) > n.store.peerTimeout() {
			return errUnheard
		}
	} else if time.Since(c.beat) > due {
		if err := n.timedBeat(id, term); err != nil {
			return err
		}
	}
	answer := n.contacts.get(id).report
	if lead := n.leadership.Load(); lead != nil && (answer.Applied < n.store.machine.position().Index || answer.Roster != n.roster.Load().Stamp) {
		lead.pushTo(id)
	}
	resp.Success = true
	return nil
}

// beatRoom is the part of a long election timeout that must be left when a heartbeat becomes due.
// It covers the wait for the library's next call, even if that is late.
const beatRoom = 120 * time.Millisecond

func (n *node) isFar(id raft.ServerID) bool {
	m := n.store.meshes.Load()
	return m != nil && m.network.RoundTrip(nameOf(id)) > n.election/4
}

func (n *node) timedBeat(id raft.ServerID, term uint64) error {
	ctx, cancel := context.WithTimeout(n.ctx, n.store.peerTimeout())
	defer cancel()
	return n.beat(ctx, id, term)
}

// beat fails if the follower knows a newer term.
func (n *node) beat(ctx context.Context, id raft.ServerID, term uint64) error {
	sent := time.Now()
	answer, err := ask[report](ctx, n, id, callHeartbeat, term)
	if err == nil {
		n.contacts.heard(id, func(c *contact) {
			if sent.After(c.beat) {
				c.beat = sent
				c.report = answer
			}
		})
	}
	return err
}

func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, req *raft.InstallSnapshotRequest,
	resp *raft.InstallSnapshotResponse, source io.Reader,
) error {
	<-t.started
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	return t.sendUntilAnswered(id, req.Term, callSnapshot, encode(installation{*req, data}), func(reply []byte) (err error) {
		*resp, err = decode[raft.InstallSnapshotResponse](reply)
		if err == nil && resp.Success {
			t.node.contacts.heard(id, func(c *contact) { c.stored = req.LastLogIndex })
		}
		return err
	})
}

// sendUntilAnswered repeats a call while this node leads the term and the follower is a member.
// If Raft saw the failures, it would back off for up to ten seconds after the follower is back.
func (t *transport) sendUntilAnswered(id raft.ServerID, term uint64, call byte, body []byte, take func([]byte) error) error {
	n := t.node
	view := n.noteLeader(n.id, term, time.Time{})
	message := n.inEnvelope(id, body)
	for wait := 2 * time.Millisecond; view.term == term && n.leads(term); wait = min(2*wait, 100*time.Millisecond) {
		if !n.silent.Load() {
			if answer, err := n.store.send(view.ctx, nameOf(id), call, message); err == nil {
				return take(answer.Body)
			}
		}
		if !hasServer(n.servers(), id) || !clock.Sleep(view.ctx, wait) {
			break
		}
	}
	return raft.ErrNotLeader
}

func (t *transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return askForVote(t, id, callVote, req, resp)
}

func (t *transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return askForVote(t, id, callPreVote, req, resp)
}

func askForVote[Request, Reply any](t *transport, id raft.ServerID, call byte, req *Request, resp *Reply) (err error) {
	<-t.started
	if call == callPreVote && t.node.punctual() && !t.node.awaitTurn() {
		return errNewerTerm
	}
	if t.node.store.machine.halted() {
		return kv.ErrTooNew // it could not serve as leader
	}
	if clock.Now() < clock.Instant(t.node.awaitsWinner.Load()) {
		return errNewerTerm
	}
	if err := t.node.mayBack(position{t.node.raft.LastIndex(), t.node.disk.lastTerm.Load()}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.node.ctx, 2*t.node.raft.ReloadableConfig().ElectionTimeout)
	defer cancel()
	*resp, err = ask[Reply](ctx, t.node, id, call, req)
	if err == nil {
		t.node.contacts.heard(id, func(*contact) {}) // so that a new leader waits for a far voter's first heartbeat
	}
	return err
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) (err error) {
	ctx, cancel := context.WithTimeout(t.node.ctx, t.node.store.electionTimeout()+t.node.store.roundTrip())
	defer cancel()
	*resp, err = ask[raft.TimeoutNowResponse](ctx, t.node, id, callTimeoutNow, req)
	return err
}
