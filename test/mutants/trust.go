package main

func init() {
	const ops = "./test/ops"
	const config, others = "TestAWitnessCannotForgeAConfig", "TestAWitnessCannotForgeAStepAHookOrATrial"
	mutants = append(mutants, []mutant{{
		name: "only-controllers-vouch", file: "internal/trust/trust.go",
		old: "err == nil && slices.Contains(nodes, signer)", replacement: `err == nil && signer != ""`,
		pkg: ops, test: config, symptom: "a forged command ran",
	}, {
		name: "no-older-config", file: "internal/trust/config.go",
		old: "s.Version <= known.Version || ", replacement: "",
		pkg: "./internal/trust", test: "TestOnlyAControllerOfTheKnownConfigVouchesAndOnlyForward", symptom: "an older version",
	}, {
		name: "strict-for-good", file: "internal/engine/engine.go",
		old: "e.vouching.memory = o.Trust", replacement: "",
		pkg: ops, test: "TestAWitnessCannotPoseAsAnOldNodeAfterTheUpgrade", symptom: "a forged command ran",
	}, {
		name: "vouched-strategy", file: "internal/engine/strategy.go",
		old: "if e.vouching.strategyRefused {", replacement: "if false {",
		pkg: ops, test: others, symptom: "a forged command ran",
	}, {
		name: "no-older-strategy", file: "internal/trust/strategy.go",
		old: "if serial > known.Serial ||", replacement: "if serial > 0 ||",
		pkg: "./internal/trust", test: "TestADeletedStrategyCannotBePutBack", symptom: "at step 3",
	}, {
		name: "hook-environment", file: "internal/maintenance/hooks.go",
		old: "hookEnv(run.Env)", replacement: "run.Env",
		pkg: ops, test: others, symptom: "a forged command ran",
	}, {
		name: "trial-only-for-controllers", file: "internal/daemon/trial.go",
		old: "j.Enforcing() && !j.IsController(caller)", replacement: "j.Enforcing() && false",
		pkg: ops, test: others, symptom: "a forged command ran",
	}, {
		name: "lease-outlasts-etcds-election", file: "internal/config/timing.go",
		old: "t = etcdDefault\n", replacement: "t = presets[name]\n",
		pkg: "./internal/config", test: "TestOnEtcdTheLeaseOutlastsAnElection", symptom: "default gave",
	}, {
		name: "new-lease-under-a-new-etcd-leader", file: "internal/engine/etcd.go",
		old: "holder.Outdate()", replacement: "_ = holder",
		pkg: ops, test: "TestOnEtcdFreezingItsLeaderStopsNothing", symptom: "the old leader's return",
	}, {
		name: "notice-an-election-after-a-restore-of-etcd", file: "internal/ha/etcdstore/store.go",
		old: "s.term != header.GetRaftTerm() {", replacement: "s.term < header.GetRaftTerm() {",
		pkg: "./test/etcd", test: "TestAnElectionIsNoticedAfterTheTermWentBack", symptom: "unnoticed",
	}, {
		name: "refuse-a-member-of-another-etcd", file: "internal/ha/etcdstore/stranger.go",
		old: "return s.cluster == cluster", replacement: "return true",
		pkg: "./test/etcd", test: "TestAMemberOfAnotherEtcdIsUsedOnlyOnceTheFirstIsGone", symptom: "another etcd",
	}, {
		name: "fresh-login", file: "internal/ha/etcdstore/login.go",
		old: "l.token.CompareAndSwap(token, nil)", replacement: "_ = token",
		pkg: "./test/etcd", test: "TestAnExpiredTokenLeadsToAFreshLogin", symptom: "invalid auth token",
	}, {
		name: "mask-arguments", file: "internal/support/mask.go",
		old: "&& p.index > 0", replacement: "&& false",
		pkg: "./internal/support", test: "TestArgumentsAreMaskedUnlessKnownToBeHarmless", symptom: "SECRET",
	}}...)
}
