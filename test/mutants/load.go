package main

// These keep the lease under load and at a distance.
func init() {
	mutants = append(mutants, []mutant{{
		name: "children-inherit-no-priority", file: "internal/sys/proc/spawn.go",
		old: "priority.Lower(pid, c.OOMScore)", replacement: "_ = priority.Lower",
		pkg: chaos, test: "TestSmdComesFirstAndItsServicesDoNot", symptom: "has inherited",
	}, {
		name: "a-hog-of-pids-is-killed", file: "internal/sys/proc/room.go",
		old: "2*tasks > limit", replacement: "tasks > 2*limit",
		pkg: chaos, test: "TestAMinorServiceThatExhaustsThePIDsSuffersAlone", symptom: "the hog has suffered",
	}, {
		name: "a-kill-searches-only-its-tree", file: "internal/sys/proc/descendants.go",
		old: "descendants(root, listChildren)", replacement: "descendants(root, searchChildren())",
		pkg: "./internal/sys/proc", test: "TestDescendantsDoesNoWorkForOtherProcesses", symptom: "beside other processes",
	}, {
		name: "a-renewal-overtakes", file: "internal/guard/client.go",
		old: "postFirst(c.link, r)", replacement: "post(c.link, r)",
		pkg: "./internal/guard", test: "TestARenewalOvertakesABacklogAndBreaksNoMessage", symptom: "has waited for",
	}, {
		name: "a-new-connection-shows-the-distance", file: "internal/ha/peer/conn.go",
		old: "n.noteDistance(node, leastRoundTrip(conn.NetConn()))", replacement: "",
		pkg: "./internal/ha/peer", test: "TestANewConnectionShowsTheDistanceBeforeAnyCall", symptom: "knows the round trip",
	}, {
		name: "timeouts-follow-the-round-trip", file: "internal/ha/peer/roundtrip.go",
		old: "return slices.Min(last[:])", replacement: "return min(slices.Min(last[:]), 0)",
		pkg: chaos, test: "TestAFarWitnessStillGivesAFailover", symptom: "controller-1 has no quorum",
	}}...)
}
