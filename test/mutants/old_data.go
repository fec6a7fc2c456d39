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
		name: "a-rescue-doubts-a-changed-fence", file: "internal/rescue/rewrite.go",
		old: " || mayBeReplaced(configs, node)", replacement: "",
		pkg: ops, test: "TestARecoveryCountsNoFenceThatTheFileHasReplaced", symptom: "web runs once",
	}, {
		name: "a-rescue-counts-the-files-controllers", file: "internal/rescue/rewrite.go",
		old: "return len(cfg.Controllers()) > 1", replacement: "return len(old.Controllers()) > 1",
		pkg: ops, test: "TestARecoveryDistrustsCopiesIfOnlyTheFileListsASecondController", symptom: "the stale copy is not promoted",
	}}...)
}
