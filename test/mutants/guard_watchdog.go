package main

func init() {
	const (
		core     = "./internal/guard/core"
		watchdog = "./internal/guard/watchdog"
		devices  = "TestWhatADeviceCanBeCountedOnFor"
	)
	mutants = append(mutants, []mutant{{
		name: "watchdog-close-feeds-it", file: "internal/guard/watchdog/watchdog.go",
		old: "twice := 2 * f.Timeout", replacement: "twice := f.Timeout",
		pkg: watchdog, test: devices, symptom: "want 22s",
	}, {
		name: "watchdog-must-outlive-the-guard", file: "internal/guard/watchdog/watchdog.go",
		old: "!f.MagicClose && !f.NoWayOut", replacement: "false",
		pkg: watchdog, test: devices, symptom: "stops on close",
	}, {
		name: "watchdog-is-left-alone-to-starve", file: "internal/guard/watchdog/feeder.go",
		old: "	case !starve:", replacement: "	case !starve || f.Armed.Watchdog != *want:",
		pkg: watchdog, test: "TestTheFeederFollowsItsSetting", symptom: "open a",
	}, {
		name: "watchdog-starves-under-a-new-guard", file: "internal/guard/core/journal.go",
		old: "return u.epochInUse() != 0 &&", replacement: "return u.spec.Epoch != 0 &&",
		pkg: "./internal/guard", test: "TestANewGuardLeavesTheWatchdogAloneAfterAFalseStop", symptom: "the device went from",
	}, {
		name: "watchdog-starves-for-survivors", file: "internal/guard/core/journal.go",
		old: "g.survivors = e.Survivors", replacement: "g.survivors = false",
		pkg: core, test: "TestWatchdog", symptom: "want: starve",
	}, {
		name: "watchdog-of-an-old-setting", file: "internal/guard/core/watchdog.go",
		old: "		g.protection.ResetWithin = 0\n", replacement: "",
		pkg: core, test: "TestWatchdog", symptom: "want: dog 0s",
	}, {
		name: "watchdog-starves-without-a-journal", file: "internal/engine/watchdog.go",
		old: "watchdog != nil && e.mayHaveLeftovers()", replacement: "false",
		pkg: "./internal/sim", test: "TestANewGuardWithoutAJournalLeavesTheWatchdogToStarve", symptom: "two actives",
	}, {
		name: "watchdog-report-ends-with-its-setting", file: "internal/engine/watchdog.go",
		old: "		g.protection.ResetWithin = 0\n", replacement: "",
		pkg: "./internal/sim", test: "TestAWatchdogSettingThatIsTakenBackCountsOnlyOnceItIsConfirmedAgain", symptom: "two actives",
	}, {
		name: "a-guard-stays-for-the-reset", file: "internal/guard/main.go",
		old: "time.Sleep(resetWithin)", replacement: "_ = resetWithin",
		pkg: "./internal/guard", test: "TestWatchdogStarvesWhileALapseLeftSomething", symptom: "before the reset was due",
	}, {
		name: "a-new-setting-cancels-no-reset", file: "internal/guard/watchdog.go",
		old: " && !resetStands", replacement: " || resetStands",
		pkg: "./internal/guard", test: "TestAGuardStaysForTheResetThoughTheSettingHasChanged", symptom: "before the reset was due",
	}, {
		name: "a-new-guard-stays-for-the-reset", file: "internal/guard/leftovers.go",
		old: "	g.noteReset(old.ResetWithin)\n", replacement: "",
		pkg: "./internal/guard", test: "TestANewGuardStaysForTheResetThatTheLastOneBegan", symptom: "before the reset was due",
	}}...)
}
