package main

// These protect against what a change of the config, or a restore, could lose track of.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-copy-becomes-no-plain-service", file: "internal/reconfig/check_moves.go",
		old: `(was.Domain == "" || !s.Promotable())`, replacement: `was.Domain == ""`,
		pkg: chaos, test: "TestACopyThatIsCutOffKeepsItsServiceFromBecomingAPlainOne", symptom: "db runs once",
	}, {
		name: "a-copy-outlives-its-lease", file: "internal/state/service.go",
		old: "r.AllActive || r.Copy", replacement: "r.AllActive",
		pkg: chaos, test: "TestTheCopyOfARemovedNodeKeepsItsServiceFromBecomingAPlainOne", symptom: "db runs once",
	}, {
		name: "peers-compare-their-copies", file: "internal/config/hash.go",
		old: "s.NeedsNoLease()", replacement: `s.Domain == ""`,
		pkg: chaos, test: "TestANodeWithoutAStoreStartsNoCopyOfAServiceThatHasBecomeAPlainOne", symptom: "db runs once",
	}, {
		name: "one-thing-in-one-domain", file: "internal/config/copies.go",
		old: "other.Domain != s.Domain", replacement: "false",
		pkg: "./internal/config", test: "TestOneThingIsRefusedInTwoDomains", symptom: "got <nil>",
	}, {
		name: "a-restore-reads-the-file-too", file: "internal/rescue/rewrite.go",
		old: "{old, r.File}", replacement: "{old}",
		pkg: "./internal/rescue", test: "TestADomainWaitsForWhatAnOldNodeMayStillRun", symptom: "a controller in the file",
	}, {
		name: "an-earlier-version-may-be-the-latest", file: "internal/rescue/rewrite.go",
		old: "{old, r.File}", replacement: "{old, p.Config}",
		pkg: chaos, test: "TestARestoreWaitsForAControllerThatWasPutBackAfterTheBackup", symptom: "web runs once",
	}, {
		name: "a-silent-node-keeps-its-all-active-services", file: "internal/reconfig/check.go",
		old: " c.checkAllActive(next),", replacement: "",
		pkg: "./internal/reconfig", test: "TestASilentControllerStaysWhileItMayRunAllActiveServices", symptom: "got <nil>",
	}, {
		name: "a-removed-domain-keeps-its-holder", file: "internal/reconfig/check.go",
		old: `if holder == "" || (`, replacement: `if holder == "" || !configured || (`,
		pkg: "./internal/reconfig", test: "TestTheLostHolderOfARemovedDomainStaysUntilItIsKnownToBeOff", symptom: "got <nil>",
	}, {
		name: "confirm-down-any-holder", file: "internal/swact/fence_orders.go",
		old: `name != "" && d.Holder == name`, replacement: `name == "" && d.Holder == name`,
		pkg: "./internal/reconfig", test: "TestAHolderThatHasLeftTheConfigCanBeConfirmedDown", symptom: "there is no node",
	}, {
		name: "a-removed-service-still-alarms", file: "internal/health/alarms.go",
		old: "append(alarms, removedAlarms(cfg, v)...)", replacement: "alarms",
		pkg: "./internal/health", test: "TestAFailedStopIsAnAlarmWhateverTheConfigSays", symptom: "the alarms are []",
	}, {
		name: "a-removed-node-stops-before-it-departs", file: "internal/engine/members.go",
		old: " || !e.services.Whole().Stopped() || e.view.MayRunWithoutLease(e.Node)", replacement: "",
		pkg: sim, test: "TestScenarios", symptom: "removed_node_stops_before_it_departs",
	}, {
		name: "a-witness-needs-no-kubeconfig", file: "internal/engine/kube.go",
		old: "return e.coordinatingController()", replacement: "return e.coordinating()",
		pkg: sim, test: "TestScenarios", symptom: "though it is a witness",
	}, {
		name: "a-restore-needs-a-voucher", file: "internal/rescue/trust.go",
		old: "	return j, vouched\n", replacement: "	return j, true\n",
		pkg: "./internal/rescue", test: "TestARestoreTakesNoConfigThatNoControllerVouchedFor", symptom: "the older file",
	}}...)
}
