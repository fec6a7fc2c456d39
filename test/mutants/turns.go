package main

// These keep a restart, a reload or a change from taking every copy of a service away.
func init() {
	mutants = append(mutants, []mutant{{
		name: "restarts-take-turns", file: "internal/services/turns.go",
		old: `svc.spec.Domain == "" && len(s.sharedWith(svc)) > 0`, replacement: "false",
		pkg: chaos, test: "TestAnAllActiveServiceRestartsAndChangesOneNodeAtATime", symptom: "ended before that on",
	}, {
		name: "a-claim-is-stored-first", file: "internal/services/turns.go",
		old: "stored.Phase == state.TurnClaimed && stored.Claim == t.Claim", replacement: "stored.Claim+1 > 0",
		pkg: sim, test: "TestNodesTakeTurns", symptom: "take their turns at once", effort: "-seeds=2000",
	}, {
		name: "a-failed-change-halts", file: "internal/services/turns.go",
		old: "theirs.Phase == state.TurnFailed", replacement: "false",
		pkg: chaos, test: "TestAChangeThatFailsOnOneNodeReachesNoOther", symptom: "run now",
	}, {
		name: "a-failed-order-is-called-off", file: "internal/services/turns.go",
		old: "*order != 0 && *order <= failed", replacement: "*order != 0 && failed < 0*failed",
		pkg: sim, test: "TestScenarios", symptom: "restart_goes_from_node_to_node",
	}, {
		name: "a-node-lost-in-its-turn-halts", file: "internal/services/turns.go",
		old: "t.Holds() && s.world.View.Sessions.Rev(node) == 0", replacement: "false",
		pkg: sim, test: "TestScenarios", symptom: "node_lost_in_its_turn_halts_the_rest",
	}, {
		name: "a-halted-copy-keeps-its-resource", file: "internal/services/turns.go",
		old: "		s.noteOutdated(svc)\n", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "halted_copy_keeps_its_old_command",
	}, {
		name: "only-what-may-run-is-reloaded", file: "internal/guard/core/action.go",
		old: "(!u.up || u.evicted)", replacement: "false",
		pkg: "./internal/guard", test: "TestAScriptIsReloadedOnlyWhileItMayRun", symptom: "was reloaded",
	}, {
		name: "a-removed-service-is-forgotten-once-it-has-stopped", file: "internal/engine/publish.go",
		old: "count != p.services", replacement: "count < 0",
		pkg: chaos, test: "TestTheRemovalOfASlowServiceEndsAndLeavesNothing", symptom: "to remove",
	}}...)
}
