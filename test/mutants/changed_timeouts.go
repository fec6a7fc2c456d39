package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "the-journal-gets-new-timeouts", file: "internal/guard/core/action.go",
		old: "g.emit(PruneJournal{Lacking: true})", replacement: "",
		pkg: chaos, test: "TestANewGuardKnowsAStopTimeoutThatHasChanged", symptom: "busy runs twice",
	}, {
		name: "the-guard-gets-new-timeouts-at-once", file: "internal/services/configure.go",
		old: `spec.Domain != "" && spec.Traits().Undo != config.UndoByKill && svc.top.present()`, replacement: "false",
		pkg: chaos, test: "TestTheGuardKnowsAChangedStopTimeoutBeforeTheNextMonitor", symptom: "busy runs twice",
	}}...)
}
