package raftstore

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/raft"

	"smd/internal/ha/peer"
)

// The calls between nodes. Each is safe to repeat. Those that can be large
// have connections of their own, so that they hold up no heartbeat or renewal.
const (
	callHello byte = iota + 1
	callHeartbeat
	callConfirm
	callRenew
	callVote
	callPreVote
	callTimeoutNow
	callProbe
	callWarn
	callSinceSupport
	callDigest
	callDiverged
)

const (
	callAppend byte = iota + firstBulkCall
	callSnapshot
	callPush
	callRequest
	callReplica

	firstBulkCall = 64
)

// envelope addresses a call to one data directory of one cluster.
type envelope struct {
	_          struct{} `cbor:",toarray"`
	ClusterID  string
	Generation uint64
	From, To   raft.ServerID
	// Term is the sender's.
	Term uint64
	Body cbor.RawMessage
}

type none struct{}

// hello is what a node tells any peer about itself.
type hello struct {
	Identity identity
	// Listed names the members that the node would form a cluster with.
	Listed  []string
	Servers []raft.Server
	Links   []peer.Link
	Leader  string
	// Unfit says that it should not lead.
	Unfit bool
	// Version is the newest command that it can apply.
	Version int
	// Committed is the last entry that it knows to be committed.
	Committed position
}

// report is a follower's answer to a heartbeat or a push.
type report struct {
	_       struct{} `cbor:",toarray"`
	Applied uint64
	Roster  position
	BadDisk bool
}

// push carries the committed commands after an index, and the roster if it has changed.
type push struct {
	After    uint64
	Commands []pushed
	Roster   *roster
}

type pushed struct {
	_           struct{} `cbor:",toarray"`
	Index, Term uint64
	Data        []byte
}

// roster is the membership as the leader sees it. Stamp changes when it does.
type roster struct {
	Stamp   position
	Members []memberHealth
}

type memberHealth struct {
	ID        raft.ServerID
	Reachable bool
	Lag       uint64
}

type installation struct {
	Request raft.InstallSnapshotRequest
	Data    []byte
}

var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode() // constant and valid

func encode[T any](v T) []byte {
	data, _ := cbor.Marshal(v) // the package's own types hold only what CBOR can encode
	return data
}

func decode[T any](data []byte) (v T, err error) {
	err = decoder.Unmarshal(data, &v)
	return v, err
}

type meshes struct {
	network       *peer.Network
	control, bulk *peer.Mesh
}

func (m *meshes) close() {
	m.control.Close()
	m.bulk.Close()
}

var errNoNetwork = fmt.Errorf("%w: this node runs without certificates", peer.ErrNotSent)

func (s *Store) send(ctx context.Context, to string, call byte, data []byte) (peer.Answer, error) {
	m := s.meshes.Load()
	if m == nil {
		return peer.Answer{}, errNoNetwork
	}
	mesh := m.control
	if call >= firstBulkCall {
		mesh = m.bulk
	}
	return mesh.Call(ctx, to, call, data, s.electionTimeout()/8)
}

func (n *node) inEnvelope(to raft.ServerID, body []byte) []byte {
	h := n.disk.header.Load()
	return encode(envelope{
		ClusterID: h.Identity.ClusterID, Generation: h.Identity.Generation, From: n.id, To: to, Term: h.Term, Body: body,
	})
}

// ask makes a call of a member.
func ask[Reply, Request any](ctx context.Context, n *node, to raft.ServerID, call byte, request Request) (reply Reply, err error) {
	if n.ctx.Err() != nil {
		return reply, errClosed
	}
	answer, err := n.store.send(ctx, nameOf(to), call, n.inEnvelope(to, encode(request)))
	if err != nil {
		return reply, err
	}
	return decode[Reply](answer.Body)
}

// greet asks a node of any cluster, or of none, who it is.
func (s *Store) greet(ctx context.Context, name string) (hello, error) {
	ctx, cancel := context.WithTimeout(ctx, s.peerTimeout())
	defer cancel()
	answer, err := s.send(ctx, name, callHello, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return hello{}, errors.New("no answer")
	}
	if err != nil {
		return hello{}, err
	}
	h, err := decode[hello](answer.Body)
	if err == nil && nameOf(h.Identity.ID) != name {
		return hello{}, fmt.Errorf("it has the data of node %q", nameOf(h.Identity.ID))
	}
	return h, err
}
