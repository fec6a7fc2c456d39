package main

// These keep services off a controller that is not ready, or is barred.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-node-that-is-not-ready-runs-nothing", file: "internal/engine/domains.go",
		old: `case e.notReady() != "":`, replacement: "case false:",
		pkg: "./internal/sim", test: "TestGatesHoldThroughFaults", symptom: "is not ready, and runs",
	}, {
		name: "no-swact-goes-to-a-node-that-is-not-ready", file: "internal/swact/choose.go",
		old: `if s.gate != "" {`, replacement: "if false {",
		pkg: "./internal/sim", test: "TestScenarios/node_that_is_not_ready_runs_nothing", symptom: "cannot swact to c0",
	}, {
		name: "nothing-starts-before-the-files-are-seen", file: "internal/engine/readiness.go",
		old: "return !e.gated() || e.readiness.Files.Equal(e.configs.local.Readiness)", replacement: "return true",
		pkg: "./internal/sim", test: "TestScenarios/files_not_yet_seen_start_and_stop_nothing", symptom: "c1: start vim",
	}, {
		name: "a-barred-node-claims-nothing", file: "internal/swact/choose.go",
		old: "string { return s.bar }", replacement: `string { return "" }`,
		pkg: "./internal/sim", test: "TestScenarios/bar_keeps_a_domain_away", symptom: "to c0: requested by an operator",
	}, {
		name: "a-standby-that-is-not-ready-fences-nobody", file: "internal/swact/pair.go",
		old: `case p.View.Reports.Value(p.Node).NotReady != "":`, replacement: "case false:",
		pkg: "./internal/sim", test: "TestScenarios/pair_standby_that_could_not_take_over_fences_nobody", symptom: "is powered off by c1",
	}}...)
}
