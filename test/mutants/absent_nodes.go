package main

// These protect against what a node does while the others cannot see it.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-stopped-service-outlives-its-lease", file: "internal/state/service.go",
		old: ".NeedsNoLease() && !v.StillOff(node)", replacement: ".NeedsNoLease() && !v.StillOff(node) && v.Services.Value(key).State != Disabled",
		pkg: chaos, test: "TestASpareDoesNotSpeakForANodeThatWasShutDown", symptom: "the agent runs once",
	}, {
		name: "a-replaced-machine-starts-what-it-stopped", file: "internal/services/publish.go",
		old: " && s.Identity.SameMachine(r.Of)", replacement: "",
		pkg: chaos, test: "TestASpareDoesNotSpeakForANodeThatWasShutDown", symptom: "the agent runs once",
	}, {
		name: "a-spare-keeps-the-return-of-its-original", file: "internal/state/fence.go",
		old: "> rev && !heard", replacement: "> rev && (!heard || true)",
		pkg: chaos, test: "TestASpareDoesNotSpeakForANodeThatWasConfirmedDownAndHeardAgain", symptom: "the agent runs once",
	}, {
		name: "the-peers-are-asked-again-once-the-store-answers", file: "internal/engine/rivals.go",
		old: "e.calls.fresh && !r.roundFresh", replacement: "false",
		pkg: "./internal/engine", test: "TestASilentPeerIsAskedAgainOnceTheNodeReachesTheStore", symptom: "it may claim",
	}, {
		name: "a-hanging-call-begins-again", file: "internal/daemon/introduce.go",
		old: "d.dialIntro(ctx, node, relinked)", replacement: "d.dialIntro(ctx, node, nil)",
		pkg: chaos, test: "TestAnOldNodeWhoseLinkComesUpLateAsksAgainBeforeItClaims", symptom: "the old node has started web",
	}, {
		name: "a-call-that-fails-as-a-link-comes-up-is-no-answer", file: "internal/daemon/introduce.go",
		old: "failed != d.introducer.current.Load()", replacement: "failed == nil && err == nil",
		pkg: chaos, test: "TestAnOldNodeTakesNoFailureFromBeforeItsLinkCameUpForAnAnswer", symptom: "the old node has started web",
	}, {
		name: "a-late-round-outlasts-the-next-arp-request", file: "internal/engine/rivals.go",
		old: "max(r.roundBegan, r.reachableAt)", replacement: "r.roundBegan",
		pkg: "./internal/engine", test: "TestASilentPeerIsAskedAgainOnceTheNodeReachesTheStore", symptom: "only now looked",
	}, {
		name: "a-peer-tells-a-machine-that-it-is-replaced", file: "internal/engine/rivals.go",
		old: "own.Holders = e.holders()", replacement: "",
		pkg: chaos, test: "TestAReplacedMachineThatReturnsRunsNothing", symptom: "the agent runs once",
	}, {
		name: "the-store-tells-a-machine-that-it-is-replaced", file: "internal/engine/name.go",
		old: "return !e.Continues(e.view.Sessions.Value(e.Node).Identity)", replacement: "return false",
		pkg: chaos, test: "TestAReplacedMachineThatReturnsToEtcdRunsNothing", symptom: "the agent runs once",
	}, {
		name: "a-second-machine-is-heard-too", file: "internal/state/fence.go",
		old: "!heard.Continues(v.Returns.Value(node).Of)", replacement: "false",
		pkg: chaos, test: "TestASpareThatWasHeardFirstHidesNoReturnOfItsOriginal", symptom: "the agent runs once",
	}, {
		name: "a-changed-service-is-looked-for-first", file: "internal/services/configure.go",
		old: "unknown := svc.base.Phase < Down", replacement: "unknown := svc.removed && svc.base.Phase < Down",
		pkg: chaos, test: "TestAnOutgoingAllActiveServiceIsLookedForAfterItsGuardHasDied", symptom: "busy runs once",
	}, {
		name: "an-outgoing-service-waits-for-no-other-to-be-probed", file: "internal/services/replace.go",
		old: " && !svc.outdated()", replacement: "",
		also: edit{"internal/services/adopt.go", "= replacement, established", "= replacement, established && false"},
		pkg:  chaos, test: "TestAnOutgoingAllActiveServiceIsLookedForAfterItsGuardHasDied", symptom: "busy runs once",
	}, {
		name: "a-new-guard-looks-for-what-was-established", file: "internal/services/adopt.go",
		old: "= replacement, established", replacement: "= replacement, established && false",
		pkg: chaos, test: "TestAFailedStopHidesNoOtherServiceFromTheNextGuard", symptom: "the other service is watched",
	}, {
		name: "an-outgoing-service-outlasts-guard-and-daemon", file: "internal/services/unfinished.go",
		old: "s.startedAs(&spec, s.isUp)", replacement: "_ = spec",
		pkg: chaos, test: "TestAnOutgoingAllActiveServiceIsStoppedThoughSmdIsKilledMeanwhile", symptom: "busy runs once",
	}, {
		name: "a-deleted-agent-is-no-stop-to-the-next-guard", file: "internal/driver/agent/started.go",
		old: "a.left = same &&", replacement: "a.left = false && same &&",
		pkg: chaos, test: "TestAnAllActiveServiceThatLosesItsScriptDoesNotCountAsStopped", symptom: "busy runs once",
	}, {
		name: "a-stop-that-the-disk-missed-spares-the-successor", file: "internal/services/adopt.go",
		old: "s.dropSucceeded(units)", replacement: "",
		pkg: chaos, test: "TestAServiceThatStoppedWhileTheDiskWasFullDoesNotEndItsSuccessor", symptom: "the successor runs on",
	}, {
		name: "a-new-daemon-looks-for-what-was-established", file: "internal/services/unfinished.go",
		old: "= sameConfig &&", replacement: "= false &&",
		pkg: chaos, test: "TestAFailedStopHidesNoOtherServiceFromTheNextGuard", symptom: "the other service is watched",
	}, {
		name: "a-new-daemon-starts-what-was-established", file: "internal/services/unfinished.go",
		old: "= sameConfig &&", replacement: "= false &&",
		pkg: chaos, test: "TestAFailedStopKeepsNoDomainFromANodeWhoseDaemonHasRestarted", symptom: "waited in vain until idle",
	}, {
		name: "a-new-daemon-holds-back-what-waited", file: "internal/services/unfinished.go",
		old: "if !svc.established || ", replacement: "if ",
		pkg: "./internal/services", test: "TestTheNextDaemonHoldsASuccessorBackToo", symptom: "probe new",
	}, {
		name: "a-new-daemon-holds-back-what-was-changed", file: "internal/services/unfinished.go",
		old: " || svc.replacement != nil {", replacement: " {",
		pkg: "./internal/services", test: "TestTheNextDaemonHoldsASuccessorBackToo", symptom: "probe changed",
	}, {
		name: "the-memory-goes-before-the-config", file: "internal/daemon/trust.go",
		old: "if err := d.writeUnfinished(); err != nil {", replacement: "if err := d.writeUnfinished(); err != nil && false {",
		pkg: chaos, test: "TestANodeSavesNoConfigWithoutWhatItHasYetToStop", symptom: "cannot save it",
	}, {
		name: "a-disk-must-take-a-new-agent", file: "internal/daemon/trial_disk.go",
		old: "service = bringsSurvivor(running, next, d.Node)", replacement: "",
		pkg: chaos, test: "TestNoAllActiveAgentIsAddedToANodeThatCouldForgetIt", symptom: "busy runs once",
		also: edit{"internal/services/publish.go", "stuck || r.Unsaved", "stuck || false && r.Unsaved"},
	}, {
		name: "the-store-remembers-a-failed-stop", file: "internal/services/publish.go",
		old: " || s.dropped[name]:", replacement: " || true:",
		pkg: chaos, test: "TestAFailedStopThatAFullDiskHasMissedIsRememberedByTheStore", symptom: "busy runs once",
	}, {
		name: "the-store-remembers-what-a-disk-has-missed", file: "internal/services/describe.go",
		old: "r.Unsaved = !svc.saved", replacement: "r.Unsaved = false",
		pkg: chaos, test: "TestAServiceThatAFullDiskHasMissedIsRememberedByTheStore", symptom: "busy runs once",
	}, {
		name: "an-outgoing-service-in-doubt-is-stopped", file: "internal/services/actions.go",
		old: " && !svc.outdated():", replacement: ":",
		pkg: chaos, test: "TestAnOutgoingServiceWhoseProbeFailsDoesNotCountAsStopped", symptom: "busy runs once",
	}, {
		name: "a-service-that-waited-is-looked-for-at-its-removal", file: "internal/services/configure.go",
		old: "svc.probeDeferred && !svc.added", replacement: "false",
		pkg: chaos, test: "TestAServiceThatStartedWhileTheDiskWasFullIsLookedForAtItsRemoval", symptom: "busy runs once",
	}, {
		name: "another-instance-is-no-successor", file: "internal/config/driver.go",
		old: "|| maps.Equal(s.LSB.Env, other.LSB.Env)", replacement: "|| maps.Equal(s.LSB.Env, s.LSB.Env)",
		pkg: chaos, test: "TestAnOutgoingServiceIsNotTakenForAnotherInstanceOfItsScript", symptom: "busy runs once",
	}}...)
}
