package main

// These keep domains where the rules want them, and addresses right.
func init() {
	mutants = append(mutants, []mutant{{
		name: "apart-domains-share-no-node", file: "internal/swact/standing.go",
		old: "s.holds = other", replacement: "_ = other",
		pkg: "./internal/sim", test: "TestStormsOfPlacement", symptom: "must be apart", effort: "-seeds=400",
	}, {
		name: "a-claim-depends-on-the-domains-that-are-apart", file: "internal/swact/takeover.go",
		old: "d.View.Domains.RequireUnchanged(d.change(), other)", replacement: "_ = other",
		also: edit{"internal/swact/placement.go", "if first == \"\" || d.Now >= until {", "if first == \"\" || d.Now >= 0 {"},
		pkg:  "./internal/sim", test: "TestStormsOfPlacement", symptom: "whose domains must be apart", effort: "-seeds=400",
	}, {
		name: "failbacks-have-a-budget", file: "internal/swact/rules.go",
		old: "len(recent) >= budget.Budget", replacement: "len(recent) >= 99",
		pkg: "./internal/sim", test: "TestScenarios/failback_waits_and_has_a_budget", symptom: "more than 3 failbacks",
	}, {
		name: "a-foreign-address-stays", file: "internal/driver/ip/kernel.go",
		old: "left > longestLifetime &&", replacement: "false &&",
		pkg: "./test/drivers", test: "TestAnAddressOfTheMachinesOwnIsNeverRemoved", symptom: "the stop says",
	}, {
		name: "a-stop-resets-connections", file: "internal/driver/ip/ip.go",
		old: "s.resetConnections()", replacement: "",
		pkg: "./test/drivers", test: "TestAStopResetsTheClientsOfAProgramThatStays", symptom: "the client of the floating address got",
	}, {
		name: "a-gateway-says-that-it-routes", file: "internal/driver/ip/announce.go",
		old: "Router: forwards(link),", replacement: "",
		pkg: "./test/drivers", test: "TestAGatewayStaysARouterToItsClients", symptom: "the client has",
	}, {
		name: "an-address-watches-its-card", file: "internal/config/carriers.go",
		old: "if !tuned && ", replacement: "if tuned && ",
		pkg: "./test/chaos", test: "TestADomainLeavesADeadCardUnlessThePeerIsNoBetter", symptom: "the standby's card is an alarm",
	}, {
		name: "a-recovery-waits-for-each-controller", file: "internal/rescue/awaited.go",
		old: "if node != holder {", replacement: "if false {",
		pkg: chaos, test: "TestARecoveryWaitsForEveryControllerThatMayHaveBeenActive", symptom: "busy runs once",
	}, {
		name: "a-failed-stop-outlasts-its-guard", file: "internal/services/describe.go",
		old: "r.Of = s.Identity", replacement: "",
		pkg: chaos, test: "TestAnAllActiveServiceThatFailedToStopIsRememberedAfterAShutdown", symptom: "the alarm says what to do",
	}}...)
}
