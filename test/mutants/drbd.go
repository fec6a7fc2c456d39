package main

func init() {
	const file, agents = "internal/replica/unguarded.go", "./test/agents"
	mutants = append(mutants, []mutant{{
		name: "an-unguarded-drbd-does-not-fail-over", file: file,
		old: `if rec.Unguarded == "" || node == rec.Primary`, replacement: "if true || node == rec.Primary",
		pkg: agents, test: "TestDRBDWithoutFencingSwactsButDoesNotFailOver", symptom: "no copy can be promoted",
	}, {
		name: "a-drbd-that-was-demoted-alone-is-not-handed-over", file: "internal/driver/agent/drbd.go",
		old: "listed && drbdInStep(states)", replacement: "true",
		pkg: agents, test: "TestDRBDWithoutFencingIsNotHandedOverALinkThatHasJustBroken", symptom: "the standby is not promoted",
	}, {
		name: "a-swact-of-drbd-needs-no-stored-score", file: file,
		old: " || rec.DemotedInStep {", replacement: " || s.handedOver() {",
		pkg: agents, test: "TestDRBDWithoutFencingIsNotHandedOverOnAScoreThatWasLost", symptom: "the stale copy was promoted",
	}, {
		name: "a-release-is-no-demotion-of-drbd", file: "internal/engine/replicas.go",
		old: "if e.services.Copy(set.Service.Name).DemotedInStep {", replacement: "if true {",
		pkg: agents, test: "TestDRBDWithoutFencingIsNotHandedOverByANodeThatCrashedInTheSwact", symptom: "the stale copy was promoted",
	}, {
		name: "a-demotion-of-drbd-counts-for-one-promotion", file: "internal/replica/promote.go",
		old: "\trec.DemotedInStep = false\n", replacement: "",
		pkg: agents, test: "TestDRBDWithoutFencingIsHandedOverByANodeThatShutsDown", symptom: "no copy can be promoted",
	}}...)
}
