package systemd

import (
	"maps"
	"slices"
)

// withDebts fills in what a part has yet to undo. A debt ends only on proof, since systemd ends a unit without
// ExecStop= in many states, such as a start, a reload or after STOPPING=1, and still calls that a success.
func (e entry) withDebts(old entry, p part, watched bool) entry {
	e.Lost = old.Lost
	if e.Spared && e.Lost == "" {
		e.Lost = p.lostItsContainer(old.Due || old.Owed)
	}
	switch {
	case p.up():
		e.Owed = e.Lingers != ""
		e.Due = e.Owed
	case e.Orphaned:
		e.Owed = true
	case e.Lingers == "" && p.idle(), e.Spared && p.idle(), p.hasStopped(old, watched):
	default:
		e.Owed = old.Owed && (!watched || p.remains())
		began := !p.idle() || p.receipts.has(wentWell)
		e.Due = old.Due || old.Owed || e.Lingers != "" && began
	}
	return e
}

// hasStopped reports whether a part is known to have had its stop commands run.
func (p part) hasStopped(old entry, watched bool) bool {
	switch {
	case p.active != "inactive":
		return false
	case len(p.skippable()) == 0:
		return true
	case !p.is(".service"):
		// Only in its start can a socket be stopped without them.
		return old.Owed
	case p.role == roleConnection:
		// It leaves no receipts, and nothing has asked it to stop.
		return watched
	}
	return p.receipts.has(stopRan) && !p.receipts.has(killedInStop)
}

// skippable returns the stop commands that systemd may have left out for a unit that is inactive. It always runs ExecStopPost=.
func (s state) skippable() []command {
	return slices.DeleteFunc(s.commands("ExecStopPre", "ExecStop"), command.succeeded)
}

// unfinished returns the stop commands that are not known to have succeeded since the part's start.
func (p part) unfinished(e entry) []command {
	if p.active == "inactive" && !e.Orphaned {
		return p.skippable()
	}
	return slices.DeleteFunc(p.stopCommands(), command.succeeded)
}

// owesStop reports whether a part is down without the stop that it had to have.
func (u *Unit) owesStop(p part) bool {
	switch e := u.remembered()[p.name]; {
	case e.Lost != "":
		return true
	case e.Spared, !e.Owed && !e.Due:
		return false
	default:
		return len(p.unfinished(e)) > 0 || e.Orphaned && p.lingers() == ""
	}
}

// forgive returns the record without the debts that an operator has answered for, and drops their receipts.
func (r record) forgive(g group, watched bool) record {
	r = maps.Clone(r)
	for i, p := range g {
		e, known := r[p.name]
		// A timer's next run takes a unit from failed to inactive too.
		noRunSince := p.receipts.lastRunFailed() || !watched && !p.receipts.has(wentWell)
		wasReset := e.Failed && p.active == "inactive" && !e.Orphaned && noRunSince
		if !wasReset && !p.receipts.has(undone) {
			continue
		}
		dropReceipts(p.name)
		g[i].receipts = nil
		if known {
			r[p.name] = entry{Role: e.Role, Cgroup: e.Cgroup, Lingers: e.Lingers, Spared: e.Spared}
		}
	}
	return r
}

// remedy tells an operator how to end a part's debt.
func (p part) remedy() string {
	if p.failed() {
		return "undo its work by hand, then run 'systemctl reset-failed " + p.name + "'"
	}
	return "undo its work by hand, then run 'mkdir -p " + receiptDir(p.name) + "/" + undone + "'"
}
