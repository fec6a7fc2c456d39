package main

const chaos = "./test/chaos"

var mutants = []mutant{{
	name: "guard-deadline", file: "internal/guard/deadline.go",
	old: "		g.step(core.Tick{})\n", replacement: "		_ = core.Tick{}\n",
	pkg: "./internal/guard", test: "TestDeadlineKillsWhatRunsUnderTheLeaseWithNoDaemon", symptom: "in vain until the deadline kills",
}, {
	name: "deadline-without-a-daemon", file: "internal/guard/core/guard.go",
	old: "\tg.enforceDeadline(\"\")\n", replacement: "if g.HasDaemon() {\ng.enforceDeadline(\"\")\n}\n",
	also: edit{"internal/driver/ip/listen.go", "a.host.Superseded(epoch)", ""},
	pkg:  chaos, test: "TestTheGuardEndsTheServicesOfAKilledDaemon", symptom: "db was on controller-0",
}, {
	name: "margin", file: "internal/ha/leaseholder.go",
	old: "sent.Add(ttl - t.margin)", replacement: "sent.Add(ttl + 3*t.margin)",
	pkg: chaos, test: "TestAnIsolatedActiveStopsBeforeItsSuccessorStarts", symptom: " was on controller-",
}, {
	name: "count-from-the-send", file: "internal/engine/session.go",
	old: "holder.Renewed(id, sent, ", replacement: "holder.Renewed(id, max(sent, e.now), ",
	pkg: chaos, test: "TestLateRepliesDoNotStretchTheLease", symptom: " was on controller-0",
}, {
	name: "refuse-renewals-before-the-end", file: "internal/ha/kv/leases.go",
	old: "return 0, ErrEnding", replacement: "return l.TTL, nil",
	pkg: "./internal/ha/raftstore", test: "TestALeaseThatIsEndingIsNotRenewed", symptom: "a renewal got <nil>",
}, {
	name: "full-lease-from-a-new-leader", file: "internal/ha/kv/leases.go",
	old: "-min(gap, l.TTL/2)", replacement: "-l.TTL",
	pkg: "./internal/ha/raftstore", test: "TestANewLeaderEndsNoLeaseEarly", symptom: "after its renewal",
}, {
	name: "a-stall-starts-no-election", file: "internal/ha/raftstore/patience.go",
	old: "max(election, min(4*election, commonStall))", replacement: "election",
	pkg: "./internal/ha/raftstore", test: "TestAShortTimeoutStartsNoElectionDuringACommonStall", symptom: "of silence",
}, {
	name: "a-backer-does-not-stand", file: "internal/ha/raftstore/serve.go",
	old: "n.backedAt.Store(int64(clock.Now()))", replacement: "",
	pkg: "./internal/ha/raftstore", test: "TestAVoterThatHasJustBackedACandidateDoesNotStandItself", symptom: "split the vote",
}, {
	name: "an-old-fence-is-not-the-one-try", file: "internal/swact/keep.go",
	old: "fence.Epochs = nil", replacement: "",
	pkg: chaos, test: "TestAFenceThatFailedBeforeAKeptEpochGotItsLeaseIsNotTheOneTry", symptom: " was on controller-0",
}, {
	name: "ask-a-majority-for-the-last-renewal", file: "internal/ha/raftstore/silence.go",
	old: "shortest = min(shortest, since)", replacement: "_ = since",
	pkg: "./internal/ha/raftstore", test: "TestANewLeaderHearsOfRenewalsThatItMissed", symptom: "after its renewal",
}, {
	name: "watch-the-guard", file: "internal/engine/guard.go",
	old: "e.out.KillGuard = true", replacement: "",
	pkg: chaos, test: "TestAnIsolatedDaemonEndsTheServicesOfAFrozenGuard", symptom: "db was on controller-0",
}, {
	name: "release-after-the-stop", file: "internal/swact/active.go",
	old: "	if !d.Stopped {\n		// Stuck is only", replacement: "	if false {\n		// Stuck is only",
	pkg: chaos, test: "TestASuccessorWaitsForASlowStop", symptom: "db was cut short",
}, {
	name: "ledger", file: "internal/health/score.go",
	old: "here && e.After(c).Marked", replacement: "here && node == v.Active(domain) && e.After(c).Marked",
	pkg: chaos, test: "TestAFaultThatFollowsTheServiceCostsOneSwact", symptom: "vim moved",
}, {
	name: "budget", file: "internal/health/budget.go",
	old: "e.Failures++", replacement: "e.Failures = 1",
	pkg: chaos, test: "TestPassingChecksBetweenCrashesDoNotRefillTheBudget", symptom: "never spent",
}, {
	name: "job-barrier", file: "internal/maintenance/barrier.go",
	old: "if admin == state.Unlocked {", replacement: "if admin == state.Unlocked || admin == state.Locking {",
	pkg: "./test/maintenance", test: "TestALockTakesNothingWhileAnApplyRuns", symptom: "should have exited with 1",
}, {
	name: "restart-lease", file: "internal/engine/session.go",
	old: "return max(restartLease, e.configs.whole.Timing.Lease+time.Second)", replacement: "return e.configs.whole.Timing.Lease + 1",
	pkg: chaos, test: "TestRestartingEveryDaemonDisturbsNoService", symptom: "outlast the usual lease",
}, {
	name: "shared-fault-returns", file: "internal/engine/nodechecks.go",
	old: "max(c.failedAt, d.peerBetterSince)", replacement: "c.failedAt",
	pkg: "./internal/sim", test: "TestScenarios", symptom: "shared_gateway_returns",
}, {
	name: "forking-thread", file: "internal/sys/proc/supervisor.go",
	old: "	done := make(chan error, 1)\n", replacement: "	if f != nil {\n		return f()\n	}\n	done := make(chan error, 1)\n",
	pkg: "./internal/sys/proc", test: "TestTreesOutliveTheThreadsThatAskedForThem", symptom: "did not live",
}, {
	name: "dirty-takeover", file: "internal/swact/obstacle.go",
	old: "	case !rec.Dirty:\n", replacement: "	case rec.Epoch > 0:\n",
	pkg: chaos, test: "TestAFenceThatHungNeverFiresLater", symptom: "the first attempt has expired",
}, {
	name: "failed-stop-blocks", file: "internal/swact/obstacle.go",
	old: `	case rec.Stuck != "":`, replacement: `	case rec.Stuck == "never":`,
	pkg: "./internal/sim", test: "TestScenarios", symptom: "failed_stop_blocks_takeover",
}, {
	name: "confirm-the-stop", file: "internal/services/actions.go",
	old: "s.confirmStop(svc, before, v == svc.base)\n		} else {", replacement: "} else {",
	pkg: "./internal/sim", test: "TestScenarios", symptom: "two actives",
}, {
	name: "no-fencing-back", file: "internal/swact/pair.go",
	old: "	case !p.InStep:\n", replacement: "	case p.Node == \"\":\n",
	pkg: "./internal/sim", test: "TestScenarios", symptom: "two clusters",
	also: edit{"internal/swact/pair.go", "if p.InStep {", "if true {"},
}, {
	name: "simulated-deadline", file: "internal/ha/authority.go",
	old: "return a.Grant.Deadline\n", replacement: "return a.Grant.Deadline + 1e9\n",
	pkg: "./internal/sim", test: "TestStorms", symptom: "two actives",
}, {
	name: "simulated-wake-at-the-deadline", file: "internal/guard/core/guard.go",
	old: "max(g.authority.Grant.Deadline, 1)", replacement: "g.authority.Grant.Deadline+1e9",
	pkg: "./internal/sim", test: "TestStorms", symptom: "two actives",
}, {
	name: "simulated-ledger", file: "internal/swact/choose.go",
	old: "	case order >= 0:", replacement: "	case order > 0:",
	pkg: "./internal/sim", test: "TestAFaultThatFollowsTheServiceTriesEachControllerOnce", symptom: "recovery swacts, not",
}, {
	name: "undo-after-the-step-is-dead", file: "internal/strategy/abort.go",
	old: "d.anyTaskStopping() || d.asked", replacement: "d.asked",
	pkg: "./internal/sim", test: "TestStrategiesInStorms", effort: "-seeds=2000", symptom: "was running",
}, {
	name: "step-is-bound-to-its-session", file: "internal/engine/strategy.go",
	old: "	left := w.Deadline", replacement: "	w.Session = e.sessionID()\n	left := w.Deadline",
	pkg: "./internal/sim", test: "TestStrategiesInStorms", symptom: "ran again",
}}
