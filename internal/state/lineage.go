package state

import (
	"cmp"
	"slices"
	"time"
)

// maxAncestors bounds a lineage, since a pair gets a new ID with each fence.
const maxAncestors = 32

// Lineage tells one cluster from another of the same name. A cluster gets a new
// ID whenever its state may go on in two places: in a recovery, a restore, a
// copy of its etcd, or when one node of a pair goes on alone.
type Lineage struct {
	ID string
	// Ancestors holds its earlier IDs, the newest first.
	Ancestors []string `json:",omitempty"`
	// Founded is when its first ancestor began, in Unix seconds. It is zero if that had no ID then.
	Founded int64 `json:",omitempty"`
	// Rank rises with each new ID that was meant to replace the last, and falls with each copy.
	Rank int `json:",omitempty"`
	// Place names the etcd and the prefix that the record belongs in. Found anywhere else, it is a copy.
	Place string `json:",omitempty"`
	// Voters holds the members of that etcd, as a node last found them.
	Voters []string `json:",omitempty"`
	// MinEpoch is below every epoch from now on. It passes those that a copy does not know of.
	MinEpoch uint64 `json:",omitempty"`
	// Alone says that the cluster has never listed a second node.
	Alone bool `json:",omitempty"`
	// Unsettled says that the state is a copy or has gone back, and that some controller has not reported since.
	Unsettled bool `json:",omitempty"`
	// Awaited holds each controller that a node has known of while the state is unsettled, so that no later config and no spare ends the wait for one.
	Awaited map[string]Identity `json:",omitempty"`
}

// Successor is the lineage that replaces this one on purpose.
func (l Lineage) Successor(id string) Lineage {
	next := l.child(id)
	next.Rank++
	return next
}

// Copy is the lineage of a state that was copied or wound back without smd's knowledge.
func (l Lineage) Copy(id string, now time.Time) Lineage {
	next := l.child(id)
	next.MinEpoch = max(l.MinEpoch, uint64(max(0, now.Unix())))
	next.Rank--
	next.Unsettled = true
	return next
}

func (l Lineage) child(id string) Lineage {
	next := Lineage{ID: id, Founded: l.Founded, Rank: l.Rank, MinEpoch: l.MinEpoch, Alone: l.Alone}
	if l.ID != "" {
		next.Ancestors = slices.Concat([]string{l.ID}, l.Ancestors[:min(len(l.Ancestors), maxAncestors-1)])
	}
	return next
}

// SplitFrom reports whether an etcd with these voters lacks half of the recorded ones or more. Those could go on without it, if need be by force too.
// A member that was started with --force-new-cluster keeps etcd's ID and its revisions, so nothing else shows that it is a copy.
func (l Lineage) SplitFrom(voters []string) bool {
	gone := slices.DeleteFunc(slices.Clone(l.Voters), func(id string) bool { return slices.Contains(voters, id) })
	return len(voters) > 0 && len(gone) > 0 && 2*len(gone) >= len(l.Voters)
}

// DescendsFrom reports whether the cluster once had an ID.
func (l Lineage) DescendsFrom(id string) bool { return slices.Contains(l.Ancestors, id) }

// BranchesFrom reports whether two lineages were once one, and each has had an ID that the other has not. Two restores of one snapshot lead to that.
func (l Lineage) BranchesFrom(other Lineage) bool {
	return l.ID != other.ID && !l.DescendsFrom(other.ID) && !other.DescendsFrom(l.ID) && slices.ContainsFunc(other.Ancestors, l.DescendsFrom)
}

// Merge counts the IDs of another branch among the ancestors, so that the nodes of both accept the next ID.
func (l Lineage) Merge(other Lineage) Lineage {
	own := slices.DeleteFunc(slices.Concat([]string{other.ID}, other.Ancestors), l.DescendsFrom)
	l.Ancestors = slices.Concat(own, l.Ancestors)
	l.MinEpoch = max(l.MinEpoch, other.MinEpoch)
	return l
}

// Outranks orders any two clusters, by facts that never change, so that both sides agree.
// One that was founded beside an older one loses, and then the lower rank does.
func (l Lineage) Outranks(other Lineage) bool {
	return cmp.Or(cmp.Compare(other.Founded, l.Founded), cmp.Compare(l.Rank, other.Rank), cmp.Compare(other.ID, l.ID)) > 0
}
