package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "inactive-is-no-proof-of-a-stop", file: "internal/driver/systemd/debt.go",
		old: "len(p.unfinished(e)) == 0 || hungUp", replacement: "true || hungUp",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "a lapse during a reload",
	}, {
		name: "a-kept-unit-spares-a-second-stop", file: "internal/driver/systemd/dropin.go",
		old: "d.text != heading", replacement: "false",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "a plain stop",
	}, {
		name: "a-proof-outlasts-a-reload", file: "internal/driver/systemd/proof.go",
		old: ` && !strings.Contains(e.Proven, s.proofOf(i, c))`, replacement: ` && (i >= 0)`,
		pkg: "./test/drivers", test: "TestStopCommandCountsOnlyIfItExitedByItself", symptom: "a clean stop of reload",
	}, {
		name: "a-proof-is-of-one-run", file: "internal/driver/systemd/proof.go",
		old: `s.invocation, position`, replacement: `"", position`,
		pkg: "./test/drivers", test: "TestStopCommandCountsOnlyIfItExitedByItself", symptom: "counted for a second",
	}, {
		name: "a-killed-command-is-no-stop", file: "internal/driver/systemd/proof.go",
		old: `c.exitKind == exited &&`, replacement: `c.exitKind != 0 &&`,
		pkg: "./test/drivers", test: "TestStopCommandCountsOnlyIfItExitedByItself", symptom: "that smd killed counted",
	}, {
		name: "a-command-that-timed-out-is-no-stop", file: "internal/driver/systemd/proof.go",
		old: `&& !overran`, replacement: `&& (!overran || true)`,
		pkg: "./test/drivers", test: "TestStopCommandCountsOnlyIfItExitedByItself", symptom: "systemd's timeout",
	}, {
		name: "a-rerun-needs-proof-too", file: "internal/driver/systemd/stop_commands.go",
		old: `case s.succeeded(outcome),`, replacement: `case s.succeeded(outcome), s.up(),`,
		pkg: "./test/drivers", test: "TestStopCommandThatSmdRunsMustExitByItselfToo", symptom: "killed twice",
	}, {
		name: "an-operators-stop-must-succeed", file: "internal/driver/systemd/debt.go",
		old: `!p.endedUnasked()`, replacement: `p.remains()`,
		pkg: "./test/drivers", test: "TestStopCommandMayFailOnlyIfNobodyAskedForTheStop", symptom: "under systemctl stop",
	}, {
		name: "a-crash-is-no-asked-stop", file: "internal/driver/systemd/debt.go",
		old: `!p.endedUnasked()`, replacement: `true`,
		pkg: "./test/drivers", test: "TestStopCommandMayFailOnlyIfNobodyAskedForTheStop", symptom: "a crash blocked",
	}, {
		name: "a-wrapped-client-gets-sigterm", file: "internal/driver/systemd/dropin.go",
		old: `+"KillMode="+signalAll+"\n"`, replacement: ``,
		pkg: "./test/drivers", test: "TestWrappedClientGetsSIGTERMOrFailsItsStop", symptom: "a stop with KillMode",
	}, {
		name: "another-kill-mode-hides-a-kill", file: "internal/driver/systemd/client.go",
		old: `"KillMode") != signalAll`, replacement: `"KillMode") == "?"`,
		pkg: "./test/drivers", test: "TestWrappedClientGetsSIGTERMOrFailsItsStop", symptom: "a later drop-in",
	}, {
		name: "a-detaching-unit-is-refused", file: "internal/driver/systemd/start.go",
		old: `g.gone() && g.unstoppable() != nil`, replacement: `false`,
		pkg: "./test/drivers", test: "TestDetachedContainerNeedsAStopCommand", symptom: "not refused",
	}, {
		name: "detached-work-owes-its-stop", file: "internal/driver/systemd/debt.go",
		old: `p.mayDetach() ||`, replacement: `false ||`,
		pkg: "./test/drivers", test: "TestDetachedContainerNeedsAStopCommand", symptom: "without processes",
	}, {
		name: "a-start-voids-the-last-receipt", file: "internal/driver/systemd/receipts.go",
		old: "return os.RemoveAll(filepath.Join(dir, lastRun))", replacement: "return nil",
		pkg: "./internal/driver/systemd", test: "TestAStartVoidsTheLastResultAndKeepsTheEndings", symptom: "the start has left",
	}, {
		name: "a-receipt-is-no-operators-word", file: "internal/driver/systemd/receipts.go",
		old: ` || strings.Contains(name, "..")`, replacement: "",
		pkg: "./internal/driver/systemd", test: "TestAUnitsEnvironmentCannotSpeakForTheOperator", symptom: "it has left",
	}, {
		name: "a-killed-login-may-hold-a-client", file: "internal/driver/systemd/mark.go",
		old: "u.loseClient(p.name, p.role)", replacement: "",
		pkg: "./test/drivers", test: "TestWrappedClientGetsSIGTERMOrFailsItsStop", symptom: "a login session",
	}, {
		name: "a-unit-that-leaves-is-kept-for-its-stop", file: "internal/driver/systemd/claim.go",
		old: "len(readRecord(unit)) > 0", replacement: "false",
		pkg: "./test/drivers", test: "TestUnitThatLeavesTheConfigHasItsStopRunOnce", symptom: "ran 2 times",
	}, {
		name: "half-a-start-is-remembered", file: "internal/driver/systemd/debt.go",
		old: " || p.receipts.has(wentWell)", replacement: "",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "half a start",
	}, {
		name: "a-killed-stop-is-no-stop", file: "internal/driver/systemd/kill.go",
		old: "u.loseClient(name, e.Role)", replacement: "_ = name",
		pkg: "./test/drivers", test: "TestClientThatIsKilledOwesItsStopThoughItWasNeverActive", symptom: "a kill under a shell",
	}, {
		name: "an-unseen-kill-leaves-a-receipt", file: "internal/driver/systemd/client.go",
		old: "endings := p.receipts.endings()", replacement: "var endings []ending",
		pkg: "./test/drivers", test: "TestClientThatIsKilledOwesItsStopThoughItWasNeverActive", symptom: "after an unseen kill",
	}, {
		name: "a-reset-is-no-stop", file: "internal/driver/systemd/debt.go",
		old: "!p.receipts.has(undone)", replacement: `!p.receipts.has(undone) && p.active != "inactive"`,
		pkg: "./test/drivers", test: "TestResetOfAFailedUnitDoesNotCountAsItsStop", symptom: "overlap",
	}, {
		name: "a-job-that-kills-its-client-owes-its-stop", file: "internal/driver/systemd/client.go",
		old: "!direct && status == bySignal+int(syscall.SIGKILL), asJob && status > bySignal", replacement: "asJob && false",
		pkg: "./test/drivers", test: "TestScheduledJobWhoseContainerOutlivesItsClientBlocksTheSwact", symptom: "overlap",
	}, {
		name: "the-deadline-closes-the-gate", file: "internal/driver/systemd/kill.go",
		old: "closeGate(name, e)", replacement: "_, _ = name, e",
		pkg: "./test/drivers", test: "TestAStartThatSystemdResumesAfterTheDeadlineRunsNothing", symptom: "started after the deadline",
	}, {
		name: "a-connection-has-a-gate", file: "internal/driver/systemd/dropin.go",
		old: "if p.accepts {", replacement: "if false && p.accepts {",
		pkg: "./test/drivers", test: "TestAStartThatSystemdResumesAfterTheDeadlineRunsNothing", symptom: "started after the deadline",
	}, {
		name: "a-command-that-never-ran-is-no-stop", file: "internal/driver/systemd/proof.go",
		old: `&& excusable`, replacement: `&& (excusable || true)`,
		pkg: "./test/drivers", test: "TestStopCommandThatCannotBeRunHasNotSucceeded", symptom: "never ran",
	}, {
		name: "every-stop-command-runs", file: "internal/driver/systemd/stop.go",
		old: `range commands {`, replacement: `range commands[:min(1, len(commands))] {`,
		pkg: "./test/drivers", test: "TestStopCommandThatMayFailDoesNotSkipTheNext", symptom: "after a crash",
	}, {
		name: "a-needless-command-is-not-owed", file: "internal/driver/systemd/proof.go",
		old: `!s.needlessAfterKill(c) && `, replacement: ``,
		pkg: "./test/drivers", test: "TestStopCommandThatAKillReplacesNeedNotSucceed", symptom: "a lapse during a reload",
	}, {
		name: "a-rerun-has-the-units-directories", file: "internal/driver/systemd/surroundings.go",
		old: `len(dirs) > 0`, replacement: `false`,
		pkg: "./test/drivers", test: "TestStopCommandThatSmdRunsHasTheUnitsDirectories", symptom: "removed its directory",
	}, {
		name: "a-clean-up-ends-no-container", file: "internal/driver/systemd/launcher.go",
		old: `return c.endsContainer(launcher)`, replacement: `return launcher != c.path`,
		pkg: "./test/drivers", test: "TestCleanUpAfterAContainerIsNotItsStop", symptom: "after a lapse",
	}, {
		name: "a-clients-clean-up-must-succeed", file: "internal/driver/systemd/debt.go",
		old: `e.Spared && len(p.unfinished(e)) == 0`, replacement: `e.Spared`,
		pkg: "./test/drivers", test: "TestCleanUpAfterAContainerIsNotItsStop", symptom: "a clean-up that failed",
	}, {
		name: "a-script-may-hide-a-kill", file: "internal/driver/systemd/client.go",
		old: `p.startsBy(command.hidesStatus)`, replacement: `false`,
		pkg: "./test/drivers", test: "TestWrapperThatHidesTheKillOfItsClientOwesItsStop", symptom: "a hidden kill",
	}, {
		name: "any-command-of-a-start-may-detach", file: "internal/driver/systemd/detach.go",
		old: `"ExecStartPre", "ExecStart", "ExecStartPost"`, replacement: `"ExecStart"`,
		pkg: "./test/drivers", test: "TestWorkThatNoSignalReachesIsRefusedOrOwesItsStop", symptom: "the end of its client",
	}, {
		name: "systemd-run-detaches", file: "internal/driver/systemd/detach.go",
		old: `case launcher == "systemd-run":`, replacement: `case false:`,
		pkg: "./test/drivers", test: "TestWorkThatNoSignalReachesIsRefusedOrOwesItsStop", symptom: "the end of its client",
	}, {
		name: "a-variable-may-detach", file: "internal/driver/systemd/detach.go",
		old: `ownOptions(c.args[verb+1:])`, replacement: `c.args[:0]`,
		pkg: "./test/drivers", test: "TestWorkThatNoSignalReachesIsRefusedOrOwesItsStop", symptom: "the end of its client",
	}, {
		name: "a-main-process-may-exit-early", file: "internal/driver/systemd/proof.go",
		old: `"ExitType") != "cgroup"`, replacement: `"ExitType") != "?"`,
		pkg: "./test/drivers", test: "TestStopCommandMustSucceedIfTheUnitOutlivesItsMainProcess", symptom: "under systemctl stop",
	}, {
		name: "a-promotion-cuts-a-reload", file: "internal/guard/core/action.go",
		old: "g.cut(u, errPromoting, driver.Reload)", replacement: "",
		pkg: "./internal/guard/core", test: "TestQueue", symptom: "promote drbd",
	}}...)
}
