package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "a-rescue-drops-no-controller", file: "internal/rescue/awaited.go",
		old: `return fmt.Errorf("%s may still run a domain that`, replacement: `_ = fmt.Errorf("%s may still run a domain that`,
		pkg: chaos, test: "TestARestoreForgetsNoControllerThatItsFileDrops", symptom: "late runs once",
	}, {
		name: "a-rescue-distrusts-the-files-copies", file: "internal/rescue/rewrite.go",
		old: "c, p.Config, r.File)", replacement: "c, p.Config)",
		pkg: chaos, test: "TestAfterARestoreThatKeepsItsConfigAServiceOfTheFileHasOnlyStaleCopies", symptom: "the stale copy is not promoted",
	}, {
		name: "a-spare-records-a-copy-before-it-joins", file: "internal/engine/session.go",
		old: "e.wouldHideOriginal() || ", replacement: "",
		pkg: chaos, test: "TestASpareThatIsTheFirstToReachACopyOfEtcdAwaitsItsOriginal", symptom: "has not waited for its original",
	}, {
		name: "each-node-remembers-what-was-promotable", file: "internal/engine/lineage.go",
		old: "stored.ID != known.ID && e.distrustForgottenCopies()", replacement: "false",
		pkg: chaos, test: "TestAfterEtcdWentBackAServiceThatTheSnapshotLacksHasOnlyStaleCopies", symptom: "the stale copy is not promoted",
	}, {
		name: "each-node-awaits-whom-it-remembers", file: "internal/engine/lineage.go",
		old: ", maps.Keys(e.memory.Controllers))", replacement: ", slices.Values([]string{}))",
		pkg: chaos, test: "TestAfterEtcdWentBackANodeAwaitsAControllerThoughItsConfigWasReplaced", symptom: "on one node at most",
	}, {
		name: "a-wait-outlasts-a-second-restore", file: "internal/engine/lineage.go",
		old: "maps.Copy(all, e.memory.Lineage.Awaited)", replacement: "",
		pkg: chaos, test: "TestASecondRestoreOfEtcdForgetsNoAwaitedController", symptom: "on one node at most",
	}, {
		name: "one-config-at-a-time-runs-domains", file: "internal/engine/report.go",
		old: "e.configFork(name)", replacement: `""`,
		pkg: chaos, test: "TestAfterEtcdWentBackANodeWithTheOlderConfigClaimsNothing", symptom: "on one node at most",
	}, {
		name: "no-change-skips-a-forked-config", file: "internal/reconfig/apply.go",
		old: ", c.checkFork(r))", replacement: ")",
		pkg: chaos, test: "TestAfterEtcdWentBackANodeWithTheNewerConfigClaimsNothingBesideAnActive", symptom: "the refusal",
	}, {
		name: "no-config-goes-back-with-etcd", file: "internal/engine/trust.go",
		old: "known.LeadsTo(stored)", replacement: "true",
		pkg: chaos, test: "TestAfterEtcdWentBackNodesWithoutCertificatesMoveNoServiceBack", symptom: "on one node at most",
	}, {
		name: "no-config-comes-from-another-cluster", file: "internal/engine/trust.go",
		old: " && !e.inForeignEtcd()", replacement: "",
		pkg: "./internal/engine", test: "TestWithoutCertificatesANodeTakesOnlyLaterConfigsOfItsOwnEtcd", symptom: "trusted is true",
	}, {
		name: "a-leftover-counts-across-a-fork", file: "internal/reconfig/fork.go",
		old: "l.Node == node && l.Domain != domain", replacement: "false",
		pkg: chaos, test: "TestAfterEtcdWentBackALeftoverOfAnUnrecordedDomainIsAwaited", symptom: "on one node at most",
	}, {
		name: "an-older-config-prunes-nothing", file: "internal/engine/members.go",
		old: " || e.lacksLostConfig()", replacement: "",
		pkg: chaos, test: "TestAfterEtcdWentBackALeftoverOfAControllerThatTheSnapshotLacksIsAwaited", symptom: "on one node at most",
	}, {
		name: "an-older-config-starts-nothing-exclusive", file: "internal/engine/engine.go",
		old: "	e.followFork()\n", replacement: "",
		pkg: chaos, test: "TestAfterEtcdWentBackANewMachineStartsNothingThatIsNoLongerAllActive", symptom: "on one node at most",
	}, {
		name: "all-active-counts-across-a-fork", file: "internal/reconfig/fork.go",
		old: "s.Domain == domain && c.outlivesLease(key, s)", replacement: "false",
		pkg: chaos, test: "TestAfterEtcdWentBackNoDomainStartsWhatAnOlderConfigRunsAsAllActive", symptom: "on one node at most",
	}, {
		name: "each-node-remembers-removed-copies", file: "internal/engine/lineage.go",
		old: "names = append(names, name)", replacement: "_ = name",
		pkg: chaos, test: "TestAfterEtcdWentBackAServiceThatCameAndWentHasOnlyStaleCopies", symptom: "the stale copy is not promoted",
	}, {
		name: "two-restores-are-one-cluster", file: "internal/engine/lineage.go",
		old: "case stored.BranchesFrom(known):", replacement: "case false:",
		also: edit{"internal/engine/lineage.go", "stored.ID != known.ID && e.distrustForgottenCopies()", "false"},
		pkg:  chaos, test: "TestASecondRestoreOfEtcdShutsOutNoNodeThatSawTheFirst", symptom: "the stale copy is not promoted",
	}, {
		name: "only-revisions-wait-to-be-written", file: "internal/engine/rivals.go",
		old: "e.out.MemoryIsNews || !reflect.DeepEqual(memory, r.saved)", replacement: "false",
		pkg: "./internal/engine", test: "TestOnlyEtcdsRevisionsAreNoNewsForTheMemory", symptom: "news is false",
	}, {
		name: "a-claim-counts-on-who-is-absent", file: "internal/swact/takeover.go",
		old: "	d.View.Sessions.RequireNoWrites(d.change())\n", replacement: "",
		pkg: "./internal/swact", test: "TestAClaimFailsIfANodeJoinsWhileItIsOnItsWay", symptom: "the claim got <nil>",
	}, {
		name: "a-missed-change-of-delay-stops-the-turns", file: "internal/swact/pair.go",
		old: `case p.OutOfTurn() != "":`, replacement: "case false:",
		pkg: chaos, test: "TestAChangeOfDelayThatTheActiveMissesKeepsTheTurnsOfAPairApart", symptom: "both nodes are off",
	}, {
		name: "no-order-fences-out-of-turn", file: "internal/engine/pair.go",
		old: `!o.ConfirmDown && e.pairFacts().OutOfTurn() != ""`, replacement: "false",
		pkg: chaos, test: "TestAnOrderToFenceAPeerThatMissedAChangeOfDelayPowersOnlyOneOff", symptom: "both nodes are off",
	}, {
		name: "two-machines-of-one-name-need-a-word", file: "internal/engine/lineage.go",
		old: "return !first.Continues(other)", replacement: "return false",
		pkg: chaos, test: "TestASpareThatJoinsARestoredEtcdFirstEndsNoWaitForItsOriginal", symptom: "on one node at most",
	}, {
		name: "a-restore-is-the-first-thing-recorded", file: "internal/engine/calls.go",
		old: "if e.lacksRemembered() {", replacement: "if false {",
		pkg: chaos, test: "TestARestartForgetsNoRestoreOfEtcdThatIsYetToBeRecorded", symptom: "on one node at most",
	}, {
		name: "a-node-remembers-every-nodes-writes", file: "internal/engine/lineage.go",
		old: "m.Writes[node] = e.view.Clocks.Rev(node)", replacement: "m.Writes[node] = 0",
		pkg: chaos, test: "TestAControllerThatJoinedAfterTheSnapshotNoticesARestoreOfASharedEtcd", symptom: "the restore is noticed",
	}, {
		name: "a-missing-first-write-shows-a-restore", file: "internal/engine/lineage.go",
		old: "return member && ", replacement: "return false && member && ",
		pkg: chaos, test: "TestANodeBelievesAPeerThatFirstStartedAfterTheSnapshot", symptom: "on one node at most",
	}, {
		name: "a-refused-password-is-not-tried-at-once", file: "internal/ha/etcdstore/login.go",
		old: "time.Since(last.at) < refusalPause", replacement: "false",
		pkg: chaos, test: "TestAWrongEtcdPasswordIsNamedUntilItIsMended", symptom: "etcd had to check",
	}, {
		name: "a-slow-login-outlasts-its-call", file: "internal/ha/etcdstore/login.go",
		old: "context.WithoutCancel(ctx)", replacement: "ctx",
		pkg: "./internal/ha/etcdstore", test: "TestALoginThatOutlastsItsCallServesTheNext", symptom: "the next call",
	}, {
		name: "a-restore-ends-no-wait-of-its-backup", file: "internal/rescue/rewrite.go",
		old: ".Unsettled && !r.OthersDown", replacement: ".Unsettled && false",
		pkg: chaos, test: "TestARestoreForgetsNoControllerThatItsBackupAwaits", symptom: "on one node at most",
	}}...)
}
