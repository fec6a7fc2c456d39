package main

const ops = "./test/ops"

func init() {
	mutants = append(mutants, []mutant{{
		name: "pace-of-the-old-lease", file: "internal/engine/session.go",
		old: "timing.Renew = min(timing.Renew, old/8)", replacement: "",
		pkg: "./internal/sim", test: "TestScenarios", symptom: "lapsed",
	}, {
		name: "the-active-stays", file: "internal/reconfig/check.go",
		old: "c.checkHolders(next), ", replacement: "",
		pkg: "./internal/reconfig", test: "TestANodeStaysWhileATakeoverOrAJobWaitsForIt", symptom: "confirm-down",
	}, {
		name: "removal-keeps-quorum", file: "internal/reconfig/check.go",
		old: "2*len(away) >= len(kept)", replacement: "2*len(away) > len(kept)",
		pkg: "./internal/reconfig", test: "TestNoAcceptedRemovalLeavesTheKeptVotersWithoutQuorum", symptom: "kept voters are alive",
	}, {
		name: "no-move-between-domains", file: "internal/reconfig/check.go",
		old: ", c.checkMoves(next)", replacement: "",
		pkg: "./internal/reconfig", test: "TestNothingMovesToADomainWhileItMayRunElsewhere", symptom: "remove it in one change",
	}, {
		name: "recovery-waits", file: "internal/rescue/rewrite.go",
		old: "len(others) == 0 || r.OthersDown", replacement: "true",
		pkg: "./internal/rescue", test: "TestADomainWaitsForWhatAnOldNodeMayStillRun", symptom: "it waits for []",
	}, {
		name: "epochs-jump", file: "internal/rescue/rewrite.go",
		old: "max(was.Epoch+epochJump, uint64(max(0, r.Now.Unix())))", replacement: "was.Epoch",
		also: edit{"internal/rescue/rewrite.go", "max(lineage.MinEpoch, uint64(max(0, r.Now.Unix())))", "0"},
		pkg:  ops, test: "TestRestoreBringsBackWhatWasSaved", symptom: "the epoch went from",
	}, {
		name: "start-from-the-last-config", file: "internal/daemon/file.go",
		old: "datadir.ReadConfig(o.DataDir, file)", replacement: `datadir.ReadConfig(o.DataDir+"/none", file)`,
		pkg: ops, test: "TestAStaleOrBrokenFileAffectsOnlyItsNodesAlarm", symptom: "waited in vain",
	}, {
		name: "wait-for-old-members", file: "internal/state/support.go",
		old: "if !op.Delete && ", replacement: "if false && ",
		pkg: ops, test: "TestWhatAMemberIsTooOldForWaitsUntilItIsUpgraded", symptom: "should be refused",
	}, {
		name: "handover-format", file: "internal/guard/upgrade.go",
		old: `"smd guard handover 1"`, replacement: `"smd guard handover 2"`,
		pkg: ops, test: "TestTheReleaseUpgradesNodeByNode", symptom: "runs the new program",
	}, {
		name: "handed-over-field-name", file: "internal/config/driver_exec.go",
		old: "Notify bool", replacement: "Notify bool `json:\"Ready\"`",
		pkg: ops, test: "TestTheReleaseUpgradesNodeByNode", symptom: "a service was disturbed",
	}, {
		name: "stored-field-name", file: "internal/state/service.go",
		old: "\tTotal    int\n", replacement: "\tTotal    int `json:\"Count\"`\n",
		pkg: ops, test: "TestABackupOfTheReleaseRestores", symptom: "this build misreads ledger/",
	}}...)
}
