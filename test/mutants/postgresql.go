package main

const postgreSQLScript = "configs/postgresql/smd-postgresql"

func init() {
	for _, m := range []mutant{{
		name: "pg-marks-a-lagging-standby",
		old:  `mark() { smd`, replacement: `mark() { [[ $1 == stale ]] || smd`,
		test: "TestPostgreSQLPassesOverALaggingStandby", symptom: "which smd holds current",
	}, {
		name: "pg-waits-for-the-mark",
		old:  `--reason "$why" || return`, replacement: `--reason "$why"`,
		test: "TestPostgreSQLWaitsForAStandbyUntilItIsMarked", symptom: "no write is acknowledged without the mark",
	}, {
		name: "pg-promotion-lists-current-copies",
		old:  `"$SMD_EPOCH ${others[*]}"`, replacement: `"$SMD_EPOCH"`,
		test: "TestPostgreSQLNewPrimaryWaitsForEveryCurrentCopy", symptom: "which smd holds current",
	}, {
		name: "pg-list-is-in-effect",
		old:  `sql CHECKPOINT &`, replacement: `true &`,
		test: "TestPostgreSQLStandbyIsCurrentOnlyOnceCommitsWaitForIt", symptom: "while no commit waits for it",
	}, {
		name: "pg-standby-has-caught-up",
		old:  ` && ((${replay[$node]:-0} >= barrier))`, replacement: ``,
		test: "TestPostgreSQLStandbyIsCurrentOnlyOnceCommitsWaitForIt", symptom: "until it has caught up",
	}, {
		name: "pg-starts-as-a-standby",
		old:  `: >"$data/standby.signal"`, replacement: `[[ -e $offset_file && ! -e $data/backup_label ]] || : >"$data/standby.signal"`,
		test: "TestPostgreSQLPassesOverALaggingStandby", symptom: "both accepted writes",
	}, {
		name: "pg-removes-a-stale-lock",
		old:  `remove_stale_lock "$data/postmaster.pid"`, replacement: ``,
		test: "TestPostgreSQLSurvivesTheDeathOfEachProcess", symptom: "waited in vain for 20 writes",
	}, {
		name: "pg-position-needs-no-session",
		old:  `server_runs && read_control && break`, replacement: ``,
		test: "TestPostgreSQLSurvivesTheDeathOfEachProcess", symptom: "waited in vain for 20 writes",
	}, {
		name: "pg-init-refuses-a-used-node",
		old:  `[[ ! -e $offset_file ]] ||` + "\n", replacement: "true ||\n",
		test: "TestPostgreSQLNeverPromotesAnEmptyNode", symptom: "init made an empty database",
	}, {
		name: "pg-marks-a-rewind",
		old:  `store "$rewinding" '' && `, replacement: ``,
		test: "TestPostgreSQLKeepsItsDataThroughPowerCutsInRepairs", symptom: "waited in vain until",
	}, {
		name: "pg-keeps-what-it-cannot-rewind",
		old:  `replace_copy "$obstacle" keep`, replacement: `replace_copy "$obstacle" ''`,
		test: "TestPostgreSQLCatchesUpAfterALongAbsence", symptom: "put 0 old copies aside",
	}, {
		name: "pg-timelines-are-unique",
		old:  `while ((newest + 1 < SMD_PROMOTION + offset))`, replacement: `while false`,
		test: "TestPostgreSQLGivesEachTimelineItsOwnNumber", symptom: "two promotions made timeline",
	}, {
		name: "pg-rewinds-from-its-own-timeline",
		old:  ` || ((checkpoint_timeline != timeline)) || return 0`, replacement: ` || return 0`,
		test: "TestPostgreSQLGivesEachTimelineItsOwnNumber", symptom: "put 1 old copies aside",
	}, {
		name: "pg-checkpoint-before-a-rewind",
		old:  `sql_at "$primary" CHECKPOINT ||`, replacement: `true ||`,
		test: "TestPostgreSQLRewindsAStandbyThatIsAhead", symptom: "controller-2",
	}} {
		m.file = postgreSQLScript
		m.pkg = "./test/databases"
		mutants = append(mutants, m)
	}
}

func init() {
	mutants = append(mutants, mutant{
		name: "a-mark-voids-a-late-mark-current", file: "internal/replica/mark.go",
		old: " || !m.Current && s.Service.Synchronous()", replacement: "",
		pkg: "./internal/replica", test: "TestASynchronousServicesMarkIsAlwaysStored", symptom: "mark 2 makes 0 writes",
	})
}
