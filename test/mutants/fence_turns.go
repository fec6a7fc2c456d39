package main

// These protect when a fence is sent, and that a takeover waits for it.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-stall-moves-no-turn", file: "internal/engine/stall.go",
		old: "clock.Earliest(p.stall.lostBy, now)", replacement: "now",
		also: edit{"internal/swact/turns.go", "return device.since + t.Round", "return device.since"},
		pkg:  sim, test: "TestScenarios/pair_stalled_standby_keeps_its_turn", symptom: "have powered each other off",
	}, {
		name: "sit-out-a-round-after-a-stall", file: "internal/engine/stall.go",
		old: "		s.longEnded = now\n", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "pair_standby_forgets_what_it_saw_before_a_stall",
	}, {
		name: "wait-for-a-power-off-to-land", file: "internal/engine/exposure.go",
		old: "		x.ended = e.now\n", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "have powered each other off",
	}, {
		name: "the-one-try-follows-the-lease", file: "internal/swact/obstacle.go",
		old: " && fence.Session != rec.Session", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "two actives",
	}, {
		name: "the-one-try-is-owed", file: "internal/swact/obstacle.go",
		old: "		o.FenceOwed = true\n", replacement: "",
		pkg: "./internal/swact", test: "TestATakeoverWaitsForOneTryOfAFenceAndNoLonger", symptom: "no attempt yet",
	}, {
		name: "the-wait-counts-from-the-try", file: "internal/swact/obstacle.go",
		old: "max(o.Until, fence.Began.Add(o.Wait))", replacement: "max(o.Until)",
		pkg: "./internal/swact", test: "TestATakeoverWaitsForOneTryOfAFenceAndNoLonger", symptom: "a late attempt under way",
	}, {
		name: "one-sided-quorum-ends-no-loss", file: "internal/engine/pair.go",
		old: "!e.pairFacts().Leads {", replacement: "true {",
		pkg: "./internal/sim", test: "TestScenarios/pair_one_sided_quorum_shifts_no_turn", symptom: "powered each other off",
	}, {
		name: "a-glimpse-of-quorum-costs-the-standby-a-round", file: "internal/swact/turns.go",
		old: "device.since + t.Round", replacement: "device.since",
		pkg: "./internal/sim", test: "TestScenarios/pair_standby_that_glimpses_quorum_sits_out_a_round", symptom: "powered each other off",
	}, {
		name: "a-hung-status-counts-from-the-last-answer", file: "internal/swact/turns.go",
		old: "2*t.Window-ProbePause", replacement: "2*t.Window",
		pkg: "./internal/sim", test: "TestScenarios/pair_standby_sends_nothing_into_an_outage", symptom: "powered each other off",
	}, {
		name: "a-wiped-voter-is-not-fenced-in-vain", file: "internal/swact/fence.go",
		old: "if f.inVain(o, x.Node) {", replacement: "if false {",
		pkg: chaos, test: "TestAWipedNodeThatTheQuorumNeedsIsNotFenced", symptom: "nothing is fenced",
	}, {
		name: "a-try-that-never-comes-is-an-alarm", file: "internal/swact/obstacle.go",
		old: "case f.inVain(", replacement: "case false && f.inVain(",
		pkg: "./internal/sim", test: "TestScenarios/replaced_voter_gets_no_try_and_blocks_the_takeover", symptom: "until a fence has been tried",
	}, {
		name: "a-turn-is-the-longer-delay", file: "internal/swact/turns.go",
		old: "t.Offset = turn\n", replacement: "t.Offset = peer.Fence.Delay\n",
		pkg: "./internal/sim", test: "TestScenarios/pair_turns_follow_the_longer_delay", symptom: "powered each other off",
	}, {
		name: "a-restore-knows-a-pair-by-its-file", file: "internal/rescue/rewrite.go",
		old: "slices.ContainsFunc(configs, (*config.Config).Pair)", replacement: "old.Pair()",
		pkg: chaos, test: "TestARestoreFromBeforeTheWitnessLeftKeepsTheTurnsOfAPairApart", symptom: "both nodes are off",
	}, {
		name: "no-power-off-goes-to-a-silent-device", file: "internal/engine/pair.go",
		old: "p.probe != nil && turns.Hangs(", replacement: "false && turns.Hangs(",
		pkg: chaos, test: "TestDevicesThatFallSilentAtAPowerOffLeaveOneOn", symptom: "both nodes are off",
	}, {
		name: "a-long-suspend-counts-as-a-boot", file: "internal/engine/stall.go",
		old: "e.pair.inStep = false", replacement: "",
		pkg: chaos, test: "TestANodeOfAPairThatWasSuspendedPromotesNoStaleCopy", symptom: "the stale copy is not promoted",
	}, {
		name: "the-next-daemon-knows-of-a-suspend", file: "internal/engine/guard.go",
		old: " && !e.memory.Suspended", replacement: "",
		pkg: chaos, test: "TestANodeOfAPairThatWasSuspendedPromotesNoStaleCopy", symptom: "the stale copy is not promoted",
	}, {
		name: "a-booted-node-fences-no-peer-that-is-on", file: "internal/swact/pair.go",
		old: "if p.InStep {", replacement: "if true {",
		pkg: chaos, test: "TestABootedNodeFencesNoPeerThatAHungDiskKeepsQuiet", symptom: "the order was taken",
	}, {
		name: "a-suspend-shows-without-quorum", file: "internal/engine/stall.go",
		old: "e.configs.whole; cfg.Pair() {", replacement: "e.configs.whole; cfg.Pair() && e.pair.lostAt == 0 {",
		pkg: chaos, test: "TestANodeOfAPairThatWasSuspendedWhileCutOffPromotesNoStaleCopy", symptom: "the stale copy is not promoted",
	}}...)
}
