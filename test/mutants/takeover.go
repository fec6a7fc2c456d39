package main

const sim = "./internal/sim"

// The storms must find the first five by themselves, from no script.
func init() {
	mutants = append(mutants, []mutant{{
		name: "longer-at-once", file: "internal/swact/cover.go",
		old: "if d.Quiet || !longer(stored, wanted) {", replacement: "if !d.Quiet {\nreturn stored\n}\nif true {",
		also: edit{"internal/swact/obstacle.go", "case cover.OneFenceTry ||", "case true ||"},
		pkg:  sim, test: "TestStormsOfHazards", effort: "-seeds=600", symptom: "two actives",
	}, {
		name: "leftover-outlasts-its-node", file: "internal/swact/obstacle.go",
		old: "l.Domain != c.Domain.Name || o.Blocked", replacement: "true",
		pkg: sim, test: "TestStormsOfHazards", effort: "-seeds=2000", symptom: "has found",
	}, {
		name: "only-the-holder-replaces-a-lease", file: "internal/engine/name.go",
		old: "!slices.Contains(e.session.held, e.view.Sessions.Value(e.Node).ID)", replacement: "slices.Contains([]bool{true}, e.view.Sessions.Value(e.Node).NodeID != e.NodeID)",
		pkg: sim, test: "TestStormsOfHazards", effort: "-seeds=600", symptom: "two actives",
	}, {
		name: "a-pair-takes-turns", file: "internal/swact/turns.go",
		old: "	return max(now, round+t.Offset)", replacement: "	return max(now, min(round, t.First)+t.Offset)",
		pkg: sim, test: "TestStormsOfHazards", effort: "-seeds=600", symptom: "have powered each other off",
	}, {
		name: "a-returning-node-drops-its-time", file: "internal/engine/time.go",
		old: "	origin.Clock.Era++\n", replacement: "",
		pkg: sim, test: "TestStormsOfHazards", effort: "-seeds=3000", symptom: " early",
	}, {
		name: "the-active-wins", file: "internal/swact/turns.go",
		old: "max(earliest, t.chanceFrom(device)-t.Window/2)", replacement: "max(earliest)",
		pkg: chaos, test: "TestTheActiveOfAPairWinsWheneverTheDevicesReturn", symptom: "controller-1 fenced controller-0",
	}, {
		name: "only-an-armed-watchdog-counts", file: "internal/engine/watchdog.go",
		old: "	return g.protection.ResetWithin\n", replacement: "	return wanted.Timeout\n",
		pkg: sim, test: "TestScenarios", symptom: "two actives",
	}, {
		name: "a-link-holder-takes-back-its-leftover", file: "internal/engine/publish.go",
		old: " || e.holdsAddresses(name)", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "link_holder_takes_back_its_leftover",
	}, {
		name: "a-node-refutes-its-fence", file: "internal/swact/fence.go",
		old: "case mine && x.Off && rec.Session != 0", replacement: "case false && rec.Session != 0",
		pkg: chaos, test: "TestAFenceDeviceThatSaysOffOfARunningNodeDoesNotCount", symptom: "a fence that switched nothing",
	}, {
		name: "a-spare-frees-no-epoch", file: "internal/swact/decide.go",
		old: " && l.Identity.Continues(rec.Identity):", replacement: ":",
		pkg: chaos, test: "TestASpareFreesNoEpochOfTheNodeThatItReplaces", symptom: "nothing starts",
	}, {
		name: "a-clone-is-known-by-its-cards", file: "internal/datadir/identity.go",
		old: " Cards: networkCards(),", replacement: "",
		pkg: chaos, test: "TestACloneFreesNoEpochOfItsOriginal", symptom: "nothing starts",
	}, {
		name: "a-silent-removed-node-is-remembered", file: "internal/reconfig/prune.go",
		old: " && !v.MayOutliveLease(key)", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "removed_node_that_falls_silent_is_remembered",
	}, {
		name: "a-pair-needs-its-two-voters", file: "internal/swact/pair.go",
		old: "	case stranger >= 0:", replacement: "	case stranger >= 9:",
		pkg: sim, test: "TestScenarios", symptom: "pair_rules_need_its_two_voters",
	}}...)
}
