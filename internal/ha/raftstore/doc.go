// Package raftstore is the embedded ha.Store: hashicorp/raft on bolt.
//
// Raft orders the writes, and package kv applies them. Reads and renewals touch
// neither the log nor the disk, so an idle cluster writes nothing.
//
// # Promises
//
//  1. An acknowledged write is never lost, and takes effect exactly once.
//  2. Get, List and Commit are linearizable. A watch may lag, but it shows only
//     committed changes, in order.
//  3. No lease ends early. Unless it is revoked, a lease lasts at least its TTL
//     from the moment at which a successful Grant or Renew was called.
//  4. The first three hold through elections, changes of membership and Shrink.
//
// smd runs a service on one node only because of the third: another node may take
// over once the lease has ended, and by then the holder's guard has stopped it.
//
// # Assumptions
//
//   - Messages may be lost, delayed, repeated or reordered. Nodes may crash, freeze
//     or be cut off at any moment. No node lies.
//   - What fsync has confirmed survives a power cut. A disk may fail, hang or be
//     wiped, but nobody copies a data directory or puts an older one back. Data
//     survives only as long as the directories of a majority of voters do.
//   - Clocks need not agree, but they run at nearly the same rate. Leases are timed
//     on CLOCK_BOOTTIME, and nodes exchange only durations.
//
// Timeouts decide who leads and how soon. No promise rests on them.
//
// # Why no acknowledged write is lost
//
// The leader acknowledges a write after Raft has committed it, so a majority of
// voters has synced it. Raft then guarantees that every later leader has it,
// provided that no voter forgets its log or its vote. Three rules see to that:
//
//   - A node's ID has a random part, and is in the same file as its log and its
//     vote. A wiped node therefore has a new ID. It refuses messages for the old
//     one (admit), and has no vote until a leader adds it.
//   - Log entries and the header have checksums. A node refuses to start from
//     damaged data (load), so it never votes with part of its log missing.
//   - A failed write to the disk is repeated until it succeeds (disk.write), and
//     Raft gets no answer until then.
//
// When a leader dies before it answers, the client sends the write again. Each write
// carries a random number, and the replicated state keeps the results of recent
// ones, so a second copy gets the result of the first. A copy that is too old to be
// checked in this way is refused. If an earlier copy may have been applied, the
// caller is then told that the outcome is unknown.
//
// # Why reads are linearizable
//
// A new leader answers nothing until it has committed and applied a barrier, which
// comes after every entry of earlier terms. For a read it notes its commit index,
// confirms its term, and waits until it has applied that index.
//
// To confirm its term, the leader asks every voter whether it knows a newer one, in
// messages sent after the request arrived (leadership.confirm). A voter stores a
// term before it votes in it, and any two majorities share a voter. So if a majority
// says no, then no newer leader had been elected when the request arrived.
//
// # Why no lease ends early
//
// The log records that a lease was granted and that it has ended. Its deadline is
// only in the leader's memory (kv.LeaseTable).
//
// Within one term, a renewal moves the deadline to a full TTL from now, and is
// acknowledged only after the term is confirmed. When a deadline passes, the leader
// first stops renewing that lease, and then proposes its end. So no renewal is
// acknowledged for a lease whose end is on its way. The proposal names its term, and
// is void if it enters the log in another, when a different leader may have renewed
// the lease. An end that the next leader inherits comes before that leader's
// barrier, and so before its first renewal.
//
// A new leader does not know the old deadlines. It would be safe to give each lease
// a full TTL from now, but then every election would lengthen a failover. So it works
// out how long ago the last renewal can have been (leadership.silence):
//
//   - Each acknowledged grant or renewal was supported by a majority, after the
//     holder had asked for it. Every node notes when it last gave such support. A
//     node that has just started takes its start for that time.
//   - The new leader asks a majority how long ago that was. A node answers only once
//     it has stored the new term, after which it supports no earlier leader.
//   - The two majorities share a node, so no acknowledged request is more recent
//     than the shortest answer.
//
// The leader counts each lease from that moment. It only ever errs toward a longer
// lease: each gets at least half a TTL from now, and a full one if no majority
// answers or if the cluster was long without a leader (kv.ElectionGap).
//
// # Changes of membership
//
// Only the leader changes the membership, one server at a time (situation.next), so
// a majority of the old voters always overlaps a majority of the new. A node joins
// without a vote, and gets one when it has caught up. A voter is demoted or removed
// only if the remaining voters have a reachable majority. Members that are leaving
// hand their votes over by such steps, if the quorum would otherwise end (ha.NextToRest).
//
// Each cluster has a random ID, and a node refuses the messages of any other. Only
// the first node by name forms a cluster, and only once every listed node has
// answered that it lists the same nodes and is in no cluster (whyNotBootstrap). So
// wiped nodes do not form a second cluster while a listed member still has its data.
//
// # Two controllers
//
// With two voters the majority is both, so the loss of either ends the quorum. It
// also means that each has every committed entry. Shrink relies on this: the survivor
// applies its whole log, and becomes the only voter of a cluster with a new ID. Entries
// that were never acknowledged may take effect, which ha.Store allows. Leases are kept,
// and timed as by any new leader. The peer still needs the survivor's vote under the
// old ID, and never gets it. When it sees that the survivor's cluster descends from
// its own, it sets its data aside and joins as a new member (node.rejoin).
//
// The argument fails once the leader takes the other node's vote, because it then
// commits alone, and the other may have missed that change. So the leader first makes
// the other store a warning (leadership.warnOfLastVote). A warned node refuses to
// shrink until its log shows what came of the change.
//
// It also fails if the peer can form a majority with a third member. So Shrink refuses
// while this node's log has one, even without a vote, or while its removal is in doubt.
//
// # When an assumption fails
//
// A voter that is back from an older copy of its disk has forgotten entries, and can help
// to elect a leader that lacks them. The promises then fail, but the damage is bounded:
//
//   - A node that has just started votes for no candidate that lacks what a peer within
//     reach has committed (caution). If it is the only voter and lacks that itself, it
//     answers no request, and starts over as a new member (mayLeadAlone).
//   - The leader compares a digest of each follower's state with its own (compareReplicas),
//     and a follower refuses entries that contradict committed ones. Either way the follower
//     takes the leader's state and log, and sets its own aside (node.heal).
//   - A node whose directory is deleted or replaced while it runs fails every write (dbFileWatch).
//
// # What the caller must do
//
//   - Count a lease from before the call to Grant or Renew, not from the answer, and
//     take off a margin for clock drift and for stopping the work. ha.LeaseHolder does so.
//   - After an error that is not one of the four in package ha, assume that the write
//     may have been made, or may still be.
//   - Do not take a watch or Status for the present state. Make each write
//     conditional on the revisions that it was decided from.
//   - Call Shrink only when the peer is known to be powered off and not to have shrunk.
//     The store cannot check this, and two nodes that both shrink are two clusters.
//   - A node that lists only itself in Options.Members forms a cluster of its own. Before
//     acting on any cluster, compare Status.ClusterID with the peers', as package engine does.
//   - Treat Recover and Restore as outside the promises. They start a new cluster from
//     one copy, which may lack acknowledged writes, while old members may still hold
//     leases. Package rescue raises the epochs and delays takeovers for that reason.
package raftstore
