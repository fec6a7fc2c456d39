package main

func init() {
	const file, agents = "internal/replica/unguarded.go", "./test/agents"
	mutants = append(mutants, []mutant{{
		name: "an-unguarded-drbd-does-not-fail-over", file: file,
		old: `if rec.Unguarded == "" || node == rec.Primary`, replacement: "if true || node == rec.Primary",
		pkg: agents, test: "TestDRBDWithoutFencingSwactsButDoesNotFailOver", symptom: "no copy can be promoted",
	}, {
		name: "a-drbd-that-was-demoted-alone-marks-its-peer", file: file,
		old: "score != alone ||", replacement: "score != -alone ||",
		pkg: agents, test: "TestDRBDWithoutFencingIsNotHandedOverALinkThatHasJustBroken", symptom: "the standby is not promoted",
	}}...)
}
