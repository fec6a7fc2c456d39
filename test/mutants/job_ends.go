package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "job-deadline-needs-no-network", file: "internal/cli/job_run.go",
		old: "if f.deadline > 0 {", replacement: "if false {",
		pkg: "./test/maintenance", test: "TestADeadlineNeedsNeitherNetworkNorDaemon", symptom: "runs past its deadline",
	}, {
		name: "cancel-waits-for-a-deaf-owner", file: "internal/maintenance/job_end.go",
		old: "c.Now.Add(job.TTL+job.Grace+confirmTime)", replacement: "c.Now.Add(job.Grace+confirmTime)",
		pkg: "./test/maintenance", test: "TestALockWaitsForACancelledJobWhoseOwnerCannotHear", symptom: "locked while the command ran",
	}}...)
}
