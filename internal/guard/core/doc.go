// Package core makes every decision of the guard. It has no clock, goroutine,
// lock or I/O, so the guard process and the simulation drive the same code.
//
// A shell passes each [Event] to [Guard.Step] with the time, and carries out
// the [Effect] values that come back:
//
//	for _, effect := range g.Step(now, event) {
//		switch e := effect.(type) {
//		case core.RunAction:
//			go func() { report(core.ActionDone{ID: e.ID, Result: run(e)}) }()
//		...
//		}
//	}
//
// # Terms
//
// The daemon passes on its lease as a session with a deadline. Under a session
// it arms an epoch of each domain that the node is active for. An epoch closes
// when the daemon disarms it or the deadline comes, and never opens again. An
// epoch that is kept has a deadline of its own, and outlasts the session.
// A unit is the record of one service, and an instance is the driver's object
// for one life of that service. An agent is a service that only its own
// commands can stop. To evict a unit is to end what a closed epoch allowed.
//
// # What it promises
//
//  1. A service of a domain is started or promoted only while its epoch is
//     open and the deadline is ahead.
//  2. The step in which an epoch closes also orders the kill of all that runs
//     under it and can be killed. That order waits for no other action.
//  3. Agents of a closed epoch are stopped or demoted after those kills, one at
//     a time in each domain, in the config's stop order, or else the latest first.
//     A failed demote leads to a stop.
//  4. The watchdog starves while anything of a closed epoch may be left, even
//     if the node has a new lease or a new guard by then.
//  5. A service has at most one action under way. Asking again for a task that
//     runs, or whose result is kept, starts nothing.
//  6. Each request gets one reply, unless its daemon has gone.
//
// # Why that holds
//
// Step enforces the deadline before it looks at the event. So no event is ever
// judged under a lease that has run out, however late the shell's timer fires.
//
// A unit takes its epoch in the same step that orders its start, before any
// driver is called. So when an epoch closes, each start under it is in one of
// two states. If it has been ordered, the unit has the epoch, and is evicted.
// If it still waits in the queue, it is admitted only when its turn comes, and
// finds the epoch closed.
//
// A kill can overtake a start whose driver is slow. Two things cover that. The
// driver asks [Guard.MayProceed] just before it starts anything, and an evicted
// unit always gets a stop after both the kill and the start have returned.
//
// A unit gives up its epoch only when its driver reports it absent or demoted.
// An agent can report that falsely, so its epoch counts as unconfirmed until a
// probe agrees. The watchdog is fed only while every epoch that a unit holds,
// or has not confirmed the end of, is open.
//
// # What the shell must do
//
//   - Make one call at a time, with a time that never goes back and that counts
//     through a suspend.
//   - Carry out the effects in order, before the next call, and without waiting
//     for any of them. It must treat an effect that it does not know as a bug.
//   - Answer each RunAction, Kill and StartTask with exactly one event, also
//     after a CancelAction or a KillTask. It must end an action or a task at its timeout.
//   - Step with Tick at the time of the last Wake, and before each query that takes the time.
//   - Touch the watchdog only as [Guard.Watchdog] says, and do so soon after each ApplySettings.
package core
