package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "inactive-is-no-proof-of-a-stop", file: "internal/driver/systemd/debt.go",
		old: "return p.receipts.has(stopRan) &&", replacement: "return",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "a lapse during a reload",
	}, {
		name: "a-receipt-spares-a-second-stop", file: "internal/driver/systemd/dropin.go",
		old: "+receiptCommands(p.name)", replacement: "",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "a plain stop",
	}, {
		name: "a-start-voids-the-last-receipt", file: "internal/driver/systemd/receipts.go",
		old: "return os.RemoveAll(filepath.Join(dir, lastRun))", replacement: "return nil",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "no guard saw",
	}, {
		name: "half-a-start-is-remembered", file: "internal/driver/systemd/debt.go",
		old: " || p.receipts.has(wentWell)", replacement: "",
		pkg: "./test/drivers", test: "TestStopCommandThatSystemdSkipsIsRunOnce", symptom: "half a start",
	}, {
		name: "a-killed-stop-is-no-stop", file: "internal/driver/systemd/kill.go",
		old: "leaveReceipt(name, killedInStop)", replacement: "_ = name",
		pkg: "./test/drivers", test: "TestClientThatIsKilledOwesItsStopThoughItWasNeverActive", symptom: "a kill under a shell",
	}, {
		name: "an-unseen-kill-leaves-a-receipt", file: "internal/driver/systemd/client.go",
		old: "endings := p.receipts.endings()", replacement: "var endings []ending",
		pkg: "./test/drivers", test: "TestClientThatIsKilledOwesItsStopThoughItWasNeverActive", symptom: "after an unseen kill",
	}, {
		name: "a-later-run-is-no-reset", file: "internal/driver/systemd/debt.go",
		old: " && noRunSince", replacement: " && (noRunSince || true)",
		pkg: "./test/drivers", test: "TestClientThatIsKilledOwesItsStopThoughItWasNeverActive", symptom: "a run after a kill",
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
		name: "a-promotion-cuts-a-reload", file: "internal/guard/core/action.go",
		old: "g.cut(u, errPromoting, driver.Reload)", replacement: "",
		pkg: "./internal/guard/core", test: "TestQueue", symptom: "promote drbd",
	}}...)
}
