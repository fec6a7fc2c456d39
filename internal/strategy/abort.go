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
	d.s.Cause, d.s.Failed = cause, failed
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
	for i, step := range d.s.Steps {
		if a := d.undo(i); a.spec != nil && step.Do.Acted {
			due = append(due, a)
		}
	}
	slices.SortFunc(due, func(a, b action) int { return cmp.Compare(d.s.Steps[b.index].Order, d.s.Steps[a.index].Order) })
	return due
}

// abort tends the one undo whose turn it is. It reports whether there may be more to do at once.
func (d *decider) abort() bool {
	if d.stopping() || d.asked {
		return false
	}
	for _, a := range d.undos() {
		switch a.Status {
		case state.RunPending:
			if d.owing(a.pinned()) {
				a.end(state.RunOwed, "a later step's undo is owed there")
			} else {
				a.begin()
			}
			return true
		case state.RunActive:
			if a.tendUndo(); a.Status == state.RunActive {
				return false
			}
			return true
		case state.RunFailed:
			d.enter(state.AbortFailed, "%s", a.failure())
			return false
		}
	}
	if !d.lockOwing() {
		d.enter(state.Aborted, "%s%s%s", d.s.Cause, d.debts(), d.releaseLocks(d.halfDone))
	}
	return false
}

func (a action) tendUndo() {
	d, node := a.d, a.pinned()
	if !a.needsNode() || d.alive(node) {
		a.tend()
	} else if d.expected(node) {
		a.wait("%s is offline", node)
	} else {
		a.Task = state.Task{}
		a.end(state.RunOwed, node+" is offline")
	}
	// A node that the cluster cannot spare for want of another must not hold the abort up either.
	refused := a.spec.Kind == state.LockAction && a.Status == state.RunActive && !a.Try.Asked && !d.asked
	// Nor must our own lock of another node, which only the undos further on release.
	if refused && (d.shortOfANode() || len(d.ownLocks()) > 0 && !d.before(a.Began.Add(returnTime))) {
		a.end(state.RunOwed, a.Reason)
	}
}

// shortOfANode reports whether a node owes an undo, or is offline and no longer expected.
func (d *decider) shortOfANode() bool {
	return slices.ContainsFunc(d.Config.Nodes, func(n config.Node) bool {
		return d.owing(n.Name) || !d.alive(n.Name) && !d.expected(n.Name)
	})
}

// needsNode reports whether an undo cannot go on while its node is offline.
func (a action) needsNode() bool {
	switch a.spec.Kind {
	case state.RebootAction:
		return a.Try.Boot == ""
	case state.LockAction:
		return a.d.View.Admin(a.pinned()) == state.Unlocking
	case state.UnlockAction:
		return slices.ContainsFunc(a.d.Config.Hooks, func(h config.Hook) bool { return h.On == config.BeforeUnlock })
	}
	return true
}

func (d *decider) owing(node string) bool { return slices.Contains(d.owingNodes(), node) }

// owingNodes lists the nodes on which an undo is owed.
func (d *decider) owingNodes() []string {
	var nodes []string
	for _, a := range d.actions() {
		if a.Status == state.RunOwed && !slices.Contains(nodes, a.pinned()) {
			nodes = append(nodes, a.pinned())
		}
	}
	return nodes
}

func (d *decider) debts() string {
	if nodes := d.owingNodes(); len(nodes) > 0 {
		return fmt.Sprintf("; an undo is owed on %s", strings.Join(nodes, ", "))
	}
	return ""
}

// halfDone reports whether a node has a change that was meant to be undone and was not.
func (d *decider) halfDone(node string) bool {
	return d.owing(node) || d.s.Cause != "" && slices.ContainsFunc(d.undos(), func(a action) bool {
		command := a.spec.Kind == state.RunAction || a.spec.Kind == state.RebootAction
		return command && a.pinned() == node && a.Status != state.RunDone && a.Status != state.RunSkipped
	})
}
