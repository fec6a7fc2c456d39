package main

func init() {
	const guard, commands = "./internal/guard", "internal/driver/replica/replica.go"
	mutants = append(mutants, []mutant{{
		name: "failed-promote-stays-failed", file: commands,
		old: "c.promoteFailure = r.Reason", replacement: "_ = r.Reason",
		pkg: guard, test: "TestPromoteRunsOnceAndARepeatHasItsOutcome", symptom: "a promote that exits with 3",
	}, {
		name: "replica-command-leaves-nothing", file: "internal/driver/replica/command.go",
		old: "left := tree.Kill(kill); left != nil", replacement: "left := kill.Err(); left != nil",
		pkg: guard, test: "TestReplicaCommandLeavesNothingAndSparesTheService", symptom: "still runs",
	}, {
		name: "replica-unit-found-running-is-restarted", file: commands,
		old: "(c.promoted || !c.started)", replacement: "c.promoted",
		pkg: "./test/drivers", test: "TestReplicaUnitThatIsFoundRunningIsRestarted", symptom: "overlap",
	}}...)
}
