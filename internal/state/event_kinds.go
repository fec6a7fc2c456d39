package state

// The kinds of event. The table in docs/reference/alarms.md and the API's enums are made from this list.
var (
	EventClaimed                 = routineEvent("claimed", "A node took a domain that did not move: the first activation, or its own again.")
	EventSwact                   = routineEvent("swact", "A node took a domain from another.")
	EventSwactStarted            = routineEvent("swact-started", "A swact was asked for, or began by itself.")
	EventActivated               = routineEvent("activated", "The new active has started the domain's services.")
	EventSwactFailed             = troubleEvent("swact-failed", "A swact was given up, taken back or returned.")
	EventReleased                = routineEvent("released", "A node gave up an epoch whose lease had ended.")
	EventTakeoverWaits           = routineEvent("takeover-waits", "A takeover waits until the last active is sure to have stopped.")
	EventFencing                 = troubleEvent("fencing", "A fence agent was started.")
	EventFenced                  = routineEvent("fenced", "A node is known to be off.")
	EventFenceFailed             = troubleEvent("fence-failed", "An attempt to fence a node failed.")
	EventNodeOnline              = routineEvent("node-online", "A node has joined.")
	EventLeaseLapsed             = troubleEvent("lease-lapsed", "A node could not renew its lease in time.")
	EventGuardLost               = troubleEvent("guard-lost", "A guard died or froze, so its daemon ended the services.")
	EventNodeCheckFailed         = troubleEvent("node-check-failed", "A controller began to fail one of a domain's own checks.")
	EventServiceFailed           = troubleEvent("service-failed", "A service ended, failed its checks or failed to start.")
	EventServiceRecovered        = routineEvent("service-recovered", "A restart budget is full again.")
	EventQuarantined             = troubleEvent("quarantined", "A service has spent its budget, and stays where it is.")
	EventCheckMissed             = routineEvent("check-missed", "A check gave a bad answer, which is not yet a failure.")
	EventLeftover                = routineEvent("leftover", "A service that smd did not start was found, and is being stopped.")
	EventStopFailed              = troubleEvent("stop-failed", "A stop failed.")
	EventServiceStopped          = routineEvent("service-stopped", "A service whose stop had failed has stopped after all.")
	EventTurnFailed              = troubleEvent("turn-failed", "A reload, or a restart or change that goes from node to node, has failed. It goes no further.")
	EventCopyStale               = troubleEvent("copy-stale", "A copy of a promotable service may lack acknowledged writes from now on.")
	EventFollowFailed            = troubleEvent("follow-failed", "A copy could not be told of a change, such as a new primary. smd keeps trying.")
	EventCopyCurrent             = routineEvent("copy-current", "A copy has caught up with the primary.")
	EventDataLossAccepted        = troubleEvent("data-loss-accepted", "A copy that may lack writes was chosen for promotion, on an operator's word.")
	EventOperator                = routineEvent("operator", "An operator gave an order for a service, or paused or resumed.")
	EventLockRequested           = routineEvent("lock-requested", "A lock was asked for.")
	EventLockForced              = routineEvent("lock-forced", "A lock under way was forced.")
	EventLockOverridden          = routineEvent("lock-overridden", "An operator took over another owner's lock.")
	EventLockWarning             = routineEvent("lock-warning", "A lock or an unlock went on, though a part of it failed.")
	EventLockFailed              = troubleEvent("lock-failed", "A node was not locked.")
	EventLocked                  = routineEvent("locked", "A node is locked.")
	EventUnlockRequested         = routineEvent("unlock-requested", "An unlock was asked for.")
	EventUnlockFailed            = troubleEvent("unlock-failed", "A node stays locked.")
	EventUnlocked                = routineEvent("unlocked", "A node is unlocked.")
	EventNodeBarred              = routineEvent("node-barred", "A controller was barred from becoming active.")
	EventNodeUnbarred            = routineEvent("node-unbarred", "A bar was lifted.")
	EventNodeDrained             = routineEvent("node-drained", "A node is cordoned, drained and tainted in Kubernetes.")
	EventNodeRestored            = routineEvent("node-restored", "A node is no longer cordoned or tainted by smd.")
	EventHookRan                 = routineEvent("hook-ran", "A hook succeeded.")
	EventHookFailed              = troubleEvent("hook-failed", "A hook failed.")
	EventHookSkipped             = routineEvent("hook-skipped", "Hooks did not run, as their node is offline.")
	EventJobStarted              = routineEvent("job-started", "A job was admitted.")
	EventJobAffected             = routineEvent("job-affected", "A swact did not wait for a job.")
	EventJobCancelling           = routineEvent("job-cancelling", "A job was told to end.")
	EventJobFinished             = routineEvent("job-finished", "A job ended well.")
	EventJobFailed               = troubleEvent("job-failed", "A job ended badly.")
	EventJobCancelled            = routineEvent("job-cancelled", "A job ended after a cancel.")
	EventJobLost                 = troubleEvent("job-lost", "A job's owner stopped renewing its claim.")
	EventStrategyReadyToApply    = routineEvent("strategy-ready-to-apply", "A strategy was created.")
	EventStrategyApplying        = routineEvent("strategy-applying", "A strategy began, or went on.")
	EventStrategyPaused          = routineEvent("strategy-paused", "A strategy waits for an operator.")
	EventStrategyApplied         = routineEvent("strategy-applied", "All steps of a strategy have ended.")
	EventStrategyAborting        = routineEvent("strategy-aborting", "The undo of a strategy began.")
	EventStrategyAborted         = routineEvent("strategy-aborted", "The undo of a strategy has ended.")
	EventStrategyAbortFailed     = troubleEvent("strategy-abort-failed", "An undo failed.")
	EventStrategyDeleted         = routineEvent("strategy-deleted", "A strategy was deleted.")
	EventStrategyStepStarted     = routineEvent("strategy-step-started", "A step or an undo began.")
	EventStrategyStepDone        = routineEvent("strategy-step-done", "A step or an undo ended well.")
	EventStrategyStepFailed      = troubleEvent("strategy-step-failed", "A step or an undo failed.")
	EventStrategyStepRetried     = routineEvent("strategy-step-retried", "A try failed, and another follows.")
	EventStrategyStepInterrupted = routineEvent("strategy-step-interrupted", "A try was cut short, and runs again.")
	EventStrategyStepSkipped     = routineEvent("strategy-step-skipped", "A step or an undo was left out.")
	EventStrategyStepStopped     = routineEvent("strategy-step-stopped", "An abort cut a step short.")
	EventStrategyStepOwed        = routineEvent("strategy-step-owed", "An undo could not reach its node.")
	EventConfig                  = routineEvent("config", "A config was stored.")
	EventVouchersRequired        = routineEvent("vouchers-required", "A controller acts only on vouched configs and strategies from now on.")
	EventConfigRefused           = routineEvent("config-refused", "A node's config file was not applied.")
	EventRecovered               = routineEvent("recovered", "The cluster was recovered or restored on one node.")
	EventAlarmRaised             = troubleEvent("alarm-raised", "An alarm began.")
	EventAlarmCleared            = routineEvent("alarm-cleared", "An alarm ended.")
)

// JobEndEvents gives the event for each way in which a job ends.
var JobEndEvents = map[JobState]EventKind{
	JobFinished:  EventJobFinished,
	JobFailed:    EventJobFailed,
	JobCancelled: EventJobCancelled,
	JobLost:      EventJobLost,
}

// StrategyEvents gives the event for each state that a strategy enters.
var StrategyEvents = map[StrategyState]EventKind{
	ReadyToApply: EventStrategyReadyToApply,
	Applying:     EventStrategyApplying,
	ApplyPaused:  EventStrategyPaused,
	Applied:      EventStrategyApplied,
	Aborting:     EventStrategyAborting,
	Aborted:      EventStrategyAborted,
	AbortFailed:  EventStrategyAbortFailed,
}

// StepEndEvents gives the event for each way in which a step or an undo ends.
var StepEndEvents = map[RunStatus]EventKind{
	RunDone:    EventStrategyStepDone,
	RunFailed:  EventStrategyStepFailed,
	RunSkipped: EventStrategyStepSkipped,
	RunStopped: EventStrategyStepStopped,
	RunOwed:    EventStrategyStepOwed,
}
