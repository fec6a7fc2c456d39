package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "many-domains-delay-no-kill", file: "internal/guard/core/evict.go",
		old: "g.evict(units[domain], cause)", replacement: "g.evict(g.inStopOrder(func(u *unit) bool { return slices.Contains(units[domain], u) }), cause)",
		pkg: "./internal/guard/core", test: "TestManyDomainsDelayNoKill", symptom: "allocations",
	}, {
		name: "a-change-of-the-stop-order-reaches-the-guard", file: "internal/guard/wire/wire.go",
		old: "s.StopOrder.Add(service)", replacement: "",
		pkg: chaos, test: "TestAgentsEndInTheOrderThatAChangeHasGiven", symptom: "busy runs twice",
	}, {
		name: "an-upgraded-guard-gets-its-settings-again", file: "internal/guard/resume.go",
		old: "wire.Event{Kind: wire.Upgraded}", replacement: "wire.Event{}",
		pkg: chaos, test: "TestAgentsThatAnUpgradedGuardHasLeftEndInTheOrderOfTheConfig", symptom: "busy runs twice",
	}, {
		name: "a-new-guard-inherits-the-stop-order", file: "internal/guard/core/journal.go",
		old: "g.settings.StopOrder = e.StopOrder", replacement: "",
		pkg: chaos, test: "TestAgentsThatAGuardHasLeftEndInTheOrderOfTheConfig", symptom: "busy runs twice",
	}, {
		name: "each-domain-is-evicted-by-itself", file: "internal/guard/core/evict.go",
		old: "domain := u.spec.Service.Domain", replacement: `domain := ""`,
		pkg: chaos, test: "TestASlowStopInOneDomainDelaysNoStopInAnother", symptom: "the judge found",
	}, {
		name: "an-inherited-agent-counts-as-started", file: "internal/guard/act.go",
		old: "host.Saved{Started: true}", replacement: "host.Saved{}",
		pkg: chaos, test: "TestAServiceWhoseScriptIsGoneIsNotTakenForStopped", symptom: "did not stay true",
	}, {
		name: "the-next-daemon-hears-of-an-unconfirmed-stop", file: "internal/guard/core/request.go",
		old: "u.held || u.unconfirmed != 0", replacement: "u.held",
		pkg: chaos, test: "TestARemovedServiceWhoseStopLiesIsRememberedByTheNextDaemon", symptom: "did not stay true",
	}, {
		name: "an-operators-fence-waits-for-the-turn", file: "internal/engine/pair.go",
		old: "case !e.isOwnTurn(facts):", replacement: "case p.order == nil && !e.isOwnTurn(facts):",
		pkg: chaos, test: "TestAnOperatorsFenceKeepsTheTurnsOfAPairApart", symptom: "both nodes are off",
	}, {
		name: "an-address-follows-its-interface", file: "internal/driver/ip/address.go",
		old: "\t\terr = removeExpiring(a.prefix.Addr())\n\t}\n\tif err == nil &&", replacement: "\t\terr = nil\n\t}\n\tif false &&",
		also: edit{"internal/driver/ip/address.go", "a.link != nil && !a.removed", "false"},
		pkg:  chaos, test: "TestAnAddressOnARenamedInterfaceIsRemoved", symptom: "the judge found",
	}, {
		name: "a-unit-without-its-file-owes-its-stop", file: "internal/driver/systemd/record.go",
		old: `old.Owed && old.Commands != ""`, replacement: "false",
		pkg: "./test/drivers", test: "TestLingeringUnitThatLosesItsFileBlocksTheSwact", symptom: "stop",
	}, {
		name: "a-killed-client-owes-its-stop", file: "internal/driver/systemd/debt.go",
		old: `e.Spared && e.Lost == ""`, replacement: "false",
		pkg: "./test/drivers", test: "TestContainerWhoseClientIsKilledBlocksTheSwact", symptom: "stop",
	}, {
		name: "a-new-part-is-reported-at-once", file: "internal/driver/systemd/follow.go",
		old: "\t\tu.host.Inspected(found)\n", replacement: "",
		pkg: "./test/drivers", test: "TestGuardReportsANewLingeringPartUnasked", symptom: "no inspected came",
	}, {
		name: "a-kill-covers-a-login", file: "internal/sys/proc/session.go",
		old: `if dir == "" {`, replacement: `if true {`,
		pkg: "./test/drivers", test: "TestAServiceUnderSuEndsAtTheDeadline", symptom: "overlap",
	}, {
		name: "a-stop-covers-a-scope", file: "internal/sys/proc/session.go",
		old: `, sessionsIn("/system.slice", "*.scope")`, replacement: "",
		pkg: "./test/drivers", test: "TestAServiceInAScopeOfItsOwnEndsAtASwact", symptom: "overlap",
	}, {
		name: "a-sweep-reads-the-marks-once", file: "internal/driver/systemd/mark.go",
		old: "knownMark(unit) == 0 && !marks.current", replacement: "!marks.current",
		pkg: "./internal/driver/systemd", test: "TestManyUnitsShareOneReadingOfTheDropIns", symptom: "the drop-ins were read",
	}, {
		name: "a-guard-reads-the-marks-once", file: "internal/driver/systemd/mark.go",
		old: "marks.current = declared() != nil", replacement: "",
		pkg: "./internal/driver/systemd", test: "TestManyUnitsShareOneReadingOfTheDropIns", symptom: "the drop-ins were read",
	}, {
		name: "a-shared-part-has-its-own-mark", file: "internal/driver/systemd/mark.go",
		old: "return chooseMark(name, markOf(unit))", replacement: "return markOf(unit)",
		pkg: "./test/drivers", test: "TestAScopeOfAPartThatTwoServicesShareEndsWithEither", symptom: "overlap",
	}, {
		name: "a-part-keeps-its-mark-without-a-drop-in", file: "internal/driver/systemd/unit.go",
		old: "\t\tu.record.recallMarks()\n", replacement: "",
		pkg: "./test/drivers", test: "TestALoginOfAPartThatWasMaskedEndsWithItsGuard", symptom: "overlap",
	}, {
		name: "a-stop-needs-no-list-of-marks", file: "internal/sys/proc/tree.go",
		old: "t.id.Mark != 0 && !t.released.Load()", replacement: "t.id.Mark.holder() == t.id.Cgroup",
		pkg: "./test/drivers", test: "TestADaemonThatSuLeftBehindEndsThoughTheListOfMarksWasRemoved", symptom: "overlap",
	}, {
		name: "the-list-of-marks-is-put-back", file: "internal/sys/proc/supervisor.go",
		old: "\t\t\ts.restoreMarks()\n", replacement: "",
		pkg: "./test/drivers", test: "TestADaemonThatSuLeftBehindEndsThoughTheListOfMarksWasRemoved", symptom: "the list is back",
	}, {
		name: "a-stop-covers-an-adopted-scope", file: "internal/driver/systemd/unit.go",
		old: `AllScopes: s.Domain != ""`, replacement: "",
		pkg: "./test/drivers", test: "TestAScopeOfAUnitThatIsFoundRunningEndsOnTheStandby", symptom: "server has ended",
	}, {
		name: "a-sweep-covers-a-login", file: "internal/sys/proc/scope.go",
		old: "logins.outside(s.Cgroup, s.marks()...)", replacement: "logins.outside(s.Cgroup)",
		pkg: "./test/drivers", test: "TestADaemonThatSuLeftBehindEndsWithItsGuard", symptom: "overlap",
	}, {
		name: "a-units-stop-covers-a-login", file: "internal/driver/systemd/stop.go",
		old: "err := u.killSessions(ctx, g); err != nil", replacement: "err := error(nil); err != nil",
		pkg: "./test/drivers", test: "TestADaemonThatSuLeftBehindEndsWithItsWrapper", symptom: "overlap",
	}, {
		name: "a-restart-spares-a-users-login", file: "internal/sys/proc/session.go",
		old: " && s.switchesUser()", replacement: "",
		pkg: "./test/drivers", test: "TestARestartOfAnAllActiveServiceEndsItsSuAndSparesItsUsersLogins", symptom: "two users",
	}, {
		name: "a-successors-announcement-ends-the-lease", file: "internal/driver/ip/listen.go",
		old: "a.host.Superseded(epoch)", replacement: "",
		pkg: "./test/drivers", test: "TestAHolderYieldsOnlyToALaterEpochOfItsOwnCluster", symptom: "no lapsed came",
	}, {
		name: "only-a-sealed-announcement-counts", file: "internal/driver/ip/seal.go",
		old: "!hmac.Equal(heard, seal(t))", replacement: "false",
		pkg: "./test/drivers", test: "TestAHolderYieldsOnlyToALaterEpochOfItsOwnCluster", symptom: "lapsed",
	}, {
		name: "a-node-that-is-being-fenced-sits-out", file: "internal/engine/pair.go",
		old: "settledIn = max(settledIn, turns.Round)", replacement: "",
		pkg: chaos, test: "TestANodeThatIsBeingFencedDoesNotFenceBack", symptom: "the standby stays on",
	}, {
		name: "a-mark-is-put-back-without-a-leader", file: "internal/sys/proc/mark.go",
		old: "if s.marked[t] {", replacement: "if s.leaders[t.id.PID] == t {",
		pkg: "./test/drivers", test: "TestTheListOfMarksIsPutBackForARunWhoseFirstProcessHasGone", symptom: "the list is back",
	}}...)
}
