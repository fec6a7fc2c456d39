package strategy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// beginAbort stops the steps under way. It needs none of their nodes.
func (d *decider) beginAbort(cause string, failed bool) {
	d.record.Cause = cause
	d.record.Failed = failed
	d.enter(state.Aborting, "%s", cause)
	for _, a := range d.actions() {
		if a.Status == state.RunActive {
			a.withdraw()
			a.end(state.RunStopped, "the abort cut it short")
		}
	}
}

// undos lists the undos that are due, the latest step's first.
func (d *decider) undos() []action {
	var due []action
	for i, step := range d.record.Steps {
		if a := d.undo(i); a.spec != nil && step.Do.Acted {
			due = append(due, a)
		}
	}
	slices.SortFunc(due, func(a, b action) int {
		return cmp.Compare(d.record.Steps[b.index].Order, d.record.Steps[a.index].Order)
	})
	return due
}

// abort advances the one undo whose turn it is. It reports whether there may be more to do at
// once.
func (d *decider) abort() bool {
	if d.anyTaskStopping() || d.asked {
		return false
	}
	for _, a := range d.undos() {
		switch a.Status {
		case state.RunPending:
			if d.owesUndo(a.pinnedNode()) {
				a.end(state.RunOwed, "a later step's undo is owed there")
			} else {
				a.begin()
			}
			return true
		case state.RunActive:
			a.advanceUndo()
			return a.Status != state.RunActive
		case state.RunFailed:
			d.enter(state.AbortFailed, "%s", a.failure())
			return false
		}
	}
	if !d.lockNodesOwingUndo() {
		d.enter(state.Aborted, "%s%s%s", d.record.Cause, d.owedRemark(), d.releaseLocks(d.halfDone))
	}
	return false
}

// advanceUndo advances an undo, or records it as owed if it cannot run, so that the abort can
// end.
func (a action) advanceUndo() {
	d := a.d
	node := a.pinnedNode()
	switch {
	case !a.needsNode() || d.hasLease(node):
		a.advance()
	case d.mayReturn(node):
		a.wait("%s is offline", node)
	default:
		a.Task = state.Task{}
		a.end(state.RunOwed, node+" is offline")
	}
	// A lock is refused while the cluster cannot spare its node. That must not hold
	// up the abort if another node is missing for good, or if the cause is our own
	// lock of another node, which only a later undo releases.
	refused := a.spec.Kind == state.LockAction && a.Status == state.RunActive && !a.Try.Asked && !d.asked
	if refused && (d.shortOfANode() || len(d.ownLocks()) > 0 && !d.waitUntil(a.Began.Add(returnTime))) {
		a.end(state.RunOwed, a.Reason)
	}
}

// shortOfANode reports whether a node owes an undo, or is offline and no longer expected.
func (d *decider) shortOfANode() bool {
	return slices.ContainsFunc(d.Config.Nodes, func(n config.Node) bool {
		return d.owesUndo(n.Name) || !d.hasLease(n.Name) && !d.mayReturn(n.Name)
	})
}

// needsNode reports whether an undo cannot go on while its node is offline.
func (a action) needsNode() bool {
	switch a.spec.Kind {
	case state.RebootAction:
		return a.Try.Boot == ""
	case state.LockAction:
		return a.d.View.Admin(a.pinnedNode()) == state.Unlocking
	case state.UnlockAction:
		return slices.ContainsFunc(a.d.Config.Hooks, func(h config.Hook) bool { return h.On == config.BeforeUnlock })
	}
	return true
}

func (d *decider) owesUndo(node string) bool { return slices.Contains(d.nodesOwingUndo(), node) }

// nodesOwingUndo lists the nodes on which an undo is owed.
func (d *decider) nodesOwingUndo() []string {
	var nodes []string
	for _, a := range d.actions() {
		if a.Status == state.RunOwed && !slices.Contains(nodes, a.pinnedNode()) {
			nodes = append(nodes, a.pinnedNode())
		}
	}
	return nodes
}

// owedRemark names the nodes that owe an undo, as the end of a sentence.
func (d *decider) owedRemark() string {
	if nodes := d.nodesOwingUndo(); len(nodes) > 0 {
		return fmt.Sprintf("; an undo is owed on %s", strings.Join(nodes, ", "))
	}
	return ""
}

// halfDone reports whether a node has a change that was meant to be undone and was not.
func (d *decider) halfDone(node string) bool {
	return d.owesUndo(node) || d.record.Cause != "" && slices.ContainsFunc(d.undos(), func(a action) bool {
		command := a.spec.Kind == state.RunAction || a.spec.Kind == state.RebootAction
		return command && a.pinnedNode() == node && a.Status != state.RunDone && a.Status != state.RunSkipped
	})
}
