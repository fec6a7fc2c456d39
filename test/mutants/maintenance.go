package main

func init() {
	const deciders, daemons = "./internal/maintenance", "./test/maintenance"
	const race = "TestNoRaceLetsAJobPastALockOrLeavesThemWaitingOnEachOther"
	mutants = append(mutants, []mutant{{
		name: "job-sees-lock", file: "internal/maintenance/admit.go",
		old: "	c.View.Locks.RequireNoWrites(ch)\n", replacement: "",
		pkg: deciders, test: race, symptom: "lock",
	}, {
		name: "lock-sees-lock", file: "internal/maintenance/lock.go",
		old: "	c.View.Locks.RequireNoWrites(ch)\n", replacement: "",
		pkg: deciders, test: race, symptom: "voters are out of service",
	}, {
		name: "lock-waits-for-jobs", file: "internal/maintenance/phases.go",
		old: "m.Jobs); len(jobs) > 0 {", replacement: "m.Jobs); len(jobs) > MaxJobs {",
		pkg: daemons, test: "TestAThousandJobsRaceLocksThroughElections", symptom: "a job ran on a node that a lock had taken",
	}, {
		name: "command-ends-before-its-claim", file: "internal/jobrun/supervisor.go",
		old: "now, next := clock.Now(), s.term", replacement: "now, next := clock.Now().Add(-5*time.Second), s.term",
		pkg: daemons, test: "TestTheCommandNeverOutlivesItsClaim", symptom: "its command still runs",
	}}...)
}
