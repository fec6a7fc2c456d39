package main

// These protect against a node that goes by an older config than the others.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-refused-config-still-ends-all-active", file: "internal/reconfig/behind.go",
		old: "return was[i].Name", replacement: `return ""`,
		pkg: chaos, test: "TestAReturningNodeThatRefusesTheConfigRunsNothingThatADomainHasSince", symptom: "the agent runs once",
	}, {
		name: "a-new-controller-shows-a-node-behind", file: "internal/engine/config.go",
		old: " || len(e.nodesAhead()) > 0", replacement: "",
		pkg: chaos, test: "TestAReturningNodeThatRefusesTheConfigOfNewControllersTakesNoDomain", symptom: "web runs once",
	}, {
		name: "a-change-starts-from-the-config-in-force", file: "internal/reconfig/apply.go",
		old: "c.Config, current = c.inForce(r.Node, current)", replacement: "",
		pkg: chaos, test: "TestAReturningNodeThatRefusesTheConfigOfNewControllersTakesNoDomain", symptom: "web runs once after the change",
	}, {
		name: "a-slow-disk-has-time-to-catch-up", file: "internal/daemon/trial.go",
		old: "d.diskStaysBehind(n.Name)", replacement: "diskIsBehind(s, n.Name)",
		pkg: chaos, test: "TestNoForcedChangeForgetsASilentNodeWhoseDiskIsBehind", symptom: "leaves a slow disk no time",
	}, {
		name: "no-force-skips-a-disk-that-is-behind", file: "internal/daemon/trial.go",
		old: " && d.diskStaysBehind(n.Name):", replacement: " && false:",
		pkg: chaos, test: "TestNoForcedChangeForgetsASilentNodeWhoseDiskIsBehind", symptom: "the agent runs once",
	}, {
		name: "a-peers-later-config-holds-starts", file: "internal/engine/config.go",
		old: "return later.AllActive != e.configs.outline.AllActive", replacement: "return false",
		pkg: chaos, test: "TestANodeThatReachesItsPeerAndNoStoreStartsOnlyWhatIsStillAllActive", symptom: "the agent runs once",
	}, {
		name: "a-peer-tells-a-removed-node", file: "internal/engine/config.go",
		old: "!slices.Contains(later.Controllers, e.Node)", replacement: "false",
		pkg: chaos, test: "TestARemovedNodeThatBootedCutOffStopsOnceItReachesTheOthers", symptom: "the agent has stopped",
	}, {
		name: "a-new-peer-tells-of-a-later-config", file: "internal/engine/config.go",
		old: "if !e.lineage.own.DescendsFrom(said.Lineage.ID) &&", replacement: "if _, listed := e.configs.whole.Node(node); listed &&",
		pkg: chaos, test: "TestANodeWithoutAStoreHeedsAControllerThatJoinedWhileItWasOff", symptom: "the agent runs once",
	}, {
		name: "a-rival-holds-all-active-starts", file: "internal/engine/rivals.go",
		old: "if yields && ", replacement: "if yields && false && ",
		pkg: chaos, test: "TestTheOldMajorityStartsNothingThatTheRecoveredClusterHasInADomain", symptom: "the agent runs once",
	}, {
		name: "all-active-starts-wait-for-the-peers-word", file: "internal/services/intent.go",
		old: "case s.world.Asking &&", replacement: "case false &&",
		pkg: "./internal/services", test: "TestACopyWaitsForThePeersWordWithoutCountingAsDown", symptom: `got ["start db"]`,
	}, {
		name: "a-copy-that-waits-for-the-peers-is-not-down", file: "internal/services/intent.go",
		old: `held.Why = "making sure that no other`, replacement: `held.Parked, held.Why = true, "making sure that no other`,
		pkg: "./internal/services", test: "TestACopyWaitsForThePeersWordWithoutCountingAsDown", symptom: "the waiting copy is",
	}, {
		name: "an-active-rival-ends-all-active", file: "internal/engine/config.go",
		old: "if e.rivals.mayRunThem {", replacement: "if false {",
		pkg: chaos, test: "TestTheOldMajorityStopsWhatTheRecoveredClusterHasInADomainWhenTheyMeet", symptom: "the old side has stopped the agent",
	}, {
		name: "a-missed-config-holds-no-address", file: "internal/services/intent.go",
		old: `s.world.OnlyExclusive != "" && !svc.exclusive(v):`, replacement: `s.world.OnlyExclusive != "":`,
		pkg: chaos, test: "TestANodeThatHasMissedAnAllActiveServiceStillTakesAnAddressWithoutQuorum", symptom: "the survivor has the address",
	}, {
		name: "a-node-that-is-heard-is-not-off", file: "internal/engine/engine.go",
		old: "e.recordReturns()", replacement: "",
		pkg: chaos, test: "TestANodeThatIsHeardAgainNoLongerCountsAsOff", symptom: "the agent runs once",
	}, {
		name: "a-return-is-stored", file: "internal/state/fence.go",
		old: "max(v.Reports.Rev(node), v.Returns.Rev(node))", replacement: "v.Reports.Rev(node)",
		pkg: chaos, test: "TestThatANodeWasHeardAgainOutlastsTheDaemonThatHeardIt", symptom: "the agent runs once",
	}}...)
}
