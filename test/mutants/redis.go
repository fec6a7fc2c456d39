package main

func init() {
	const script, databases = "configs/redis/smd-redis", "./test/databases"
	mutants = append(mutants, []mutant{{
		name: "redis-marks-before-clients-stop-waiting", file: script,
		old: `--reason "$why" || continue`, replacement: `--reason "$why"`,
		pkg: databases, test: "TestRedisConfirmsNoWriteThatACurrentStandbyLacks", symptom: "no write is confirmed without the mark",
	}, {
		name: "redis-stop-waits-for-the-standbys", file: script,
		old: "\tdone\n\thand_over\n", replacement: "\tdone\n",
		pkg: databases, test: "TestRedisSwactLosesNothingOfAPlainClient", symptom: "rows are lost",
	}, {
		name: "redis-restarted-standby-is-stale", file: script,
		old: "until [[ -e $was_primary ]] ||", replacement: "until [[ -e $data ]] ||",
		pkg: databases, test: "TestRedisWaitsForTheCopyThatHasTheWrites", symptom: "rows are lost",
	}, {
		name: "redis-position-outlasts-a-restart", file: script,
		old: `	echo "${history##*:}"`, replacement: "	echo 1",
		pkg: databases, test: "TestRedisIsNotWipedByAnEmptyOrOlderCopy", symptom: "rows are lost",
	}, {
		name: "redis-compares-before-it-follows", file: script,
		old: `|| check_contained "$theirs"`, replacement: "|| true",
		pkg: databases, test: "TestRedisLeavesACopyThatIsNewerThanThePrimaryAlone", symptom: "the newer copy has lost",
	}, {
		name: "redis-promotion-has-its-own-login", file: script,
		old: `tell "CONFIG SET masteruser standby-${newest%:*}" && `, replacement: "",
		pkg: databases, test: "TestRedisLeavesACopyThatIsNewerThanThePrimaryAlone", symptom: "the newer copy has lost",
	}, {
		name: "redis-promotes-only-data-on-disk", file: script,
		old: "	until data_is_on_disk; do", replacement: "	until true; do",
		pkg: databases, test: "TestRedisTakesWritesOnlyOnceItsDataIsOnDisk", symptom: "rows are lost",
	}}...)
}
