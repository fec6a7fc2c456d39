package main

func init() {
	const guard = "./internal/guard"
	mutants = append(mutants, []mutant{{
		name: "guard-is-found-by-its-record", file: "internal/guard/locate.go",
		old: "	return last\n", replacement: "	return own\n",
		pkg: guard, test: "TestAGuardWithAnotherSocketFindsWhatTheLastOneLeft", symptom: "knows nothing of the agent",
	}, {
		name: "guard-is-found-without-a-record", file: "internal/guard/locate.go",
		old: "return p.PID, homeOf(socket)", replacement: "return 0, homeOf(socket)",
		pkg: guard, test: "TestADaemonWithAnotherSocketFindsTheGuard", symptom: "a second guard has started",
	}, {
		name: "guard-of-a-copy-is-another", file: "internal/guard/locate.go",
		old: " || readNote(last.path(ownerFile)) != id", replacement: "",
		pkg: guard, test: "TestACopyOfADataDirectoryHasAGuardOfItsOwn", symptom: "has taken the guard",
	}, {
		name: "guard-has-a-sentinel", file: "internal/guard/main.go",
		old: "	g.startSentinel()\n", replacement: "",
		pkg: guard, test: "TestChildrenEndWhenGuardAndDaemonDieTogether", symptom: "runs on",
	}, {
		name: "the-journal-keeps-a-reserve", file: "internal/guard/journal.go",
		old: "journalReserve = 256 << 10", replacement: "journalReserve = 0",
		pkg: "./test/drivers", test: "TestUnitThatStartedWhileRunWasFullEndsWithItsGuard", symptom: "journal",
	}, {
		name: "no-start-without-a-record", file: "internal/guard/journal.go",
		old: "turn.lost = err", replacement: "turn.lost = nil",
		pkg: "./test/drivers", test: "TestUnitThatTheJournalCannotHoldIsNotStarted", symptom: "want run 2 on controller-0",
	}, {
		name: "a-slow-write-hides-no-lost-journal", file: "internal/guard/journal.go",
		old: "return j.lost", replacement: "return nil",
		pkg: guard, test: "TestASlowWriteOfTheJournalCountsAsTheLastOneDid", symptom: "a slow one gave",
	}, {
		name: "the-journal-is-put-back", file: "internal/guard/main.go",
		old: "\tgo g.keepFiles()\n", replacement: "",
		pkg: "./test/drivers", test: "TestAUnitEndsWithItsGuardThoughTheJournalWasRemoved", symptom: "the journal is back",
	}, {
		name: "a-sweep-knows-the-daemons-data-directory", file: "internal/guard/locate.go",
		old: "o.DataDir = dir", replacement: "",
		pkg: "./test/drivers", test: "TestAUnitEndsWithItsGuardAfterTheSocketOfAnotherDataDirectoryHasMoved", symptom: "overlap",
	}, {
		name: "a-sweep-spares-an-all-active-unit", file: "internal/driver/systemd/unit.go",
		old: ", byDropIns: declared() == nil", replacement: "",
		pkg: "./test/drivers", test: "TestAnAllActiveUnitThatATargetWantsOutlivesTheGuard", symptom: "has become",
	}, {
		name: "a-new-guard-inherits-the-nodes-name", file: "internal/guard/leftovers.go",
		old: "cmp.Or(old.Node, g.opts.Node)", replacement: "g.opts.Node",
		pkg: "./test/drivers", test: "TestANewGuardStopsAnAgentUnderItsNodesName", symptom: "the stop was",
	}, {
		name: "a-data-directory-may-have-a-blank", file: "internal/guard/locate.go",
		old: "case quote == 0 && strings.IndexByte", replacement: "case strings.IndexByte",
		pkg: "./test/drivers", test: "TestAUnitEndsWithItsGuardAfterTheSocketOfAnotherDataDirectoryHasMoved", symptom: "overlap",
	}, {
		name: "a-replaced-guard-writes-no-journal", file: "internal/guard/journal.go",
		old: "replaced := g.replaced()", replacement: "replaced := false",
		pkg: "./internal/guard", test: "TestAGuardGivesWayToASuccessorInItsRemovedDirectory", symptom: "knows nothing of the agent",
	}, {
		name: "a-leaving-guard-makes-no-directory", file: "internal/guard/journal.go",
		old: "g.core.Closing() && g.core.Clean()", replacement: "false",
		pkg: "./internal/guard", test: "TestALeavingGuardMakesNoRemovedDirectoryAgain", symptom: "the directory is back",
	}, {
		name: "the-socket-is-put-back", file: "internal/guard/server.go",
		old: `!g.home.lacks("lock")`, replacement: "true",
		pkg: "./test/drivers", test: "TestARestartOfSmdKeepsTheServicesThoughItsDirectoryWasRemoved", symptom: "want run 1 on controller-0",
	}, {
		name: "the-journal-is-rewritten-on-a-full-disk", file: "internal/guard/journal.go",
		old: "j.overwrite(data) == nil", replacement: "false",
		pkg: "./test/drivers", test: "TestANewGuardKnowsAStopOrderThatChangedWhileRunWasFull", symptom: "db runs on",
	}}...)
}
