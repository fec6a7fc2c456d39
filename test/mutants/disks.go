package main

// These protect against a disk that is behind what its node has done or said.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-sole-voter-asks-its-peers", file: "internal/ha/raftstore/abstain.go",
		old: " && n.lacks(g.hello.Committed)", replacement: " && false",
		pkg: chaos, test: "TestASoleVoterFromASnapshotYieldsToAPeerThatHasMore", symptom: "the services stay where they are",
	}}...)
}
