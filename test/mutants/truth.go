package main

// These keep "all is well" true, and see that somebody is told when it is not.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-service-that-is-down-is-an-alarm", file: "internal/engine/alarms.go",
		old: "health.DownAlarms(cfg, v, f.lasting, alarms)", replacement: "health.DownAlarms(cfg, v, nil, alarms)",
		pkg: "./internal/sim", test: "TestStorms", symptom: "has no critical alarm", effort: "-seeds=200",
	}, {
		name: "an-offline-witness-is-not-well", file: "internal/status/summary.go",
		old: "{noAlarms, upToDate, nodesAtWork, ", replacement: "{upToDate, ",
		also: edit{"internal/swact/ready.go", "case 2*left > len(c.Config.Nodes):", "case left >= 0:"},
		pkg:  "./internal/sim", test: "TestStormsOfDoubt", symptom: "all was said to be well", effort: "-seeds=400",
	}, {
		name: "a-node-that-lacks-a-program-comes-last", file: "internal/swact/choose.go",
		old: `oneIf(s.Lacks != "")`, replacement: "0",
		pkg: "./internal/sim", test: "TestScenarios/node_that_cannot_run_is_passed_over", symptom: "the output differs",
	}, {
		name: "a-dead-teller-is-replaced", file: "internal/notice/notice.go",
		old: "v.Sessions.Rev(e.Node) == 0", replacement: "false",
		pkg: "./internal/sim", test: "TestScenarios/alarm_is_told_though_its_teller_dies", symptom: "pager hears",
	}, {
		name: "a-notice-runs-only-alarm-hooks", file: "internal/notice/notice.go",
		old: "e.Point != config.AlarmRaised &&", replacement: "false &&",
		pkg: "./internal/notice", test: "TestAForgedNoticeRunsNoOtherHookAndPassesNoCode", symptom: "it would run",
	}, {
		name: "a-rebooted-node-says-that-its-lease-is-old", file: "internal/status/summary.go",
		old: " || slices.Contains(f.Returning, n.Name)", replacement: "",
		pkg: "./internal/sim", test: "TestScenarios/elections_extend_the_lease_of_a_rebooted_active", symptom: "all is well",
	}, {
		name: "an-election-is-no-renewal-by-a-clone", file: "internal/engine/calls.go",
		old: "s.LeaderChanges != e.store.LeaderChanges && ", replacement: "false && ",
		pkg: "./internal/sim", test: "TestScenarios/elections_extend_the_lease_of_a_rebooted_active", symptom: "name-taken",
	}}...)
}
