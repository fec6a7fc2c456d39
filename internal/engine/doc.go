// Package engine joins the deciders into one node's state machine. It takes news
// and the time, and returns what to do. It reads no clock, starts no goroutine
// and does no I/O, so the daemon and the simulation run the very same code.
//
// # What the shell must do
//
// Call the methods that bring news, then Step, and carry out all of its Output.
// Step again at Output.Wake at the latest. Send Output.Requests to the guard in
// order, and bring the store's updates in order and without gaps. The time given
// to Step must never go back, and must count through a suspend. Anything else may
// be lost, repeated or late, and the shell may die between any two of its acts.
//
// # Why a domain never runs on two nodes
//
// A node runs a domain's services only under an epoch that its guard is armed
// for. The engine arms an epoch only when its view shows a record that names this
// node's present session. Only this session's own compare-and-swap can have written
// such a record, and each claim raises the epoch. The view may be old, but the
// record can then have changed in only two ways.
//
// The holder may have released it. It does so only after it has asked the guard
// for every stop and has heard that nothing is left. From the decision to stop
// onward it asks for no start, and the guard refuses a closed epoch for good.
//
// Or another node may have claimed it, in a transaction that requires the holder's
// session to be as the claimant saw it: gone. The store ends a session no sooner
// than one lease after it last received a renewal. The guard's deadline is counted
// from when that renewal was sent, less a margin, so it has passed by then, and the
// guard has killed the services. Step checks the deadline before it reads any news,
// so a late answer never revives a session. If the guard does not confirm a lapse
// within the margin, Output.KillGuard has the shell do the killing.
//
// A kill does not undo what an agent has started, and a node keeps running without
// renewals in a pair or a pause. The record says so before either happens (Cover and
// OutlastsLease), and a claimant then waits for a watchdog, a fence or an operator as well.
// The record counts only on devices that have been confirmed. A node may cut that wait
// short by saying that it is clean only if its Identity shows that it held the epoch.
// A session is replaced only by the daemon or guard that held it (name.go), and no
// deadline is stored by a time that could later jump forward (time.go).
//
// A domain whose quorum is optional is outside this argument. It has only addresses,
// and the link decides who holds them (swact/link.go).
//
// # Why nothing is lost or done twice
//
// Deciders keep no memory of what they have asked. Each round they work out from
// the view what is still missing, and every change is conditional on the records
// that it was decided by. A change that is dropped or refused is simply decided
// again, and one that is applied twice fails its own condition. A restarted daemon
// learns the rest from its guard: the session, the epochs, the services and the tasks.
package engine
