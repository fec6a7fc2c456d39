package main

func init() {
	const (
		core     = "./internal/guard/core"
		promises = "TestPromisesHoldInAnyOrderOfEvents"
	)
	mutants = append(mutants, []mutant{{
		name: "deadline-before-each-event", file: "internal/guard/core/guard.go",
		old: "	g.enforceDeadline(\"\")\n", replacement: "	if event == (Tick{}) {\n		g.enforceDeadline(\"\")\n	}\n",
		pkg: core, test: promises, symptom: "without a kill",
	}, {
		name: "start-needs-an-open-epoch", file: "internal/guard/core/action.go",
		old: "return g.authority.Allows(s.Domain, a.want.Epoch, g.now)", replacement: "return nil",
		pkg: core, test: promises, symptom: "began under epoch",
	}, {
		name: "kill-overtakes-the-queue", file: "internal/guard/core/evict.go",
		old: "			g.killThen(stop)\n", replacement: "			g.enqueue(stop)\n",
		pkg: core, test: promises, symptom: "without a kill",
	}, {
		name: "agents-wait-for-the-kills", file: "internal/guard/core/teardown.go",
		old: " || !allDone(t.kills)", replacement: "",
		pkg: core, test: "TestEviction", symptom: "kill db; run stop fs",
	}, {
		name: "new-lease-feeds-no-watchdog", file: "internal/guard/core/watchdog.go",
		old: "g.authority.Allows(u.spec.Service.Domain, epoch, now) != nil", replacement: `now >= g.Deadline("")`,
		pkg: core, test: promises, symptom: "the watchdog is fed",
	}, {
		name: "stop-needs-confirming", file: "internal/guard/core/watchdog.go",
		old: "return max(u.spec.Epoch, u.unconfirmed)", replacement: "return u.spec.Epoch",
		pkg: core, test: "TestWatchdog", symptom: "want: starve",
	}, {
		name: "watchdog-resets-before-the-takeover", file: "internal/guard/core/watchdog.go",
		old: "Starve: g.survivors || !g.allEpochsOpen(now)", replacement: "Starve: false",
		pkg: "./internal/sim", test: "TestScenarios", symptom: "two actives",
	}}...)
}
