package main

func init() {
	const ops = "./test/ops"
	mutants = append(mutants, []mutant{{
		name: "a-rescue-awaits-its-own-name", file: "internal/rescue/rewrite.go",
		old: " || slices.Contains(cfg.Controllers(), r.Node))", replacement: ")",
		pkg: ops, test: "TestARecoveryFromACopyOfAStandbyWaitsForTheOriginal", symptom: "web runs once",
	}, {
		name: "a-rescue-admits-no-new-service", file: "internal/reconfig/check_moves.go",
		old: `c.oldController(); node != ""`, replacement: `c.oldController(); node == "none"`,
		pkg: ops, test: "TestADomainThatIsAddedAfterARecoveryWaitsForTheOldControllers", symptom: "late runs once",
	}, {
		name: "a-rescue-awaits-unknown-domains", file: "internal/rescue/rewrite.go",
		old: "r.awaitUnknownDomains(p, configs, v, c)", replacement: "error(nil)",
		pkg: chaos, test: "TestADomainThatIsAddedAfterARestoreOfOnlyAddressesWaitsForTheOldControllers", symptom: "late runs once",
	}, {
		name: "a-rescue-doubts-a-changed-fence", file: "internal/rescue/rewrite.go",
		old: " || mayBeReplaced(configs, node)", replacement: "",
		pkg: ops, test: "TestARecoveryCountsNoFenceThatTheFileHasReplaced", symptom: "web runs once",
	}, {
		name: "a-rescue-counts-the-files-controllers", file: "internal/rescue/rewrite.go",
		old: "return len(cfg.Controllers()) > 1", replacement: "return len(old.Controllers()) > 1",
		pkg: ops, test: "TestARecoveryDistrustsCopiesIfOnlyTheFileListsASecondController", symptom: "the stale copy is not promoted",
	}, {
		name: "an-older-etcd-awaits-whom-it-had", file: "internal/engine/lineage.go",
		old: "maps.Copy(all, e.memory.Lineage.Awaited)\n\tmaps.Copy(all, awaited)", replacement: "",
		also: edit{"internal/engine/lineage.go", ", maps.Keys(e.memory.Controllers))", ", slices.Values([]string{}))"},
		pkg:  chaos, test: "TestAfterEtcdWentBackRemovingAControllerEndsNoWaitForIt", symptom: "on one node at most",
	}, {
		name: "an-older-etcd-believes-no-spare", file: "internal/engine/lineage.go",
		old: " && e.view.Reports.Value(node).Identity.Continues(all[node])", replacement: "",
		pkg: chaos, test: "TestAfterEtcdWentBackASpareEndsNoWaitForItsOriginal", symptom: "on one node at most",
	}, {
		name: "an-older-record-speaks-for-nobody", file: "internal/engine/publish.go",
		old: " && record.Epoch > e.view.Lineages.Value(state.Current).MinEpoch", replacement: "",
		pkg: chaos, test: "TestAfterEtcdWentBackATakeoverWaitsForAnAgentThatTheSnapshotLacks", symptom: "on one node at most",
	}, {
		name: "believe-a-peer-that-has-seen-more", file: "internal/engine/rivals.go",
		old: "own.Seen = e.memory.seen(e.Node)", replacement: "",
		pkg: chaos, test: "TestANodeThatWasOffSinceTheSnapshotWaitsForThePeersAgent", symptom: "on one node at most",
	}, {
		name: "a-copy-of-etcd-distrusts-the-copies", file: "internal/engine/lineage.go",
		old: "if want.Unsettled || stored.Unsettled {", replacement: "if l.behind {",
		pkg: chaos, test: "TestARestoredEtcdIsNoMereCopyThoughTheFirstNodeToSeeItCannotTell", symptom: "the stale copy is not promoted",
	}, {
		name: "each-node-adds-whom-it-awaits", file: "internal/engine/lineage.go",
		old: "want.Awaited = e.controllerIdentities(stored.Awaited)", replacement: "want.Awaited = stored.Awaited; if want.ID != stored.ID { want.Awaited = e.controllerIdentities(stored.Awaited) }",
		pkg: chaos, test: "TestAfterEtcdWentBackAControllerThatOnlyOneNodeKnowsOfIsAwaited", symptom: "on one node at most",
	}, {
		name: "each-node-remembers-who-the-controllers-were", file: "internal/engine/lineage.go",
		old: "Awaited[node], e.memory.Controllers[node])", replacement: "Awaited[node])",
		pkg: chaos, test: "TestAfterEtcdWentBackASpareEndsNoWaitForAControllerThatTheSnapshotLacks", symptom: "on one node at most",
	}, {
		name: "a-replaced-node-may-take-an-address", file: "internal/services/publish.go",
		old: "if r.NeedsNoQuorum {", replacement: "if false {",
		pkg: chaos, test: "TestASpareDoesNotHearForItsOriginalThatQuorumIsRequired", symptom: "the refusal",
	}}...)
}
