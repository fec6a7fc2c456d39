package systemd

import "maps"

// withDebts fills in what a part has yet to undo. A debt ends only on the proof that proof.go describes.
func (e entry) withDebts(old entry, p part, watched bool) entry {
	indebted := old.Due || old.Owed
	e.Lost = old.Lost
	if e.Spared && e.Lost == "" {
		e.Lost = p.lostItsContainer(indebted, e.Direct)
	}
	e.Detached = p.mayDetach() || old.Detached && indebted && !p.hasOwnStop()
	switch {
	case p.up():
		e.Owed = e.Lingers != ""
		e.Due = e.Owed
	case e.Orphaned:
		e.Owed = true
	case p.idle() && !e.Detached && (e.Lingers == "" || e.Spared && len(p.unfinished(e)) == 0 || p.hasStopped(e, watched)):
	default:
		// Once smd has been asked to stop it, its own kill looks like a crash.
		e.Owed = old.Owed && (!watched || !p.endedUnasked())
		began := !p.idle() || p.receipts.has(wentWell)
		e.Due = indebted || e.Lingers != "" && began
	}
	return e
}

// hasStopped reports whether a part's stop is complete.
func (p part) hasStopped(e entry, watched bool) bool {
	// systemd forgets a connection as it ends, and nothing has asked this one to stop.
	hungUp := p.role == roleConnection && watched
	return p.active == "inactive" && (len(p.unfinished(e)) == 0 || hungUp)
}

// owesStop reports whether a part is down without the stop that it had to have.
func (u *Unit) owesStop(p part) bool {
	switch e := u.remembered()[p.name]; {
	case e.Lost != "", e.Replaced != "":
		return true
	case !e.Owed && !e.Due:
		return false
	default:
		return e.Detached || len(p.unfinished(e)) > 0 || e.Orphaned && p.lingers() == ""
	}
}

// forgive returns the record without the debts that an operator has answered for, and drops their receipts.
// 'systemctl reset-failed' is no such answer, since people run it out of habit.
func (r record) forgive(g group) record {
	r = maps.Clone(r)
	for i, p := range g {
		if !p.receipts.has(undone) {
			continue
		}
		dropReceipts(p.name)
		g[i].receipts = nil
		if e, known := r[p.name]; known {
			r[p.name] = entry{Role: e.Role, Cgroup: e.Cgroup, Lingers: e.Lingers, Spared: e.Spared}
		}
	}
	return r
}

// remedy tells an operator how to end a part's debt.
func (p part) remedy() string {
	command := "mkdir -p " + receiptDir(p.name) + "/" + undone
	if p.failed() {
		// The stop commands of a failed unit would be run again.
		command = "systemctl reset-failed " + p.name + "; " + command
	}
	return "undo its work by hand, then run '" + command + "'"
}
