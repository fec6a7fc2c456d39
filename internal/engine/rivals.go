package engine

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

const (
	// AskInterval is how often the shell introduces the node to each peer, if nothing changes.
	AskInterval = time.Second
	// callerPatience is how long a node that lists only itself waits to be called by nodes that list it.
	callerPatience = 2 * AskInterval
	// arpInterval is how long the kernel waits before it looks again for a host that did not answer.
	arpInterval = time.Second
	// silentAfter is when a peer has stopped answering.
	silentAfter = 4 * AskInterval
)

// PeerOptions is what the engine needs in order to tell its cluster from another of the same name.
type PeerOptions struct {
	// Random begins each cluster ID that this daemon makes.
	Random  string
	Memory  Memory
	DataDir string
	// Callable says that the node's port for peers is open.
	Callable bool
}

// Heard is a peer's last introduction.
type Heard struct {
	swact.Introduction
	// Rev is the revision of this node's view at that time.
	Rev ha.Revision
	// fence is the revision that the peer's fence record had then.
	fence ha.Revision
	// at is when it was heard, and since when the peer has had this ID.
	at, since clock.Instant
}

// rivals is what the node knows of other clusters of its name, and what it does about them.
type rivals struct {
	heard map[string]Heard
	// A round of asking is for one ID of this node's cluster. asked holds the ID that each peer was last asked under.
	roundFor   string
	roundBegan clock.Instant
	roundOver  bool
	asked      map[string]string
	// roundFresh says that the round began after the node had reached the store.
	roundFresh bool
	// reachableAt is when the kernel will have looked for each peer again, if the node was late to reach the store.
	reachableAt clock.Instant
	inService   bool

	// noClaim says why the node may not found or claim. unfit is the same, if the cause will not pass by itself.
	noClaim, unfit string
	giveWay        string
	alarms         []state.Alarm
	// otherServices says why a rival may have given the node's all-active services to a domain, and mayRunThem that it is active.
	otherServices string
	mayRunThem    bool

	// These are as the shell last got them.
	introduced *swact.Introduction
	saved      Memory
}

func (e *Engine) initRivals() {
	e.memory = e.Peers.Memory
	e.rivals = rivals{heard: map[string]Heard{}, asked: map[string]string{}, saved: e.Peers.Memory}
	for node, h := range e.Peers.Memory.Rivals {
		h.at = e.now
		// What runs here stops only for a rival that says now that it is active.
		h.Active = false
		e.rivals.heard[node] = h
	}
}

// PeerIntroduced brings what a peer has said, as a caller or in an answer.
func (e *Engine) PeerIntroduced(node string, said swact.Introduction) {
	e.queue(func() {
		e.hearOfOwnEnd(node, said)
		said.Ended = nil
		last, known := e.rivals.heard[node]
		h := Heard{Introduction: said, Rev: e.view.Rev, fence: e.view.Fences.Rev(node), at: e.now, since: e.now}
		if known && last.Lineage.ID == said.Lineage.ID {
			h.since = last.since
		}
		e.rivals.heard[node] = h
		e.stale = e.stale || !known || !reflect.DeepEqual(last.Introduction, said) || last.fence != h.fence
	})
}

// recordReturns stores that a node is on again. It starts all that needs no quorum, and may be unable to say so itself.
func (e *Engine) recordReturns() {
	for _, node := range slices.Sorted(maps.Keys(e.rivals.heard)) {
		h := e.rivals.heard[node]
		if of, news := e.view.Returned(node, h.Identity); news && e.calls.fresh && h.fence == e.view.Fences.Rev(node) {
			c := &state.Change{}
			e.view.Fences.RequireUnchanged(c, node)
			e.view.Returns.Swap(c, node, state.Return{HeardBy: e.Node, Of: of})
			e.propose("return/"+node, c)
		}
	}
}

// PeerAsked says that a peer has answered an introduction under a cluster ID, or cannot be reached.
func (e *Engine) PeerAsked(node, id string) {
	e.queue(func() {
		e.rivals.asked[node] = id
		e.stale = e.stale || !e.rivals.roundOver
	})
}

// decideRivals settles whether the node may found a cluster, claim a domain, and keep one.
func (e *Engine) decideRivals() {
	r, l := &e.rivals, &e.lineage
	was := l.own.ID
	e.followLineage()
	if was != l.own.ID {
		r.forgetWordsUnder(was)
	}
	before := r.alarms
	r.alarms = nil
	r.unfit = ""
	r.giveWay = ""
	r.otherServices = ""
	r.mayRunThem = false
	e.forgetSilentRivals()
	e.noteService()
	own := e.introduction()
	e.memory.Rivals = nil
	for _, node := range slices.Sorted(maps.Keys(r.heard)) {
		e.respondTo(node, own)
	}
	if who := e.describeAwaited(); who != "" {
		r.unfit = fmt.Sprintf("etcd holds a copy or an older state of the cluster, and %s may still be active", who)
		r.alarms = append(r.alarms, state.AlarmStoreWentBack.Raise(l.awaited, r.unfit))
	}
	if l.wrongStore != "" {
		r.unfit = l.wrongStore
		a := e.secondCluster(e.Node, e.Node, l.wrongStore+"; correct etcd's endpoints and restart smd, or use 'smd restore', "+
			"or move the data directory away to start over with this etcd")
		a.Next = "smd validate /etc/smd/smd.yaml   # on " + e.Node + ", and compare its etcd with that of the other nodes"
		r.alarms = append(r.alarms, a)
	}
	r.noClaim = r.unfit
	if over := e.roundOver(); r.noClaim == "" && (!over || l.pending || l.doubted || l.awaited != "") {
		r.noClaim = "it is making sure that no other cluster has this name"
	}
	for _, a := range r.alarms {
		if !slices.ContainsFunc(before, func(b state.Alarm) bool { return b.Reason == a.Reason }) {
			e.logf(slog.LevelError, a.Subject, "%s", a.Reason)
		}
	}
}

// mayNotClaim says why the node may claim nothing now.
func (e *Engine) mayNotClaim() string {
	if e.rivals.noClaim == "" && !e.founded() {
		return "the cluster has no config yet"
	}
	return e.rivals.noClaim
}

// roundOver reports whether each peer has had its chance to object to the node's present cluster ID.
func (e *Engine) roundOver() bool {
	r, own, cfg := &e.rivals, e.lineage.own, e.configs.whole
	// The survivor of a pair gets a new ID when its peer is known to be off, so there is nobody to ask.
	survived := r.roundOver && !e.onEtcd() && own.DescendsFrom(r.roundFor)
	// Until the node reaches the store, a peer's silence may only mean that its own network is not up yet.
	linked := e.calls.fresh && !r.roundFresh
	if linked {
		maps.DeleteFunc(r.asked, func(node, _ string) bool { return r.heard[node].at == 0 })
		if r.roundBegan != 0 && e.now >= r.roundBegan.Add(arpInterval) {
			r.reachableAt = e.now.Add(arpInterval)
		}
	}
	if r.roundBegan == 0 || linked || (own.ID != r.roundFor && !survived) {
		r.roundBegan = e.now
		r.roundOver = false
	}
	r.roundFor, r.roundFresh = own.ID, e.calls.fresh
	if r.roundOver {
		return true
	}
	if e.Peers.Callable && e.neverHadPeers() && e.waitsUntil(e.calls.startedAt.Add(callerPatience)) {
		return false
	}
	unasked := slices.ContainsFunc(cfg.NodeNames(), func(node string) bool {
		id, asked := r.asked[node]
		return node != e.Node && (!asked || id != own.ID)
	})
	// A long election timeout stands for a slow link.
	patience := min(max(AskInterval, 2*cfg.Timing.Election), 3*AskInterval)
	r.roundOver = !unasked || !e.waitsUntil(max(r.roundBegan, r.reachableAt).Add(patience))
	return r.roundOver
}

// neverHadPeers reports whether this may be a wiped node that has started from the file of its cluster's first days.
func (e *Engine) neverHadPeers() bool {
	return len(e.configs.whole.Nodes) == 1 && (e.lineage.own.ID == "" || e.lineage.own.Alone)
}

// forgetWordsUnder drops what peers said while they shared the node's last ID. Otherwise
// the peer that the survivor of a pair has just fenced would count as a rival.
func (r *rivals) forgetWordsUnder(id string) {
	for node, h := range r.heard {
		if h.Lineage.ID == id {
			r.heard[node] = Heard{}
		}
	}
}

// forgetSilentRivals drops a silent rival once it is known to be off, or is not in the config.
// Silence alone is not enough, since the rival may run on behind a partition.
func (e *Engine) forgetSilentRivals() {
	for node, h := range e.rivals.heard {
		_, listed := e.configs.whole.Node(node)
		rival := h.Lineage.ID != "" && h.Lineage.ID != e.lineage.own.ID
		if rival && (e.offSince(node, h.Rev) || (!listed && !e.neverHadPeers())) && !e.waitsUntil(h.at.Add(silentAfter)) {
			delete(e.rivals.heard, node)
		}
	}
}

// noteService goes by what nodes say of themselves. The store would not do, since after a restart it shows its old leases as alive.
func (e *Engine) noteService() {
	r := &e.rivals
	r.inService = r.inService || e.introduction().Active
	for _, h := range r.heard {
		r.inService = r.inService || (h.Active && h.Lineage.ID == e.lineage.own.ID && e.now < h.at.Add(silentAfter))
	}
}

func (e *Engine) introduction() swact.Introduction {
	own := swact.Introduction{Lineage: e.lineage.own, Session: e.sessionID(), Quorum: e.store.Quorum, Ended: e.session.othersEnded, Config: e.configs.outline}
	own.ReadOnly = e.store.ReadOnly != ""
	for name, d := range e.domains {
		sum := e.services.Summary(name)
		own.Active = own.Active || (d.armed != 0 && d.role.Run)
		own.Running = own.Running || d.armed != 0 || sum.Present != "" || sum.Stuck != ""
	}
	if own.Session == 0 || !own.Quorum {
		own.Seen = e.memory.seen(e.Node)
	}
	if e.nameTaken() {
		own.Awaits = e.view.Sessions.Value(e.Node).ID
	}
	own.Identity = e.Identity
	own.InService = own.Active || (e.rivals.inService && own.Session != 0)
	return own
}

func (e *Engine) respondTo(node string, own swact.Introduction) {
	r, l := &e.rivals, &e.lineage
	h := r.heard[node]
	response := swact.Respond(own, h.Introduction)
	if response == swact.Ignore || h.Lineage.ID == l.raftID {
		return
	}
	if own.Lineage.ID == "" && (l.pending || e.founded()) {
		// The node has yet to learn which cluster it is in, so it only keeps what it knew.
		if _, known := r.saved.Rivals[node]; known {
			e.rememberRival(node, h)
		}
		return
	}
	e.rememberRival(node, h)
	response = min(response, e.mostFor(node))
	if response == swact.GiveWay || own.Session == 0 {
		r.inService = false
	}
	reason := describeRival(e.Node, node, own, h.Introduction)
	if response >= swact.HoldBack {
		r.unfit = node + " is in another cluster of this name"
	}
	if response == swact.GiveWay {
		r.giveWay = node + " is active in another cluster of this name, and this one gives way"
	}
	// The versions of two clusters' configs cannot be compared, so the one that holds back yields.
	yields := response == swact.GiveWay || (response == swact.HoldBack && !own.InService)
	if yields && h.Config.AllActive != "" && h.Config.AllActive != own.Config.AllActive {
		r.otherServices = node + " is in another cluster of this name, which has other all-active services"
		r.mayRunThem = r.mayRunThem || (h.Active && e.mostFor(node) == swact.GiveWay)
	}
	// Nodes of one cluster learn of a new ID at slightly different times, which is no cause for an alarm.
	if e.waitsUntil(h.since.Add(AskInterval)) {
		return
	}
	// The cluster to give up is the one that is out of service, or else the one that the rule ranks lower.
	discard := e.Node
	if own.Lineage.ID != "" && ((own.InService && !h.InService) || (own.InService == h.InService && own.Lineage.Outranks(h.Lineage))) {
		discard = node
	}
	r.alarms = append(r.alarms, e.secondCluster(node, discard, reason+responseWords[response]))
}

var responseWords = map[swact.Response]string{
	swact.Warn:     "; this cluster carries on",
	swact.HoldBack: "; this node claims nothing until one of the two is given up",
	swact.GiveWay:  "; this node runs no domain until one of the two is given up",
}

func (e *Engine) rememberRival(node string, h Heard) {
	if e.memory.Rivals == nil {
		e.memory.Rivals = map[string]Heard{}
	}
	h.at = 0
	h.since = 0
	h.fence = 0
	h.Holders = nil
	e.memory.Rivals[node] = h
}

// mostFor is the strongest response that a peer's word may cause. A witness, or
// a node that was removed and still has its certificate, may lie. Neither can stop
// a service or hold up a failover in a cluster whose controllers have met.
func (e *Engine) mostFor(node string) swact.Response {
	cfg := e.configs.whole
	_, listed := cfg.Node(node)
	controller := slices.Contains(cfg.Controllers(), node)
	session := e.view.Sessions.Value(node).ID
	unheard := slices.ContainsFunc(cfg.Controllers(), func(other string) bool {
		_, heard := e.rivals.heard[other]
		return other != e.Node && !heard
	})
	switch {
	case e.lineage.own.ID == "":
		return swact.HoldBack
	case controller && session != 0 && session == e.rivals.heard[node].Session:
		// It holds a lease in this store, so it has probably just not seen the new ID yet.
		return swact.HoldBack
	case controller, e.neverHadPeers():
		return swact.GiveWay
	case listed && unheard && !e.rivals.inService:
		return swact.HoldBack
	}
	return swact.Warn
}

func describeRival(self, node string, own, peer swact.Introduction) string {
	mine, theirs := own.Lineage, peer.Lineage
	if mine.ID == "" {
		return fmt.Sprintf("%s is in a cluster of this name already (ID %s), so %s founds none", node, theirs.ID, self)
	}
	text := fmt.Sprintf("%s is in another cluster of this name (ID %s, while %s has %s)", node, theirs.ID, self, mine.ID)
	switch {
	case theirs.DescendsFrom(mine.ID):
		text += ", which began from this one's state"
	case mine.DescendsFrom(theirs.ID):
		text += ", from whose state this one began"
	}
	return text + "; each may hold jobs, locks and other changes that the other lacks, so compare 'smd events' on both"
}

func (e *Engine) secondCluster(subject, discard, reason string) state.Alarm {
	return state.AlarmSecondCluster.Raise(subject, reason, e.Peers.DataDir, e.Peers.DataDir, discard)
}

// tellOfCluster gives the shell what the node says to its peers, and what it must remember, when either has changed.
func (e *Engine) tellOfCluster() {
	r := &e.rivals
	own := e.introduction()
	own.Holders = e.holders()
	if !reflect.DeepEqual(&own, r.introduced) {
		r.introduced = &own
		e.out.Introduction = &own
	}
	if memory := e.memory; !reflect.DeepEqual(memory, r.saved) {
		r.saved.Writes = memory.Writes
		e.out.MemoryIsNews = e.out.MemoryIsNews || !reflect.DeepEqual(memory, r.saved)
		r.saved = memory
		e.out.Memory = &memory
	}
}
