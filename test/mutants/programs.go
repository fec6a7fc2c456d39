package main

// These keep ordinary programs from being taken for failures, and from outlasting a lease.
func init() {
	mutants = append(mutants, []mutant{{
		name: "a-successor-is-of-the-service", file: "internal/sys/proc/heir.go",
		old: "!slices.Contains(t.PIDs(), pid)", replacement: "slices.Contains(t.PIDs(), -pid)",
		pkg: "./internal/guard", test: "TestAProcessOfAnotherServiceIsNoSuccessor", symptom: "got {",
	}, {
		name: "more-time-ends-with-the-lease", file: "internal/driver/host/extend.go",
		old: "context.WithCancelCause(parent)", replacement: "context.WithCancelCause(context.WithoutCancel(parent))",
		also: edit{"internal/guard/core/evict.go", "			g.killThen(stop)\n", "			g.enqueue(stop)\n"},
		pkg:  "./internal/guard", test: "TestMoreTimeDoesNotOutlastTheDeadline", symptom: "no reply",
	}, {
		name: "shared-pages-count-once", file: "internal/driver/exec/limits.go",
		old: "usage.Memory = proc.ExactMemoryOf(pids)", replacement: "_ = pids",
		pkg: "./internal/guard", test: "TestAServiceThatOverrunsALimitIsKilledAlone", symptom: "Service:modest",
	}, {
		name: "checks-rest-in-a-restart", file: "internal/services/news.go",
		old: "restarting == svc.restarting ||", replacement: "true ||",
		pkg: "./test/drivers", test: "TestARestartBySystemctlCostsNoBudgetAndSparesDependents", symptom: "canceled",
	}, {
		name: "a-restart-changes-the-role-of-a-replica", file: "internal/driver/systemd/follow.go",
		old: "!f.unit.service.Promotable()", replacement: "true",
		pkg: "./test/drivers", test: "TestARestartBySystemctlEndsAReplica", symptom: "no ended came",
	}, {
		name: "an-alias-is-watched", file: "internal/driver/systemd/watch.go",
		old: "		units[p.id] = true\n", replacement: "",
		pkg: "./test/drivers", test: "TestTheDeathOfAUnitUnderAnAliasIsReportedUnasked", symptom: "no ended came",
	}, {
		name: "a-drain-evicts-no-later-pod", file: "internal/kube/drain.go",
		old: "if leaving == nil {", replacement: "if true {",
		pkg: "./test/kube", test: "TestAPodThatToleratesTheCordonIsEvictedOnce", symptom: "gave up: pod",
	}, {
		name: "an-upgrade-waits-for-the-kubelet", file: "internal/kube/node_wait.go",
		old: `case want != "" && version`, replacement: `case want == "" && version`,
		pkg: "./test/kube", test: "TestTheKubeadmExampleGoesNoFurtherThanAKubeletThatCrashes", symptom: "exit",
	}}...)
}
