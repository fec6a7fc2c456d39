package main

// These protect against a disk that is behind what its node has done or said.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-sole-voter-asks-its-peers", file: "internal/ha/raftstore/abstain.go",
		old: " && n.lacks(g.hello.Committed)", replacement: " && false",
		pkg: chaos, test: "TestASoleVoterFromASnapshotYieldsToAPeerThatHasMore", symptom: "the services stay where they are",
	}, {
		name: "a-disk-must-take-the-config", file: "internal/daemon/trial_disk.go",
		old: "return nil, d.saveTrustAgain()", replacement: "return nil, nil",
		pkg: chaos, test: "TestAConfigThatADiskMissesDoublesNoAllActiveService", symptom: "the agent runs once",
	}, {
		name: "a-disk-must-take-the-end-of-optional-quorum", file: "internal/daemon/trial_disk.go",
		old: "|| d.QuorumOptional", replacement: "|| d.QuorumOptional && false",
		pkg: chaos, test: "TestAConfigThatADiskMissesLetsNoNodeTakeAnAddressThatNeedsQuorum", symptom: "the address is in one place",
	}, {
		name: "a-removed-nodes-disk-must-take-the-config", file: "internal/daemon/trial.go",
		old: "slices.Concat(next.Nodes, leavingWithWork(s, next))", replacement: "next.Nodes",
		pkg: chaos, test: "TestARemovalThatADiskMissesDoublesNoAllActiveService", symptom: "the refusal",
	}, {
		name: "a-removed-node-waits-for-its-disk", file: "internal/engine/publish.go",
		old: "return !e.controller() && e.configs.unsaved() != 0", replacement: "return false",
		pkg: chaos, test: "TestARemovedNodeIsRememberedUntilItsDiskKnows", symptom: "the agent runs once",
	}, {
		name: "a-node-reports-what-its-disk-lacks", file: "internal/engine/report.go",
		old: "r.Unsaved = e.configs.unsaved()", replacement: "r.Unsaved = 0",
		pkg: chaos, test: "TestANodeThatCaughtUpOnAFullDiskIsNotForgotten", symptom: "the agent runs once",
	}, {
		name: "an-absent-node-takes-addresses-by-its-disk", file: "internal/reconfig/check_optional.go",
		old: ".BootsBy()", replacement: ".Config",
		pkg: chaos, test: "TestANodeThatCaughtUpOnAFullDiskTakesNoAddressThatNeedsQuorum", symptom: "the address is in one place",
	}, {
		name: "quorum-becomes-required-in-two-changes", file: "internal/reconfig/check_optional.go",
		old: "case before.needsQuorum(address) || !after.needsQuorum(address):", replacement: "case true:",
		pkg: chaos, test: "TestANodeThatIsLostDuringAChangeTakesNoAddressThatNeedsQuorum", symptom: "the address is in one place",
	}, {
		name: "a-refused-config-confirms-no-file", file: "internal/engine/config.go",
		old: "return false // the cluster has another", replacement: "return true // the cluster has another",
		pkg: chaos, test: "TestANodeThatRefusesTheConfigStartsNothingThatADomainHas", symptom: "the agent runs once",
	}, {
		name: "a-shrink-outlasts-its-daemon", file: "internal/engine/lineage.go",
		old: "&& !e.pair.missedNothing", replacement: "&& e.pair.off && !e.pair.missedNothing",
		pkg: chaos, test: "TestADaemonThatRestartsWhileItGoesOnAlonePromotesNoStaleCopy", symptom: "the stale copy is not promoted",
	}}...)
}
