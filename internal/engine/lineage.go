package engine

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
)

// recheckLane reads etcd's revision, to tell a view that lags from an etcd that went back.
const recheckLane = "recheck"

// lineage is the node's knowledge of which cluster it is in.
type lineage struct {
	// raftID is the Raft store's ID of the cluster.
	raftID string
	// place is the node's etcd. It is empty until the store has answered question, which was put when the view was at askedAt.
	place    ha.Place
	question uint64
	askedAt  ha.Revision
	doubts   doubts
	// behind says that etcd has been seen to lack a change that a node remembers.
	behind bool
	// doubted says that a peer remembers a change that the view lacks. rechecked holds such words from before the last read of etcd.
	doubted   bool
	rechecked map[string]swact.Seen

	// own has no ID while the node is in no cluster, or cannot tell.
	own state.Lineage
	// pending says that own is not settled yet, and wrongStore why the store is not the cluster's.
	pending    bool
	wrongStore string
	// awaited names a controller that has not reported since the store went back.
	awaited string
}

// SetRaftID brings the Raft store's ID of the cluster, with each change of the store's status.
func (e *Engine) SetRaftID(id string) {
	e.queue(func() {
		e.lineage.raftID = id
		e.stale = true
	})
}

// Located brings the answer to Output.Locate, and each change of it.
func (e *Engine) Located(question uint64, place ha.Place) {
	e.queue(func() {
		if question != e.lineage.question {
			return
		}
		e.lineage.place = place
		e.stale = true
		// A copy renews the lease, while the original lets that run out.
		if isCopy(place, e.memory.Lineage) {
			e.lapse("etcd is another one now, or has lost half of its members or more, and the original may go on", true)
		}
	})
}

// isCopy reports whether an etcd is not the one that a lineage belongs in, which may therefore go on elsewhere.
func isCopy(place ha.Place, l state.Lineage) bool {
	return (l.Place != "" && l.Place != place.Name) || l.SplitFrom(place.Seen)
}

func (e *Engine) locate(rev ha.Revision) {
	e.lineage.place = ha.Place{}
	e.lineage.askedAt = rev
	e.lineage.question++
	e.out.Locate = e.lineage.question
}

// noticeReset runs before an update is applied. After a reset the store may be another, or an older one.
func (e *Engine) noticeReset(u ha.Update) {
	if !u.Reset {
		return
	}
	if e.onEtcd() {
		e.locate(u.Rev)
	}
	if u.Rev < e.view.Rev {
		// A lane would wait for a revision that this store has yet to reach.
		for _, l := range e.calls.lanes {
			l.rev = min(l.rev, u.Rev)
		}
		e.configs.seen = vouchingInputs{}
		e.time.askedAt = 0
	}
}

func (e *Engine) onEtcd() bool { return e.configs.whole.Etcd != nil }

// founded reports whether the store holds a cluster. One that has lost only its config still counts.
func (e *Engine) founded() bool {
	id := e.view.Lineages.Value(state.Current).ID
	return e.view.Configs.Rev(state.Current) != 0 || (id != "" && (id == e.lineage.raftID || id == e.memory.Lineage.ID))
}

// newLineage is that of a cluster that has had none.
func (e *Engine) newLineage() state.Lineage {
	l := state.Lineage{ID: e.lineage.raftID, Alone: len(e.configs.whole.Nodes) == 1 && e.configs.version <= 1}
	if e.onEtcd() {
		l.ID = e.newClusterID()
		l = e.lineage.placed(l)
	}
	return l
}

func (e *Engine) newClusterID() string {
	return fmt.Sprint(e.Peers.Random, e.view.Lineages.Rev(state.Current))
}

// found adds the lineage to the change that stores a cluster's first config.
func (e *Engine) found(c *state.Change) {
	if !e.founded() {
		l := e.newLineage()
		l.Founded = max(1, e.wall.Unix())
		e.view.Lineages.Swap(c, state.Current, l)
	}
}

// followLineage works out which cluster the node is in, and keeps the stored record true.
func (e *Engine) followLineage() {
	e.followDoubts()
	l := &e.lineage
	stored := e.view.Lineages.Value(state.Current)
	l.wrongStore = ""
	l.awaited = ""
	l.doubted = false
	if len(l.place.Voters) > 0 && !slices.Equal(l.place.Voters, stored.Voters) && e.view.Lineages.Rev(state.Current) > l.askedAt {
		e.locate(e.view.Rev) // the node that wrote the record may have looked later
	}
	// A store that shrinks takes writes under its new ID before the engine hears of that.
	l.pending = !e.calls.fresh || (e.onEtcd() && l.place.Name == "") || (!e.onEtcd() && l.raftID == "") || e.pair.shrinking
	var want state.Lineage
	if e.onEtcd() {
		want = e.lineageOnEtcd(stored)
	} else {
		want = e.lineageOnRaft(stored)
	}
	if want.ID == "" || l.pending || e.view.Lineages.Unreadable(state.Current) {
		return
	}
	want.Alone = want.Alone && len(e.configs.whole.Nodes) == 1
	if stored.Unsettled && want.ID == stored.ID {
		l.awaited = e.awaitedController(stored)
		want.Unsettled = l.awaited != ""
	}
	want.Awaited = nil
	if want.Unsettled {
		// Each node adds the controllers that it knows of, since the others may have an older config.
		want.Awaited = e.controllerIdentities(stored.Awaited)
	}
	// The stored ID shows that a node has gone on alone, even if the daemon that ordered it has ended since.
	missed := e.configs.whole.Pair() && want.DescendsFrom(stored.ID) && !e.pair.missedNothing
	// On etcd the ID counts only once it is stored, since another node may store its own first.
	l.pending = missed || e.onEtcd() && (want.ID != stored.ID || want.Unsettled && !maps.Equal(want.Awaited, stored.Awaited))
	if !reflect.DeepEqual(want, stored) {
		c := &state.Change{}
		e.view.Lineages.Swap(c, state.Current, want)
		if want.Unsettled && want.ID != stored.ID {
			c.Log(state.EventRecovered, "cluster", e.Node+" found a copy or an older state of the cluster in etcd, so changes may be lost")
		}
		// A node that has been off cannot tell a whole copy from an old one.
		if want.Unsettled || stored.Unsettled {
			e.distrustCopies("etcd holds a state of the cluster that may have missed a promotion", c)
		}
		if missed {
			e.distrustCopies(e.pairFacts().Peer().Name+" may have gone on alone while "+e.Node+" was off", c)
		}
		e.propose(lineageLane, c)
	}
}

// lineageOnRaft takes the ID from the store, which makes a new one whenever it starts over from one copy.
func (e *Engine) lineageOnRaft(stored state.Lineage) state.Lineage {
	l := &e.lineage
	switch {
	case !e.founded() || l.raftID == "":
		l.own = state.Lineage{}
	case stored.ID == "":
		l.own = e.newLineage()
	case stored.ID == l.raftID || stored.DescendsFrom(l.raftID): // the view can be ahead of the store's status
		l.own = stored
	default:
		l.own = stored.Successor(l.raftID)
	}
	return l.own
}

// lineageOnEtcd compares what etcd holds with what the node remembers, and returns what etcd should hold.
func (e *Engine) lineageOnEtcd(stored state.Lineage) state.Lineage {
	l := &e.lineage
	known := e.memory.Lineage
	l.own = stored
	// The first view is the node's own cache, which may be older than its memory. Any later one is
	// judged at once, because the node's next write could hide the gap in an etcd that others use too.
	if stored.ID == known.ID && (l.question > 1 || !l.pending) {
		l.behind = l.behind || e.lacksRemembered()
	}
	if !l.pending {
		e.compareWithPeers()
	}
	wentBack := known.ID != "" && (stored.ID == "" || known.DescendsFrom(stored.ID) || (stored.ID == known.ID && l.behind))
	switch {
	case !e.founded():
		l.own = state.Lineage{}
		if known.ID != "" && !l.pending {
			l.wrongStore = fmt.Sprintf("%s belongs to the cluster with ID %s, but its etcd holds no cluster", e.Node, known.ID)
		}
		return l.own
	case l.pending:
		return stored
	case wentBack:
		return l.placed(known.Copy(e.newClusterID(), e.wall))
	case stored.ID == "":
		return e.newLineage()
	case stored.BranchesFrom(known):
		return l.placed(stored.Merge(known).Copy(e.newClusterID(), e.wall))
	case e.inForeignEtcd():
		l.wrongStore = fmt.Sprintf("%s belongs to the cluster with ID %s, but its etcd holds the one with ID %s", e.Node, known.ID, stored.ID)
		return state.Lineage{}
	case isCopy(l.place, stored):
		return l.placed(stored.Copy(e.newClusterID(), e.wall))
	case stored.ID != known.ID && e.distrustForgottenCopies():
		l.pending = true
		return stored
	}
	l.behind = false
	e.rememberEtcd(stored)
	return l.placed(stored)
}

// inForeignEtcd reports whether etcd holds a cluster that has never been one with the node's.
func (e *Engine) inForeignEtcd() bool {
	known, stored := e.memory.Lineage, e.view.Lineages.Value(state.Current)
	return known.ID != "" && stored.ID != "" && stored.ID != known.ID &&
		!stored.DescendsFrom(known.ID) && !known.DescendsFrom(stored.ID) && !stored.BranchesFrom(known)
}

// rememberEtcd keeps what the node would have to tell an etcd that went back. Its config
// is no place for that: another node may have replaced it there by the time this one is back.
func (e *Engine) rememberEtcd(stored state.Lineage) {
	m, cfg := &e.memory, e.configs.whole
	m.Lineage = stored
	m.Writes = map[string]ha.Revision{}
	for node := range e.view.Clocks.All() {
		m.Writes[node] = e.view.Clocks.Rev(node)
	}
	var names []string
	for _, s := range cfg.Promotables() {
		names = append(names, s.Name)
	}
	for name := range e.view.Replicas.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	m.Promotables = slices.Compact(names)
	if !stored.Unsettled {
		controllers := map[string]state.Identity{}
		for _, node := range cfg.Controllers() {
			controllers[node] = cmp.Or(e.view.LastIdentity(node), m.Controllers[node])
		}
		m.Controllers = controllers
	}
}

func (l *lineage) placed(record state.Lineage) state.Lineage {
	record.Place = l.place.Name
	if len(l.place.Voters) > 0 {
		record.Voters = l.place.Voters
	}
	return record
}

// lastChange returns the revision of the last change by any node. Each change rewrites its node's clock.
func (e *Engine) lastChange() (newest ha.Revision) {
	for node := range e.view.Clocks.All() {
		newest = max(newest, e.view.Clocks.Rev(node))
	}
	return newest
}

// lacksSeen reports whether the view lacks a change that a node has seen in this cluster.
func (e *Engine) lacksSeen(node string, seen swact.Seen) bool {
	return seen.ClusterID == e.view.Lineages.Value(state.Current).ID && (e.lastChange() < seen.Newest || e.lacksWrite(node, seen.Own))
}

// lacksWrite reports whether the view lacks a node's change of some revision.
func (e *Engine) lacksWrite(node string, rev ha.Revision) bool {
	if stored := e.view.Clocks.Rev(node); stored != 0 {
		return stored < rev
	}
	// A clock is deleted only while its node is out of the config, so not if the config has had the node ever since.
	_, member := e.configs.whole.Node(node)
	return member && e.configs.broken == "" && e.view.Configs.Rev(state.Current) < rev
}

// lacksRemembered reports whether the view lacks a change that this node has seen. A node that writes to a restored etcd hides only its own lost changes.
func (e *Engine) lacksRemembered() bool {
	for node, rev := range e.memory.Writes {
		if e.lacksSeen(node, swact.Seen{ClusterID: e.memory.Lineage.ID, Newest: rev, Own: rev}) {
			return true
		}
	}
	return false
}

// compareWithPeers lets a node that has been off learn from the other controllers that etcd went back.
// The view may merely lag, so a peer's word counts only if it still holds after a read of etcd.
func (e *Engine) compareWithPeers() {
	l, ahead := &e.lineage, map[string]swact.Seen{}
	for _, node := range e.configs.whole.Controllers() {
		if seen := e.rivals.heard[node].Seen; e.lacksSeen(node, seen) {
			ahead[node] = seen
			l.behind = l.behind || (e.laneFree(recheckLane) && e.lacksSeen(node, l.rechecked[node]))
		}
	}
	l.doubted = len(ahead) > 0
	if l.doubted && !l.behind {
		e.callIn(recheckLane, ha.Call{Verb: ha.Read}, func(ha.Answer) { l.rechecked = ahead })
	}
}

// controllerIdentities lists the controllers by the view, and those that are awaited already.
// The node's memory stands in for a view that has gone back to before one of them joined, or was first awaited.
func (e *Engine) controllerIdentities(awaited map[string]state.Identity) map[string]state.Identity {
	all := map[string]state.Identity{}
	for _, node := range slices.AppendSeq(e.configs.whole.Controllers(), maps.Keys(e.memory.Controllers)) {
		all[node] = e.view.LastIdentity(node)
	}
	maps.Copy(all, e.memory.Lineage.Awaited)
	maps.Copy(all, awaited)
	for node, identity := range all {
		all[node] = agreed(identity, e.memory.Lineage.Awaited[node], e.memory.Controllers[node])
	}
	return all
}

// agreed returns the machine that all accounts of a name show. If they differ, the report of one would not speak for the other.
func agreed(accounts ...state.Identity) state.Identity {
	first := cmp.Or(accounts...)
	if slices.ContainsFunc(accounts, func(other state.Identity) bool { return !first.Continues(other) }) {
		return state.UnknownIdentity
	}
	return first
}

// wouldHideOriginal reports whether the node's session would replace the last trace of an earlier
// node of its name, before the lineage says that that one is awaited.
func (e *Engine) wouldHideOriginal() bool {
	return e.onEtcd() && e.lineage.pending && !e.Continues(e.view.LastIdentity(e.Node))
}

// unreportedControllers lists those that have said nothing since the cluster's lineage last changed.
// A spare's word does not count for its original.
func (e *Engine) unreportedControllers(stored state.Lineage) []string {
	since, all := e.view.Lineages.Rev(state.Current), e.controllerIdentities(stored.Awaited)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(node string) bool {
		return e.view.Reports.Rev(node) > since && e.view.Reports.Value(node).Identity.Continues(all[node])
	})
}

// awaitedController names a controller that may still run what the store has forgotten.
func (e *Engine) awaitedController(stored state.Lineage) string {
	for _, node := range e.unreportedControllers(stored) {
		if !e.offSince(node, e.view.Lineages.Rev(state.Current)) {
			return node
		}
	}
	return ""
}

// describeAwaited names the awaited controller, unless it is this very node, which is about to report.
func (e *Engine) describeAwaited() string {
	switch node := e.lineage.awaited; {
	case node != e.Node:
		return node
	case e.Continues(e.view.Lineages.Value(state.Current).Awaited[node]):
		return ""
	}
	return "the earlier " + e.Node
}

// offSince reports whether a fence or an operator has said, after a revision, that a node is off.
func (e *Engine) offSince(node string, rev ha.Revision) bool {
	return e.view.Fences.Value(node).Phase == state.Done && e.view.Fences.Rev(node) > rev
}
