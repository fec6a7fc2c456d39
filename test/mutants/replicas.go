package main

// The storms must find the first four by themselves, from the data alone.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-stale-copy-is-barred", file: "internal/replica/choose.go",
		old: "if why := s.Stale(node); why != \"\" {", replacement: "if why := s.Stale(node); false {",
		pkg: sim, test: "TestStormsOfData", effort: "-seeds=400", symptom: "a stale copy is promoted",
	}, {
		name: "an-offline-copy-goes-stale", file: "internal/replica/watch.go",
		old: "\t\td.watchStandby(rec, node, d.standbys[node])\n", replacement: "",
		pkg: sim, test: "TestStormsOfData", effort: "-seeds=400", symptom: "a stale copy is promoted",
	}, {
		name: "a-lagging-copy-goes-stale", file: "internal/replica/watch.go",
		old: "case w.behindSince == 0 || d.waitsUntil(", replacement: "case w.behindSince >= 0 || d.waitsUntil(",
		pkg: sim, test: "TestStormsOfData", effort: "-seeds=400", symptom: "a stale copy is promoted",
	}, {
		name: "a-mark-is-stored", file: "internal/replica/mark.go",
		old: "\trec.Copies[m.Node] = state.Copy{Stale: why, Marked: true, Since: now}\n", replacement: "",
		pkg: sim, test: "TestStormsOfData", effort: "-seeds=400", symptom: "a stale copy is promoted",
	}, {
		name: "the-dead-primary-goes-stale", file: "internal/replica/promote.go",
		old: "case d.View.Sessions.Rev(node) == 0:", replacement: "case d.View.Sessions.Rev(node) < 0:",
		pkg: sim, test: "TestScenarios", symptom: "newest_copy_is_promoted",
	}, {
		name: "the-newest-copy-wins", file: "internal/replica/choose.go",
		old: "position: r.Position.Value}", replacement: "position: 0}",
		pkg: sim, test: "TestScenarios", symptom: "a stale copy is promoted",
	}, {
		name: "a-silent-copy-is-waited-for", file: "internal/replica/choose.go",
		old: "case !m.taken() && !s.mayPassOver(other):", replacement: "case false:",
		pkg: sim, test: "TestScenarios", symptom: "silent_copy_is_not_passed_over",
	}, {
		name: "copies-are-measured-afresh", file: "internal/replica/choose.go",
		old: "r.Answers != s.Question() || ", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "outdated_copy_is_not_promoted",
	}, {
		name: "a-dead-primary-marks-nothing", file: "internal/replica/choose.go",
		old: "\"data-outdated\", \"data-syncing\"}", replacement: "\"data-outdated\", \"data-syncing\", \"data-standalone\"}",
		pkg: sim, test: "TestScenarios", symptom: "primary_that_crashes_for_good_hands_over",
	}, {
		name: "only-mark-current-lifts-a-mark", file: "internal/replica/watch.go",
		old: "!rec.Copies[node].Marked && !d.Service.Synchronous()", replacement: "true",
		pkg: sim, test: "TestScenarios", symptom: "mark_outlasts_the_evidence",
	}, {
		name: "a-deposed-handler-has-no-say", file: "internal/replica/mark.go",
		old: "case m.Epoch != 0 && (", replacement: "case false && (",
		pkg: sim, test: "TestScenarios", symptom: "handler_marks_before_it_goes_on",
	}, {
		name: "the-primary-outlives-the-evidence", file: "internal/replica/watch.go",
		old: "return d.SeenAt >= w.since", replacement: "return true",
		pkg: "./internal/replica", test: "TestACopyGoesStaleOnlyOnceThePrimaryIsSeenWellAfterwards", symptom: "before the primary",
	}, {
		name: "a-recovery-distrusts-the-copies", file: "internal/rescue/rewrite.go",
		old: "\t\tr.distrustCopies(p, v, c)\n", replacement: "",
		pkg: chaos, test: "TestAfterARecoveryNoCopyIsPromotedWithoutAWord", symptom: "no-current-copy",
	}, {
		name: "a-record-follows-a-rename", file: "internal/replica/reconfigure.go",
		old: "if len(from) == 0 || ", replacement: "if !slices.Contains(from, name) || ",
		pkg: sim, test: "TestScenarios", symptom: "a stale copy is promoted",
	}, {
		name: "a-leaving-primary-still-watches", file: "internal/engine/replicas.go",
		old: "if d.armed != 0 && e.view.Active", replacement: "if d.role.Run && e.view.Active",
		pkg: sim, test: "TestScenarios", symptom: "standby_that_dies_during_a_swact_is_stale",
	}, {
		name: "a-pair-that-was-off-distrusts-its-copies", file: "internal/engine/pair.go",
		old: "p.missedNothing = p.inStep", replacement: "p.missedNothing = true",
		pkg: chaos, test: "TestAPairsFencedStandbyIsNotPromotedWithoutAWord", symptom: "the stale copy is not promoted",
	}, {
		name: "an-absent-holder-is-stood-in-for", file: "internal/replica/watch.go",
		old: "!s.View.Online(rec.Primary)", replacement: "false",
		pkg: sim, test: "TestScenarios", symptom: "restart_of_the_daemon_hides_no_dead_standby",
	}, {
		name: "a-join-revives-no-restored-report", file: "internal/replica/upgrade.go",
		old: "_, ofThisSession := v.Report(node)", replacement: "_, ofThisSession := v.Sessions.Get(node)",
		pkg: "./internal/replica", test: "TestARestoredReportLiftsNoDistrustWhenItsNodeJoins", symptom: "a restored copy is current",
	}, {
		name: "an-older-node-voids-the-record", file: "internal/replica/upgrade.go",
		old: "\trec.Used = false\n", replacement: "\trec.Used = true\n",
		pkg: chaos, test: "TestTheLastPrimaryIsPromotedAfterItsUpgradeByAReboot", symptom: "waited in vain",
	}, {
		name: "an-etcd-that-went-back-distrusts-the-copies", file: "internal/engine/lineage.go",
		old: "e.distrustCopies(\"etcd", replacement: "func(string, *state.Change) {}(\"etcd",
		pkg: chaos, test: "TestAfterEtcdWentBackNoStaleCopyIsPromoted", symptom: "the stale copy is not promoted",
	}, {
		name: "an-unmanaged-copy-is-still-judged", file: "internal/services/copy.go",
		old: "case doubted:", replacement: "case false:",
		pkg: chaos, test: "TestAnUnmanagedStandbyThatIsDownBecomesStale", symptom: "the copy is stale",
	}, {
		name: "a-plain-service-is-current-where-it-runs", file: "internal/replica/reconfigure.go",
		old: " && v.Services.Value(state.OnNode(node, s.Name)).State == state.EnabledActive", replacement: "",
		pkg: chaos, test: "TestACopyThatNeverRanThePlainServiceIsNotPromoted", symptom: "the stale copy is not promoted",
	}, {
		name: "a-stopped-service-gets-no-primary", file: "internal/replica/promote.go",
		old: "case d.stopped():", replacement: "case false:",
		pkg: chaos, test: "TestAStopAndAStartPassOverNoSilentCopy", symptom: "the stale copy is not promoted",
	}, {
		name: "a-primary-with-less-data-goes-stale", file: "internal/replica/watch.go",
		old: "m.taken() && m.position > last.position", replacement: "m.taken() && false",
		pkg: chaos, test: "TestAPrimaryThatCameBackWithLessDataStaysBehindWhenTheStandbyGoes", symptom: "its copy is held back",
	}, {
		name: "an-accepted-loss-covers-no-later-service", file: "internal/replica/reconfigure.go",
		old: "joined[domain] && ", replacement: "false && ",
		pkg: chaos, test: "TestALossThatWasAcceptedCoversNoServiceThatComesLater", symptom: "the stale copy is not promoted",
	}, {
		name: "a-record-goes-with-its-resource", file: "internal/replica/reconfigure.go",
		old: "(!staying || owner.ResourceDigest() != rec.Resource)", replacement: "!staying && owner == nil",
		pkg: chaos, test: "TestARenameKeepsAStaleCopyStaleThoughAnotherServiceTakesTheName", symptom: "the stale copy is not promoted",
	}, {
		name: "an-old-report-lifts-no-distrust", file: "internal/replica/upgrade.go",
		old: "return !outdated && ", replacement: "return (outdated || true) && ",
		pkg: chaos, test: "TestABackupFromBeforeAnUpgradePromotesNoCopyWithoutAWord", symptom: "the stale copy is not promoted",
	}, {
		name: "a-stuck-primary-outlives-its-standbys", file: "internal/replica/watch.go",
		old: " && !s.stuck())", replacement: ")",
		pkg: chaos, test: "TestAPrimaryThatCannotBeStoppedLeavesNoAbsentCopyCurrent", symptom: "the stale copy is not promoted",
	}, {
		name: "an-unrecorded-stale-copy-demotes", file: "internal/replica/promote.go",
		old: "\td.limitUnrecordedWrites()\n", replacement: "",
		pkg: chaos, test: "TestAPrimaryServesNoLongerThanItCanRecordAStaleCopy", symptom: "takes no more writes",
	}, {
		name: "a-removed-service-has-stale-standbys", file: "internal/replica/reconfigure.go",
		old: "range s.currentOthers(rec.Primary) {", replacement: "range []string{} {",
		pkg: chaos, test: "TestACopyIsStaleIfItsServiceLeavesTheConfigBeforeThePrimaryStops", symptom: "the stale copy is not promoted",
	}, {
		name: "an-accepted-loss-ends-at-a-restore", file: "internal/engine/replicas.go",
		old: "\treplica.VoidAcceptedLosses(e.view, c)\n", replacement: "",
		pkg: chaos, test: "TestARestoreOfEtcdRepeatsNoAcceptedLoss", symptom: "the stale copy is not promoted",
	}, {
		name: "a-silent-copy-tests-the-store", file: "internal/replica/promote.go",
		old: "\t\td.testStore()\n", replacement: "",
		pkg: chaos, test: "TestAPrimaryServesNoLongerThanTheStoreCanShowThatAStandbyHasDied", symptom: "the stale copy is not promoted",
	}, {
		name: "a-copy-without-its-daemon-goes-stale", file: "internal/replica/watch.go",
		old: "case !d.View.Online(node):", replacement: "case false:",
		pkg: chaos, test: "TestACopyThatWasDownWhileItsOwnDaemonWasAwayIsNotPromoted", symptom: "the stale copy is not promoted",
	}, {
		name: "an-unrecorded-promotion-demotes", file: "internal/replica/promote.go",
		old: "d.putBeforeWatching(rec)", replacement: "d.put(rec)",
		pkg: chaos, test: "TestAPrimaryServesNoLongerThanItCanRecordItsPromotion", symptom: "the stale copy is not promoted",
	}, {
		name: "an-unwatched-primary-keeps-no-copy-current", file: "internal/replica/promote.go",
		old: "\td.limitUnwatchedWrites()\n", replacement: "",
		pkg: chaos, test: "TestAPausedPrimaryWhoseProbeFailsKeepsNoCopyCurrent", symptom: "the stale copy is not promoted",
	}, {
		name: "a-primary-that-missed-the-store-is-seen", file: "internal/services/copy.go",
		old: "if doubt != \"\" {", replacement: "if doubt != \"\" || r.Unrecorded {",
		pkg: chaos, test: "TestAPrimaryWhoseAgentCannotReachTheStoreStillFindsACopyStale", symptom: "the stale copy is not promoted",
	}, {
		name: "an-adopted-unmanaged-copy-can-be-down", file: "internal/services/copy.go",
		old: " && !doubted)", replacement: ")",
		pkg: chaos, test: "TestAnUnmanagedCopyThatDiedWhileItsDaemonRestartedBecomesStale", symptom: "the stale copy is not promoted",
	}, {
		name: "an-unstored-score-is-not-well", file: "internal/replica/alarms.go",
		old: "if r.Unrecorded {", replacement: "if false {",
		pkg: chaos, test: "TestAllIsNotWellWhileAStandbysAgentCannotReachTheStore", symptom: "all is not well",
	}, {
		name: "a-stuck-primary-is-probed", file: "internal/services/watches.go",
		old: " && !s.undemoted(svc)", replacement: "",
		pkg: chaos, test: "TestAPrimaryThatCannotBeStoppedStillFindsThatACopyLags/stuck", symptom: "the stale copy is not promoted",
	}, {
		name: "no-choice-before-a-demotion-is-confirmed", file: "internal/services/copy.go",
		old: " || svc.top.confirming(),", replacement: ",",
		pkg: chaos, test: "TestAPrimaryThatCannotBeStoppedStillFindsThatACopyLags/deaf", symptom: "the stale copy is not promoted",
	}, {
		name: "a-false-stop-of-a-copy-waits-for-its-next-try", file: "internal/services/actions.go",
		old: "if fullStop {", replacement: "if false {",
		pkg: "./internal/sim", test: "TestScenarios/false_stop_of_a_primary_is_never_believed", symptom: "the output differs",
	}, {
		name: "a-slow-false-stop-waits-for-its-next-try", file: "internal/services/actions.go",
		old: "if fullStop {", replacement: "if before.Phase == Stuck {",
		pkg: chaos, test: "TestAPrimaryThatCannotBeStoppedStillFindsThatACopyLags/slow", symptom: "the stale copy is not promoted",
	}, {
		name: "a-demotion-that-is-due-comes-before-the-stop", file: "internal/services/plan.go",
		old: " && p.intents[first].Hold", replacement: "",
		pkg: "./internal/sim", test: "TestScenarios/false_stop_of_a_primary_is_never_believed", symptom: "the output differs",
	}, {
		name: "an-unstored-finding-counts", file: "internal/replica/watch.go",
		old: "case !d.confirms(node, found):", replacement: "case false:",
		pkg: chaos, test: "TestAStandbyThatAloneCannotWriteIsNeitherReadyNorCurrentOnceItIsDown", symptom: "the stale copy is not promoted",
	}, {
		name: "a-notified-primary-is-unwatched", file: "internal/services/copy.go",
		old: "case svc.copy.following != 0 && svc.spec.Agent():", replacement: "case false:",
		pkg: chaos, test: "TestAPrimaryThatIsSlowToTakeANotificationKeepsNoCopyCurrent", symptom: "the stale copy is not promoted",
	}, {
		name: "a-read-only-peer-is-not-ready", file: "internal/status/domains.go",
		old: "case slices.Contains(f.ReadOnly, node):", replacement: "case false:",
		pkg: chaos, test: "TestAStandbyThatAloneCannotWriteIsNeitherReadyNorCurrentOnceItIsDown", symptom: "all is not well",
	}, {
		name: "a-stopped-copy-may-start-again", file: "internal/state/service.go",
		old: ".NeedsNoLease() && !v.StillOff(node)", replacement: ".NeedsNoLease() && !v.StillOff(node) && v.Services.Value(key).State != Disabled",
		pkg: chaos, test: "TestARemovedNodeThatHadStoppedItsCopyKeepsItsServiceFromBecomingAPlainOne", symptom: "db runs once",
	}, {
		name: "no-claim-while-the-store-shrinks", file: "internal/engine/lineage.go",
		old: " || e.pair.shrinking", replacement: "",
		pkg: "./internal/engine", test: "TestANodeThatWasOffClaimsNothingUntilItsShrinkIsRecorded", symptom: "while the store shrinks",
	}, {
		name: "a-reading-does-not-overtake-its-report", file: "internal/engine/replicas.go",
		old: " || e.reportedBehind(set.Service.Domain)", replacement: "",
		pkg: "./internal/sim", test: "TestScenarios/preferred_copy_that_starts_later_is_not_passed_over", symptom: "the output differs",
	}, {
		name: "a-controller-marks-unwatched-copies", file: "internal/engine/housekeeping.go",
		old: " && !e.coordinatingController()", replacement: "",
		pkg: chaos, test: "TestAnOlderWitnessThatIsListedFirstKeepsNoCopyCurrentDuringARestart", symptom: "the stale copy is not promoted",
	}, {
		name: "a-restart-outlasts-its-lease-in-the-record", file: "internal/engine/session.go",
		old: "e.noteAway(away, &c)", replacement: "e.noteAway(false, &c)",
		pkg: chaos, test: "TestACopyThatWasOffWhileThePrimarysDaemonWasAwayIsNotPromoted", symptom: "the stale copy is not promoted",
	}}...)
}
