package main

func init() {
	mutants = append(mutants, []mutant{{
		name: "a-reused-promotion-is-followed", file: "internal/driver/replica/replica.go",
		old: " && copies.Primary == c.followedNode", replacement: "",
		pkg: chaos, test: "TestAfterEtcdWentBackAThirdCopyFollowsTheNewPrimary", symptom: "never followed",
	}, {
		name: "a-lost-promotion-is-forgotten", file: "internal/services/copy.go",
		old: "\tc.forgetLostPromotion(news)\n", replacement: "",
		pkg: chaos, test: "TestAfterEtcdWentBackAThirdCopyThatCannotFollowStaysStale", symptom: "the third copy is stale",
	}}...)
}
