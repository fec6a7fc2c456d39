package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "unit-covers-its-parts", file: "internal/driver/systemd/parts.go",
		old: "return g.withRoles(), nil", replacement: "return g[:1], nil",
		pkg: "./test/drivers", test: "TestPartsOfDebiansPostgreSQLAreCovered", symptom: "outlived the stop",
	}, {
		name: "unit-covers-what-it-triggers", file: "internal/driver/systemd/parts.go",
		old: "return !s.systemdsOwn() })", replacement: "return false })",
		pkg: "./test/drivers", test: "TestPartsThatAUnitTriggersAreCovered", symptom: "outlived the stop",
	}, {
		name: "shared-unit-is-no-part", file: "internal/driver/systemd/parts.go",
		old: "v.usedOutside(ctx, p, g) {", replacement: "false {",
		pkg: "./test/drivers", test: "TestPartsOfATargetAreCoveredAndWhatIsSharedIsNot", symptom: "shares was stopped",
	}, {
		name: "part-needs-a-permit", file: "internal/driver/systemd/dropin.go",
		old: "if s.Domain != \"\" {", replacement: "if s.Domain != \"\" && r == roleNamed {",
		pkg: "./test/drivers", test: "TestPartsOfATargetAreCoveredAndWhatIsSharedIsNot", symptom: "without a permit",
	}, {
		name: "kill-without-cgroup-kill", file: "internal/driver/systemd/cgroup.go",
		old: "func(int) bool { return true }", replacement: "func(int) bool { return false }",
		pkg: "./test/drivers", test: "TestPartsDieWithNeitherSystemdNorCgroupKill", symptom: "outlived the deadline",
	}, {
		name: "lingering-unit-is-halted-first", file: "internal/driver/systemd/kill.go",
		old: "= signalCgroup(e.Cgroup, unix.SIGSTOP", replacement: "= signalCgroup(e.Cgroup, unix.SIGKILL",
		pkg: "./test/drivers", test: "TestLingeringUnitHasItsOwnStopRunHoweverItEnds", symptom: "as the unit's own",
	}, {
		name: "skipped-stop-command-runs", file: "internal/driver/systemd/stop.go",
		old: "!u.owesStop(p) && !crashed", replacement: "!known.Owed || !u.owesStop(p) && !crashed",
		pkg: "./test/drivers", test: "TestLingeringUnitHasItsOwnStopRunHoweverItEnds", symptom: "its work outlived",
	}, {
		name: "failed-stop-command-counts", file: "internal/driver/systemd/debt.go",
		old: "e.Owed = e.Lingers != \"\"", replacement: "e.Owed = false",
		pkg: "./test/drivers", test: "TestLingeringUnitIsNotGoneUntilItsStopSucceeds", symptom: "a failed stop command gave",
	}, {
		name: "lingering-start-is-withheld", file: "internal/driver/systemd/start.go",
		old: " && call.TrustsKill", replacement: " && false",
		pkg: "./test/drivers", test: "TestLingeringUnitHasItsOwnStopRunHoweverItEnds", symptom: "would not wait",
	}, {
		name: "order-closes-no-cycle", file: "internal/driver/systemd/order.go",
		old: " && !o.follows(ctx, p.state, map[string]bool{})", replacement: "",
		pkg: "./test/drivers", test: "TestEnabledUnitsOrderedAfterTheBootOrSmdCloseNoCycle", symptom: "ordering cycle",
	}, {
		name: "finding-makes-a-domain-dirty", file: "internal/services/service.go",
		old: " || svc.whyLingers != \"\"", replacement: "",
		pkg: "./internal/services", test: "TestARestartedDaemonLearnsThatARunningUnitLingers", symptom: "does not show",
	}, {
		name: "lingering-stop-needs-confirming", file: "internal/guard/core/unit.go",
		old: " && a.result.Lingers == \"\"", replacement: "",
		pkg: "./internal/guard/core", test: "TestWhatAKillMayNotEndIsTreatedAsAnAgent", symptom: "run probe box",
	}, {
		name: "mount-waits-for-the-kills", file: "internal/guard/core/evict.go",
		old: "case s.Traits().Undo.Sure():", replacement: "case !s.Agent():",
		pkg: "./internal/guard/core", test: "TestWhatAKillMayNotEndIsTreatedAsAnAgent", symptom: "kill data",
	}, {
		name: "all-active-agent-is-a-clone", file: "internal/driver/agent/command.go",
		old: " || s.Domain == \"\" && !s.Traits().Exclusive", replacement: "",
		pkg: "./test/drivers", test: "TestStockFilesystemRefusesExt4OnEveryNode", symptom: "did not refuse",
	}, {
		name: "replacement-waits", file: "internal/services/intent.go",
		old: "case !svc.established:", replacement: "case false:",
		pkg: "./test/drivers", test: "TestRenamedServiceStartsOnlyAfterItsSlowStop", symptom: "overlap",
	}, {
		name: "no-move-under-a-new-name", file: "internal/reconfig/check_moves.go",
		old: "if len(added) == 0 {", replacement: "if len(added) >= 0 {",
		pkg: "./test/drivers", test: "TestRenamedServiceJoinsAnotherDomainOnlyAfterItsSlowStop", symptom: "overlap",
	}, {
		name: "drop-ins-count-last", file: "internal/driver/systemd/dropin.go",
		old: `namedDropIn = "zz-smd.conf"`, replacement: `namedDropIn = "60-smd.conf"`,
		pkg: "./test/drivers", test: "TestOverrideCannotLetAUnitStartWithoutSmd", symptom: "lets it start without smd",
	}, {
		name: "a-unit-outlives-its-alias", file: "internal/driver/systemd/record.go",
		old: "e.OwnName = p.id", replacement: "",
		pkg: "./test/drivers", test: "TestUnitThatLosesItsAliasIsStillStopped", symptom: "overlap",
	}, {
		name: "a-client-outlives-its-unit-file", file: "internal/driver/systemd/record.go",
		old: " || p.runsEarlierClient(old)", replacement: "",
		pkg: "./test/drivers", test: "TestContainerOfAnEarlierUnitFileIsStillEnded", symptom: "overlap",
	}, {
		name: "a-replaced-stop-command-runs", file: "internal/driver/systemd/stop.go",
		old: "restoreCommands(known.Replaced)", replacement: `restoreCommands("")`,
		pkg: "./test/drivers", test: "TestUnitWhoseStopCommandIsReplacedStillHasItRun", symptom: "overlap",
	}, {
		name: "a-stop-command-keeps-its-surroundings", file: "internal/driver/systemd/commands.go",
		old: "commands[i].in = in", replacement: "commands[i].in = nil",
		pkg: "./test/drivers", test: "TestWorkIsStoppedInTheSurroundingsOfItsStart", symptom: "overlap",
	}, {
		name: "stop-commands-are-saved-during-the-start", file: "internal/driver/systemd/record.go",
		old: "e.Starting && unsaved", replacement: "false",
		pkg: "./test/drivers", test: "TestStopCommandThatIsReplacedDuringTheStartIsStillRun", symptom: "overlap",
	}, {
		name: "a-client-outlives-its-successor", file: "internal/driver/systemd/client.go",
		old: ` || old.Client != "" && old.Client != p.client()`, replacement: "",
		pkg: "./test/drivers", test: "TestContainerOfAnEarlierClientIsStillEnded", symptom: "overlap",
	}, {
		name: "a-claimed-part-stays-a-part", file: "internal/driver/systemd/parts.go",
		old: "!p.keptToActive(unit) && ", replacement: "",
		pkg: "./test/drivers", test: "TestPartThatSomethingElseComesToWantStaysAPart", symptom: "overlap",
	}, {
		name: "drop-ins-return-on-a-standby", file: "internal/driver/systemd/permit.go",
		old: "g.restoreDropIns(unit)", replacement: "",
		pkg: "./test/drivers", test: "TestRevertedUnitStaysOffARebootedNode", symptom: "overlap",
	}, {
		name: "drop-ins-return-on-the-active", file: "internal/driver/systemd/follow.go",
		old: "g.restoreDropIns(u.name)", replacement: "",
		pkg: "./test/drivers", test: "TestRevertedUnitStaysOffARebootedNode", symptom: "overlap",
	}, {
		name: "a-running-part-becomes-no-service", file: "internal/driver/systemd/regroup.go",
		old: "(p.role == roleNamed || movesOver)", replacement: "movesOver",
		pkg: "./test/drivers", test: "TestRunningPartBecomesNoServiceOfOtherNodes", symptom: "overlap",
	}, {
		name: "a-running-service-becomes-no-part", file: "internal/driver/systemd/regroup.go",
		old: "case movesOver:", replacement: "case false:",
		pkg: "./test/drivers", test: "TestRunningServiceBecomesNoPartInAnotherDomain", symptom: "overlap",
	}, {
		name: "force-makes-no-service-of-a-running-part", file: "internal/daemon/trial.go",
		old: "trial.Fatal = append(trial.Fatal, systemd.", replacement: "trial.Missing = append(trial.Missing, systemd.",
		pkg: "./test/drivers", test: "TestRunningPartBecomesNoServiceOfItsOwn", symptom: "overlap",
	}, {
		name: "a-leftover-ends-with-the-epoch", file: "internal/guard/core/unit.go",
		old: "u.spec.Epoch = open", replacement: "",
		pkg: "./test/drivers", test: "TestLeftoverThatTheActiveIsStoppingEndsWithItsEpoch", symptom: "overlap",
	}, {
		name: "a-doubted-leftover-ends-with-the-epoch", file: "internal/guard/core/unit.go",
		old: "a.want.Wary && ", replacement: "false && ",
		pkg: "./test/drivers", test: "TestLeftoverThatIsStillStartingEndsWithItsEpoch", symptom: "overlap",
	}, {
		name: "a-hand-promoted-copy-ends-with-the-epoch", file: "internal/guard/core/unit.go",
		old: "case exclusive && open != 0", replacement: "case exclusive && !u.live && open != 0",
		pkg: "./test/chaos", test: "TestACopyThatIsPromotedByHandOnTheActiveEndsWithItsEpoch", symptom: "was not reset",
	}, {
		name: "a-leftover-outlasts-a-change-of-its-timeouts", file: "internal/guard/core/action.go",
		old: "a.starts() || replaced", replacement: "a.starts() || changed",
		pkg: "./test/drivers", test: "TestLeftoverWhoseTimeoutIsChangedEndsWithItsEpoch", symptom: "overlap",
	}, {
		name: "a-unit-is-gone-only-without-its-permit", file: "internal/driver/systemd/start.go",
		old: " && u.staysGone(ctx)", replacement: "",
		pkg: "./test/drivers", test: "TestUnitThatIsStartedJustAsItEndsIsNotTakenForGone", symptom: "overlap",
	}, {
		name: "what-ends-during-a-probe-is-no-leftover", file: "internal/guard/core/unit.go",
		old: "case u.instance == 0:", replacement: "case false:",
		pkg: "./test/chaos", test: "TestAPrimaryThatDiesDuringAProbeLeavesItsGuardAlone", symptom: "the guard has died",
	}, {
		name: "what-is-found-again-is-stopped-again", file: "internal/guard/core/action.go",
		old: "u.held && u.instance == 0", replacement: "u.held && !u.live",
		pkg: "./test/chaos", test: "TestAnAddressThatIsPutBackAfterTheGuardRemovedItIsRemovedAgain", symptom: "has left the address",
	}, {
		name: "a-running-service-is-left-to-no-target", file: "internal/driver/systemd/regroup.go",
		old: "(was == nil || !movesOver)", replacement: "true",
		pkg: "./test/drivers", test: "TestRunningServiceIsNotLeftToATargetInAnotherDomain", symptom: "overlap",
	}, {
		name: "an-alias-moves-no-running-unit", file: "internal/driver/systemd/regroup.go",
		old: "case movesOver:", replacement: "case p.role != roleNamed && movesOver:",
		pkg: "./test/drivers", test: "TestRunningServiceMovesToNoOtherDomainUnderAnAlias", symptom: "overlap",
	}, {
		name: "a-part-of-the-active-is-no-other-part", file: "internal/driver/systemd/shared.go",
		old: "if !s.NeedsNoLease() {\n\t\treturn g", replacement: "if true {\n\t\treturn g",
		pkg: "./test/drivers", test: "TestPartOfTheActiveIsNoPartOfAnAllActiveUnit", symptom: "overlap",
	}, {
		name: "a-part-of-the-active-is-no-part-of-a-replica", file: "internal/driver/systemd/shared.go",
		old: "if !s.NeedsNoLease() {\n\t\treturn g", replacement: "if s.Domain != \"\" {\n\t\treturn g",
		pkg: "./test/drivers", test: "TestPartOfTheActiveIsNoPartOfAReplica", symptom: "overlap",
	}, {
		name: "a-ceded-part-loses-its-permit", file: "internal/driver/systemd/shared.go",
		old: "revoke(p.name)", replacement: "",
		pkg: "./test/drivers", test: "TestPartThatTheActiveGainsLosesItsPermitOnTheStandby", symptom: "db may not start",
	}, {
		name: "a-part-is-looked-for-on-every-node", file: "internal/driver/systemd/regroup.go",
		old: "&& runs(s.Name)", replacement: "&& false && runs(s.Name)",
		pkg: "./test/drivers", test: "TestRunningServiceBecomesNoPartOfATargetThatItsNodeLacks", symptom: "overlap",
	}, {
		name: "the-guard-stops-in-the-order-of-needs", file: "internal/guard/core/evict.go",
		old: "g.inStopOrder(", replacement: "g.latestFirst(",
		pkg: "./test/chaos", test: "TestLeftoversEndInTheOrderOfTheirNeeds", symptom: "busy runs twice",
	}, {
		name: "a-part-of-two-domains-is-refused", file: "internal/driver/systemd/shared.go",
		old: "else if other.Domain != s.Domain {", replacement: "else if false {",
		pkg: "./test/drivers", test: "TestPartOfTwoDomainsIsRefused", symptom: "overlap",
	}, {
		name: "a-part-of-two-domains-is-an-alarm", file: "internal/driver/systemd/shared.go",
		old: "theirs.has(p.id) {", replacement: "false && theirs.has(p.id) {",
		pkg: "./test/drivers", test: "TestPartThatASecondDomainGainsIsAnAlarm", symptom: "an alarm tells of the shared part",
	}, {
		name: "a-required-part-of-the-active-is-an-alarm", file: "internal/driver/systemd/shared.go",
		old: `p.list("Requires", "BindsTo")`, replacement: "p.list()",
		pkg: "./test/drivers", test: "TestAnAllActiveUnitThatRequiresAPartOfTheActiveIsAnAlarm", symptom: "an alarm tells of the required part",
	}, {
		name: "a-service-under-an-alias-is-no-part", file: "internal/driver/systemd/parts.go",
		old: `.list("Names")`, replacement: ".list()",
		pkg: "./test/drivers", test: "TestServiceUnderAnAliasIsNoPartOfAnother", symptom: "has restarted the all-active target",
	}, {
		name: "what-a-replica-wants-stays-its-part", file: "internal/driver/systemd/parts.go",
		old: "return !actives", replacement: "return false && !actives",
		pkg: "./test/drivers", test: "TestWhatAReplicaWantsIsNoPartOfTheActive", symptom: "the standby's server does not run",
	}, {
		name: "what-an-all-active-target-wants-is-shared", file: "internal/driver/systemd/parts.go",
		old: "if !s.NeedsNoLease() {", replacement: "if !s.Promotable() {",
		pkg: "./test/drivers", test: "TestWhatAnAllActiveTargetWantsIsNoPartOfTheActive", symptom: "the standby's server does not run",
	}, {
		name: "what-an-inner-target-wants-stays-a-part", file: "internal/driver/systemd/parts.go",
		old: `g.has(q.id) || q.keeper() != ""`, replacement: "false",
		pkg: "./test/drivers", test: "TestWhatAnInnerTargetWantsStaysWithTheActive", symptom: "overlap",
	}, {
		name: "a-running-part-moves-to-no-unseen-target", file: "internal/driver/systemd/regroup.go",
		old: "unseen && movesOver", replacement: "false && unseen && movesOver",
		pkg: "./test/drivers", test: "TestRunningPartMovesToNoTargetThatItsNodeLacks", symptom: "overlap",
	}}...)
}
