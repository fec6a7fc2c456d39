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
		name: "each-node-remembers-what-was-promotable", file: "internal/engine/lineage.go",
		old: "stored.ID != known.ID && e.distrustForgottenCopies()", replacement: "false",
		pkg: chaos, test: "TestAfterEtcdWentBackAServiceThatTheSnapshotLacksHasOnlyStaleCopies", symptom: "the stale copy is not promoted",
	}, {
		name: "each-node-awaits-whom-it-remembers", file: "internal/engine/lineage.go",
		old: ", maps.Keys(e.memory.Controllers))", replacement: ", slices.Values([]string{}))",
		pkg: chaos, test: "TestAfterEtcdWentBackANodeWithoutCertificatesAwaitsAControllerThatTheSnapshotLacks", symptom: "on one node at most",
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
		name: "a-claim-counts-on-who-is-absent", file: "internal/swact/takeover.go",
		old: "	d.View.Sessions.RequireNoWrites(d.change())\n", replacement: "",
		pkg: "./internal/swact", test: "TestAClaimFailsIfANodeJoinsWhileItIsOnItsWay", symptom: "the claim got <nil>",
	}, {
		name: "no-order-fences-out-of-turn", file: "internal/engine/pair.go",
		old: `!o.ConfirmDown && e.pairFacts().OutOfTurn() != ""`, replacement: "false",
		pkg: chaos, test: "TestAnOrderToFenceAPeerThatMissedAChangeOfDelayPowersOnlyOneOff", symptom: "both nodes are off",
	}}...)
}
