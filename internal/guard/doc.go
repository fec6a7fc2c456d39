// Package guard is the process that runs a node's services and enforces its
// lease, and the daemon's client of that process.
//
// The daemon does much that can be slow or go wrong: consensus, disks, the
// network, the API. The guard is a second, small process that does none of
// that. It is the parent of the services, and it holds the lease's deadline.
// Its decisions are all in package core. This package is the shell that gives
// the core a clock, a socket, drivers, a journal and a watchdog device.
//
// # What it promises
//
// Nothing of a domain is started after the deadline that the daemon last passed
// on. At that deadline, every process tree, systemd unit and address of a domain
// is killed, whatever the daemon is doing. Agents, which only their own commands
// can stop, are then stopped as well as they allow, and a configured watchdog
// resets the node unless that is confirmed in time.
//
// Within the deadline, a restart or an upgrade of the daemon or an upgrade of
// the guard stops no service.
//
// # What it assumes
//
//   - The deadline is early enough: the store lets no other node take over until
//     a margin after it, which covers the drift of clocks and the time that a kill takes.
//   - The kernel schedules at least one of guard and daemon within that margin,
//     and SIGKILL works. Only a watchdog or a fence covers a node where it does not.
//   - CLOCK_BOOTTIME keeps its rate. It counts through a suspend, and setting the wall clock does not move it.
//
// # Why the kill is never late
//
// One mutex covers the core and the shell's maps. Nothing that holds it waits
// for a disk, the network, a log, a driver or the daemon. Each effect of the core
// either returns at once or starts a goroutine, which reports back with an
// event. A message to the daemon goes to a bounded backlog, and the logger drops
// lines sooner than block. So the goroutine that waits on the deadline's timer
// always gets the mutex soon, and each kill then runs in a goroutine of its own.
//
// The one long holder is an upgrade, which replaces the program under the mutex.
// It begins only when nothing is under way, and when the deadline leaves the
// time that a trial start of the new program took, with room to spare.
//
// # When one of the two processes fails
//
// The daemon is killed or frozen. It passes on no more grants, so the deadline
// comes and the guard kills. A daemon that is back before then learns the state
// from Hello and carries on. One that wakes later cannot undo the lapse, since
// the core refuses to extend a lapsed session or to arm a closed epoch.
//
// The guard is killed. Each service's first process gets the parent-death signal.
// The daemon sees the socket close and calls [Client.KillGuard], which ends the
// rest of each process tree, and the units and addresses. That needs no disk,
// since the client notes each start before it sends it. The next guard reads
// the journal, does the same again, and stops the agents.
//
// The guard is frozen. The daemon keeps the deadline too. If the guard does not
// answer once that has passed, the daemon calls KillGuard within the margin, and
// the case is the one above. A frozen guard also feeds no watchdog.
//
// Both are killed. The parent-death signal still ends each first process. The rest
// is ended by a sweep, which systemd starts through [Sweep], or else the guard's
// sentinel. Agents wait for the next guard. A watchdog stays armed, and starves meanwhile.
//
// Both are frozen. Nothing but a watchdog or a fence ends the services.
//
// # What the caller must do
//
//   - Count a grant's deadline from the time at which the renewal was sent, not answered.
//   - Call KillGuard when Events closes, and when the guard does not answer in time.
//   - Tell other nodes that an epoch has ended only once every stop has come back
//     Absent, and for an agent once a probe has agreed.
//   - Pass a logger that never blocks.
package guard
