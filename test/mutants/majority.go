package main

// These keep services running without a majority, and only where that is safe.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-leaver-hands-its-vote-over", file: "internal/engine/store_goal.go",
		old: `Leaving: e.leavers("")`, replacement: "Leaving: nil",
		pkg: "./test/chaos", test: "TestAShutdownNeverStopsTheSurvivor", symptom: "web runs on",
	}, {
		name: "a-leaver-waits-until-its-vote-is-gone", file: "internal/engine/ending.go",
		old: " && !e.quorumNeedsNode()", replacement: "",
		pkg: "./test/chaos", test: "TestAShutdownNeverStopsTheSurvivor", symptom: "web runs on",
	}, {
		name: "the-absent-lose-their-votes-first", file: "internal/ha/votes.go",
		old: "absent >= 0 {", replacement: "absent >= len(members) {",
		pkg: "./internal/ha", test: "TestVotesAreHandedOverInStepsThatCanBeCommitted", symptom: "no majority could commit",
	}, {
		name: "a-lock-waits-for-the-vote", file: "internal/engine/votes.go",
		old: "lock.Admin == state.Locked || lock.Phase == state.LockStopping", replacement: "lock.Admin == state.Locked && false",
		also: edit{"internal/maintenance/phases.go", "m.local.QuorumNeedsIt && !m.Force", "false"},
		pkg:  "./test/chaos", test: "TestALockedNodeCanBePoweredOff", symptom: "web runs on",
	}, {
		name: "a-pause-keeps-the-epoch", file: "internal/ha/authority.go",
		old: "return keep.Until", replacement: "return min(keep.Until, a.Grant.Deadline)",
		pkg: "./test/chaos", test: "TestAPauseLeavesTheServicesAlone", symptom: "outlast the quorum",
	}, {
		name: "a-kept-epoch-blocks-the-takeover", file: "internal/swact/obstacle.go",
		old: "case c.Domain.QuorumOptional && rec.OnlyAddresses:", replacement: "case rec.OnlyAddresses, rec.Paused:",
		pkg: "./internal/sim", test: "TestStormsOfPauses", symptom: "two actives", effort: "-seeds=800",
	}, {
		name: "a-recovery-waits-for-a-sole-voter", file: "internal/rescue/rewrite.go",
		old: "rec.Dirty = true", replacement: "rec.Dirty, rec.Protection = true, 30*time.Second",
		pkg: "./test/ops", test: "TestARecoveryWaitsForASoleVoterThatItsDataDoesNotShow", symptom: "the takeover is blocked by",
	}, {
		name: "a-restart-trusts-no-copy-that-was-down", file: "internal/replica/watch.go",
		old: "\t\tcase why != \"\":", replacement: "\t\tcase false:",
		pkg: "./test/chaos", test: "TestACopyThatWasDownWhileThePrimarysDaemonWasAwayIsNotPromoted", symptom: "is not promoted",
	}, {
		name: "a-pause-trusts-no-unwatched-copy", file: "internal/replica/watch.go",
		old: "unleased := s.domain().Paused &&", replacement: "unleased := false &&",
		pkg: "./internal/sim", test: "TestScenarios/pause_trusts_no_copy_that_nobody_watched", symptom: "the primary may have run on without a lease",
	}, {
		name: "an-answer-keeps-an-address", file: "internal/driver/ip/whohas.go",
		old: `mac != "" {`, replacement: `mac == "none" {`,
		pkg: "./test/chaos", test: "TestACutBetweenTheDaemonsDoublesNoAddress", symptom: "the address stays on",
	}, {
		name: "the-lower-rank-yields", file: "internal/guard/core/lease.go",
		old: "open == 0 || cmp.Or(keep.Rank, open) >= e.Epoch", replacement: "keep.Rank != 0 || cmp.Or(open, e.Epoch) >= e.Epoch",
		pkg: "./internal/sim", test: "TestStormsWithoutQuorum", symptom: "two holders", effort: "-seeds=800",
	}, {
		name: "an-absent-node-keeps-quorum-optional", file: "internal/reconfig/check_optional.go",
		old: "case after.needsQuorum(address):", replacement: "case false:",
		pkg: chaos, test: "TestQuorumDoesNotBecomeRequiredWhileANodeIsOff", symptom: "the refusal",
	}, {
		name: "an-address-is-the-same-with-any-prefix", file: "internal/config/driver_ip.go",
		old: `return "the address " + host`, replacement: `return "the address " + host + text[strings.IndexByte(text+"/", '/'):]`,
		pkg: chaos, test: "TestAnAbsentNodeMayTakeAnAddressHoweverItIsWritten", symptom: "the address is in one place",
	}, {
		name: "an-absent-node-keeps-its-old-addresses", file: "internal/reconfig/check_optional.go",
		old: "c.View.Reports.Value(node).BootsBy()", replacement: "present",
		pkg: chaos, test: "TestQuorumDoesNotBecomeRequiredWhileANodeIsOff", symptom: "the refusal of a later change",
	}, {
		name: "an-absent-nodes-config-is-not-forgotten", file: "internal/reconfig/check_optional.go",
		old: "case droppedAfter(present, version) && ", replacement: "case droppedAfter(present, version) && false && ",
		pkg: "./internal/reconfig", test: "TestTheHistoryKeepsAnAddressThatAnAbsentNodeMayTake", symptom: "got <nil>",
	}, {
		name: "only-addresses-waive-the-wait", file: "internal/swact/obstacle.go",
		old: "case c.Domain.QuorumOptional && rec.OnlyAddresses:", replacement: "case c.Domain.QuorumOptional:",
		pkg: chaos, test: "TestMakingQuorumOptionalFreesNothingThatAPauseKeeps", symptom: "web runs once",
	}, {
		name: "ask-for-every-address", file: "internal/driver/ip/whohas.go",
		old: "range s.IP.Addresses() {", replacement: "range s.IP.Addresses()[:1] {",
		pkg: chaos, test: "TestANodeWithAnOldListTakesNoAddressThatItsHolderAnswersFor", symptom: "the address stays on",
	}}...)
}
