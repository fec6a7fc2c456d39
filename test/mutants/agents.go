package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "attribute-bounded-when-read", file: "internal/attribute/attribute.go",
		old: "if !t.alphabet.holds(value) {", replacement: "if false {",
		pkg: "./internal/attribute", test: "TestAValueThatCouldRunACommandIsNeitherWrittenNorRead", symptom: "reached the agent",
	}, {
		name: "standbys-follow-only-controllers", file: "internal/attribute/primary.go",
		old: "slices.Contains(hosts, host)", replacement: "host != \"\"",
		pkg: "./internal/attribute", test: "TestStandbysArePointedOnlyAtAController", symptom: "reads as",
	}, {
		name: "reading-a-score-shows-scores", file: "internal/attribute/attribute.go",
		old: "\t\tc.noteScores(t, change)\n", replacement: "",
		pkg: "./internal/attribute", test: "TestAnyCallThatTouchesAScoreShowsThatTheServiceHasScores", symptom: "has no scores",
	}, {
		name: "demotion-needs-no-store", file: "internal/driver/agent/agent.go",
		old: "call.Action == driver.Stop || call.Action == driver.Demote || (", replacement: "call.Action == driver.Stop || (",
		pkg: "./test/agents", test: "TestAPrimaryThatLosesItsLeaseIsDemotedQuickly", symptom: "has not ended",
	}, {
		name: "unstored-score-is-no-measurement", file: "internal/driver/agent/agent.go",
		old: "r.Unrecorded = end.missedStore()", replacement: "r.Unrecorded = false",
		pkg: "./test/agents", test: "TestAScoreThatCouldNotBeStoredIsNoMeasurement", symptom: "old score",
	}, {
		name: "unstored-score-makes-a-copy-stale", file: "internal/services/copy.go",
		old: "Unrecorded: c.found.Unrecorded", replacement: "Unrecorded: false",
		pkg: "./test/agents", test: "TestACopyWhoseScoreCannotBeStoredGoesStale", symptom: "the copy is stale",
	}, {
		name: "an-older-witness-hides-no-score", file: "internal/state/support.go",
		old: "n.Witness &&", replacement: "false &&",
		pkg: chaos, test: "TestAnOlderWitnessKeepsNoCopyCurrentThatHasLostItsScore", symptom: "the stale copy is not promoted",
	}, {
		name: "copy-from-before-scores-needs-none", file: "internal/driver/agent/copy.go",
		old: "r.ScoreUnknown = a.memory.ScoreUnknown", replacement: "r.ScoreUnknown = false",
		pkg: "./test/agents", test: "TestStatefulKeepsWorkingThroughAnUpgrade", symptom: "no promotion score",
	}, {
		name: "older-controller-is-not-stale", file: "internal/replica/set.go",
		old: "!entry.Marked && s.untracked()", replacement: "false",
		pkg: "./internal/replica", test: "TestOnlyAMarkCountsWhileAControllerKeepsNoTrack", symptom: "is stale",
	}, {
		name: "failed-promotion-is-no-primary", file: "internal/replica/set.go",
		old: "if rec.Served {", replacement: "if true {",
		pkg: "./test/agents", test: "TestACopyWhosePromotionFailedIsNotTakenForTheLastPrimary", symptom: "masters holds",
	}, {
		name: "notification-about-a-dead-primary", file: "internal/guard/core/action.go",
		old: "want.Copies.Deposes(u.spec.Copies)", replacement: "false",
		pkg: "./test/agents", test: "TestANotificationAboutADeadPrimaryHoldsUpNoFailover", symptom: "promoted again",
	}, {
		name: "drbd-needs-its-highest-score", file: "internal/config/driver_ocf.go",
		old: "\treturn connected\n", replacement: "\treturn min(connected, 1)\n",
		pkg: "./test/agents", test: "TestDRBDStandbyIsReadyOnlyWhileItIsUpToDateAndConnected", symptom: "not ready with",
	}, {
		name: "only-the-holder-recovers-a-primary", file: "internal/driver/agent/copy.go",
		old: "call.HoldsEpoch()", replacement: "true",
		pkg: "./internal/guard", test: "TestOnlyTheEpochsHolderIsToldToRecoverItsPrimary", symptom: "is to be promoted",
	}, {
		name: "failed-pre-demote-is-checked", file: "internal/driver/agent/copy.go",
		old: "announced.OK() || !r.OK()", replacement: "true",
		pkg: "./internal/guard", test: "TestADemotionWhoseNotificationFailsIsChecked", symptom: "counts as demoted",
	}, {
		name: "a-demotion-without-meta-data-is-checked", file: "internal/driver/agent/copy.go",
		old: "described == nil {", replacement: "described == nil && false {",
		pkg: "./test/drivers", test: "TestANewGuardMakesSureOfADemotionThatItCannotAnnounce", symptom: "the end of the writing",
	}, {
		name: "a-demotion-that-names-no-node-is-checked", file: "internal/driver/agent/copy.go",
		old: "r.OK() && len(call.Copies.Nodes) == 0", replacement: "false",
		pkg: "./test/drivers", test: "TestANewGuardMakesSureOfADemotionThatItCannotAnnounce", symptom: "the end of the writing",
	}, {
		name: "stop-after-a-lapse-is-bounded", file: "internal/driver/agent/timeouts.go",
		old: "return min(timeout, assumed)", replacement: "return timeout",
		pkg: "./internal/guard", test: "TestAStopAfterALapseEndsBeforeTheTakeover", symptom: "outlasts the assumption",
	}, {
		name: "agent-times-itself", file: "internal/guard/act.go",
		old: "!traits.SelfTimed", replacement: "true",
		pkg: "./internal/guard", test: "TestAnAgentMayTakeAsLongAsItAdvertises", symptom: "timed out",
	}, {
		name: "a-living-daemon-is-not-stopped", file: "internal/driver/agent/agent.go",
		old: "a.pids.survivor(ctx, action != driver.Probe || a.demoting)", replacement: "0",
		pkg: "./test/chaos", test: "TestADaemonWhosePIDFileIsRemovedIsNotTakenForStopped", symptom: "did not stay true",
	}, {
		name: "a-living-primary-is-not-demoted", file: "internal/driver/agent/agent.go",
		old: "left = driver.Promoted", replacement: "",
		pkg: "./test/chaos", test: "TestAPrimaryWhosePIDFileIsRemovedIsNotTakenForDemoted", symptom: "did not stay true",
	}, {
		name: "a-demotion-waits-for-the-exit", file: "internal/driver/agent/agent.go",
		old: "action != driver.Probe || a.demoting", replacement: "action != driver.Probe",
		pkg: "./test/chaos", test: "TestADemotionByAStopLastsUntilTheDaemonHasExited", symptom: "failed to stop",
	}, {
		name: "a-failed-start-leaves-a-daemon", file: "internal/driver/agent/pidfile.go",
		old: "started || f != *w.stale", replacement: "started",
		pkg: "./test/chaos", test: "TestTheStopAfterAFailedStartLastsUntilTheDaemonHasExited", symptom: "busy was on controller-1",
	}, {
		name: "an-old-pid-file-holds-up-no-stop", file: "internal/driver/agent/pidfile.go",
		old: "w.doubted = f", replacement: "",
		pkg: "./test/chaos", test: "TestAPIDFileFromBeforeTheStartHoldsUpNoStop", symptom: "still runs",
	}, {
		name: "failed-meta-data-is-asked-for-again", file: "internal/driver/agent/metadata.go",
		old: "if d.metadata == nil {", replacement: "if ctx.Err() != nil {",
		pkg: chaos, test: "TestACopyWhoseAgentLackedItsLibraryAtFirstStillFollows", symptom: "never followed",
	}, {
		name: "late-meta-data-drops-no-notification", file: "internal/driver/agent/copy.go",
		old: "described != nil && !described.offers", replacement: "!described.offers",
		pkg: chaos, test: "TestACopyWhoseMetaDataIsLateStillFollows", symptom: "never followed",
	}, {
		name: "empty-meta-data-drops-no-notification", file: "internal/driver/agent/metadata.go",
		old: "d.metadata = parseMetadata(printed)", replacement: `d.metadata = parseMetadata(printed + "<resource-agent />")`,
		pkg: chaos, test: "TestACopyWhoseMetaDataIsEmptyStillFollows", symptom: "never followed",
	}, {
		name: "an-agent-may-lack-meta-data-and-notify", file: "internal/driver/agent/copy.go",
		old: "described == nil && code == refusal", replacement: "false && code == refusal",
		pkg: chaos, test: "TestAnAgentThatKnowsNeitherMetaDataNorNotifyFailsOver", symptom: "all is well",
	}, {
		name: "the-next-guard-knows-an-agents-daemon", file: "internal/driver/agent/agent.go",
		old: "\ta.recallProcesses(call)\n", replacement: "",
		pkg: chaos, test: "TestADaemonWhosePIDFileIsRemovedIsRememberedByTheNextGuard", symptom: "busy runs once",
	}}...)
}
