package main

const (
	keystoneChecker = "internal/starlingx/keystone/keystone.go"
	smTests         = "./test/sm"
	tokensTest      = "TestSMAPIAdmitsOnlyKeystonesAdministrators"
	mtceTest        = "TestMtcesWordGoesNoFurtherThanItShould"
	siteTest        = "TestASiteLivesThroughAPatchASwactAndTheSwactLoop"
)

// These guard sm-api, and keep StarlingX's programs from breaking a promise.
func init() {
	mutants = append(mutants, []mutant{{
		name: "sm-api-needs-a-token", file: "internal/starlingx/smapi/server.go",
		old: "\tcase err == nil:\n", replacement: "\tcase err == nil || token == \"\":\n",
		pkg: smTests, test: tokensTest, symptom: "no token should get 401",
	}, {
		name: "sm-api-needs-the-role", file: keystoneChecker,
		old: "if !slices.ContainsFunc(token.Roles, isAdmin) {", replacement: "if !slices.ContainsFunc(token.Roles, isAdmin) && false {",
		pkg: smTests, test: tokensTest, symptom: "without the role should get 403",
	}, {
		name: "sm-api-fails-closed", file: keystoneChecker,
		old: "known && c.stillCounts(last) {", replacement: "!known || c.stillCounts(last) {",
		pkg: smTests, test: tokensTest, symptom: "has not been asked about should get 503",
	}, {
		name: "a-verdict-on-a-token-runs-out", file: keystoneChecker,
		old: "now.Sub(v.askedAt) < c.cacheFor && ", replacement: "",
		pkg: "./internal/starlingx/keystone", test: "TestAVerdictOutlastsKeystoneOnlyForAWhile", symptom: "after the cache ends",
	}, {
		name: "a-cached-token-expires", file: keystoneChecker,
		old: " && now.Before(v.expires)", replacement: "",
		pkg: "./internal/starlingx/keystone", test: "TestAVerdictOutlastsKeystoneOnlyForAWhile", symptom: "after the token expires",
	}, {
		name: "a-revoked-token-leaves-the-cache", file: keystoneChecker,
		old: "delete(c.accepted, key)", replacement: "",
		pkg: "./internal/starlingx/keystone", test: "TestARefusalIsNotForgottenWhenKeystoneGoes", symptom: "accepted after status",
	}, {
		name: "mtce-releases-only-its-own-lock", file: "internal/starlingx/smapi/lock.go",
		old: "Unlock(ctx, api.LockRequest{Node: r.host, Owner: owner})", replacement: "Unlock(ctx, api.LockRequest{Node: r.host, Owner: owner, Force: true})",
		pkg: smTests, test: mtceTest, symptom: "mtce has released or taken",
	}, {
		name: "mtces-failed-is-no-confirm-down", file: "internal/starlingx/smapi/lock.go",
		old:         "\t\tif r.Avail == failed {\n",
		replacement: "\t\tif r.Avail == failed {\n_, _ = s.Daemon.(*api.Client).Fence(ctx, api.FenceRequest{Node: r.host, Action: api.FenceConfirmDown})\n",
		pkg:         smTests, test: mtceTest, symptom: "has freed the takeover",
	}, {
		name: "the-lock-pre-check-sees-jobs", file: "internal/starlingx/smapi/lock.go",
		old: "len(preview.Blockers) > 0", replacement: "false",
		pkg: smTests, test: siteTest, symptom: "lock pre-check of controller-1 should give -1001",
	}, {
		name: "an-apply-waits-for-an-announced-lock", file: "internal/starlingx/hostlock/hold.go",
		old: "if len(hosts) == 0 {", replacement: "if len(hosts) >= 0 {",
		pkg: smTests, test: siteTest, symptom: "an apply began in the middle of a lock",
	}, {
		name: "a-standbys-puppet-leaves-the-active-alone", file: "internal/starlingx/smtools/draft.go",
		old: "if node != d.node {", replacement: "if false {",
		pkg: "./internal/starlingx/smtools", test: "TestACommandChangesOnlyItsOwnController", symptom: "want",
	}, {
		name: "a-stale-file-undoes-no-change", file: "internal/starlingx/smtools/pending.go",
		old: "if digestOf(source) == p.Before {", replacement: "if true {",
		pkg: smTests, test: siteTest, symptom: "or undid a change",
	}, {
		name: "text-stays-in-its-field", file: "internal/starlingx/fm/record.go",
		old: `for strings.Contains(text, "##") {`, replacement: "for false {",
		pkg: "./internal/starlingx/fm", test: "TestAServicesLastWordsReachItsLogAsText", symptom: "the log is",
	}, {
		name: "text-is-no-format", file: "internal/starlingx/fm/record.go",
		old: `text = strings.ReplaceAll(text, "%", "％")`, replacement: "",
		pkg: "./internal/starlingx/fm", test: "TestAServicesLastWordsReachItsLogAsText", symptom: "the log is",
	}, {
		name: "a-clear-takes-no-other-alarm-for-good", file: "internal/starlingx/fm/reporter.go",
		old: "if cleared && err == nil {", replacement: "if cleared && false {",
		pkg: "./internal/starlingx/fm", test: "TestOneWholePassLeavesExactlyTheWantedAlarms", symptom: "the fault manager has",
	}}...)
}
