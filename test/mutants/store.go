package main

const raftstore = "./internal/ha/raftstore"

func init() {
	mutants = append(mutants, []mutant{{
		name: "ask-before-founding", file: "internal/engine/rivals.go",
		old: "return false\n\t}\n\tunasked :=", replacement: "_ = 0\n\t}\n\tunasked :=",
		pkg: ops, test: "TestAWipedFirstNodeWithItsOldFileFoundsNoSecondCluster", symptom: "web",
	}, {
		name: "remember-the-cluster", file: "internal/engine/rivals.go",
		old: "e.memory = e.Peers.Memory", replacement: "",
		pkg: ops, test: "TestANodeFoundsNoSecondClusterInAnEmptyEtcd", symptom: "second-cluster alarm",
	}, {
		name: "remember-a-rival", file: "internal/engine/rivals.go",
		old: "h.Active = false\n\t\te.rivals.heard[node] = h", replacement: "_ = node",
		pkg: ops, test: "TestTheOldMajorityClaimsNothingAfterARecovery", symptom: "web runs on controller-1 alone",
	}, {
		name: "no-claim-beside-a-rival", file: "internal/swact/rivals.go",
		old: `case peer.Lineage.ID == "" || peer.Lineage.ID == own.Lineage.ID:`, replacement: "case true:",
		pkg: ops, test: "TestThePeerOfAStaleNodeThatWentOnAloneClaimsNothingAndKeepsItsData", symptom: "web runs on controller-1 alone",
	}, {
		name: "give-way", file: "internal/engine/domains.go",
		old: "l.GiveWay = e.rivals.giveWay", replacement: "",
		pkg: ops, test: "TestOfTwoActivesThatMeetTheOneThatWasReplacedGivesWay", symptom: "waited in vain",
	}, {
		name: "notice-a-copy-of-etcd", file: "internal/engine/lineage.go",
		old: "case isCopy(l.place, stored):", replacement: "case false:",
		pkg: ops, test: "TestACopyOfEtcdIsASecondCluster", symptom: "store-went-back alarm",
	}, {
		name: "notice-a-member-of-etcd-that-goes-on-alone", file: "internal/engine/lineage.go",
		old: "case isCopy(l.place, stored):", replacement: "case isCopy(ha.Place{Name: l.place.Name}, stored):",
		pkg: chaos, test: "TestAMemberOfEtcdThatIsForcedToGoOnAloneIsACopy", symptom: "on one node at most",
	}, {
		name: "notice-that-one-of-two-members-of-etcd-goes-on-alone", file: "internal/state/lineage.go",
		old: "2*len(gone) >= len", replacement: "2*len(gone) > len",
		pkg: chaos, test: "TestBothMembersOfATwoMemberEtcdAreCopiesOnceForced", symptom: "on one node at most",
	}, {
		name: "give-up-a-lease-that-a-forced-etcd-renews", file: "internal/engine/lineage.go",
		old: "if isCopy(place, e.memory.Lineage) {", replacement: "if false {",
		pkg: chaos, test: "TestAMemberOfEtcdThatIsForcedToGoOnAloneKeepsNoActiveRunning", symptom: "on one node at most",
	}, {
		name: "give-up-a-lease-that-another-etcd-renews", file: "internal/engine/lineage.go",
		old: "if isCopy(place, e.memory.Lineage) {", replacement: "if e.memory.Lineage.Place == place.Name && isCopy(place, e.memory.Lineage) {",
		pkg: ops, test: "TestAnActiveThatIsMovedToACopyOfEtcdGivesUpItsLease", symptom: "web runs on controller-1 alone",
	}, {
		name: "know-members-that-etcd-has-removed", file: "internal/ha/etcdstore/place.go",
		old: "if m.connection != connection {", replacement: "if true {",
		pkg: chaos, test: "TestShrinkingEtcdToOneMemberStopsNothing", symptom: "taken for a copy",
	}, {
		name: "forget-what-etcd-listed-before-its-restart", file: "internal/ha/etcdstore/place.go",
		old: "if m.connection != connection {", replacement: "if false {",
		pkg: chaos, test: "TestAMemberOfEtcdThatIsForcedToGoOnAloneIsACopy", symptom: "on one node at most",
	}, {
		name: "wait-out-a-lease-after-an-election-in-etcd", file: "internal/engine/domains.go",
		old: "l.LeaseInDoubt = ", replacement: "_ = ",
		pkg: chaos, test: "TestALeaseThatEtcdsOldLeaderRevokesIsWaitedOut", symptom: "the judge found",
	}, {
		name: "wait-out-a-lease-that-its-holder-may-not-move", file: "internal/engine/etcd.go",
		old: "e.rivals.heard[rec.Holder].ReadOnly ||", replacement: "",
		pkg: chaos, test: "TestALeaseThatItsHolderMayNotMoveIsWaitedOut", symptom: "the judge found",
	}, {
		name: "wait-out-a-lease-after-a-missed-election", file: "internal/engine/engine.go",
		old: "Options: o, now: now,", replacement: "Options: o, now: now, lineage: lineage{doubts: doubts{settledAt: 1}},",
		pkg: chaos, test: "TestALeaseIsWaitedOutByAStandbyThatMissedTheElection", symptom: "the judge found",
	}, {
		name: "doubt-the-end-of-a-lease-for-one-lease-only", file: "internal/engine/etcd.go",
		old: " && e.waitsUntil(ended.runsOutAt)", replacement: "",
		pkg: chaos, test: "TestElectionsInEtcdPutNoTakeoverOffForEver", symptom: "the second takes over",
	}, {
		name: "doubt-a-lease-though-a-spare-has-the-name", file: "internal/engine/etcd.go",
		old: "e.view.HeldBy(rec.Holder, rec.Identity)", replacement: "e.view.Sessions.Rev(rec.Holder) != 0",
		pkg: chaos, test: "TestASpareEndsNoWaitForALeaseThatEtcdsOldLeaderRevokes", symptom: "the judge found",
	}, {
		name: "move-no-service-while-a-lease-is-in-doubt", file: "internal/reconfig/check_moves.go",
		old: "return c.InDoubt[domain]", replacement: `return ""`,
		pkg: chaos, test: "TestAMoveToAnotherDomainWaitsOutALeaseThatEtcdsOldLeaderRevokes", symptom: "the judge found",
	}, {
		name: "doubt-no-lease-of-a-node-that-is-off", file: "internal/engine/etcd.go",
		old: " || e.view.KnownOff(domain)", replacement: "",
		pkg: chaos, test: "TestNoLeaseIsWaitedOutOnceItsHolderIsKnownToBeOff", symptom: "waited in vain",
	}, {
		name: "notice-that-etcd-takes-no-writes", file: "internal/ha/etcdstore/store.go",
		old: "\tgo s.keepTryingToWrite()\n", replacement: "",
		pkg: chaos, test: "TestAllIsNotWellWhileEtcdTakesNoWrites", symptom: "all is not well",
	}, {
		name: "notice-that-etcd-went-back", file: "internal/engine/lineage.go",
		old: "	case wentBack:", replacement: "	case wentBack && false:",
		pkg: ops, test: "TestAfterEtcdWentBackNoNodeClaimsUntilEveryControllerIsAccountedFor", symptom: "store-went-back",
	}, {
		name: "doubt-a-witness", file: "internal/engine/rivals.go",
		old: "case controller, e.neverHadPeers():", replacement: "case true:",
		pkg: "./internal/engine", test: "TestOnlyAControllersWordStopsServicesOrHoldsUpAFailover", symptom: "on the word of",
	}, {
		name: "heal-a-replica", file: "internal/ha/raftstore/heal.go",
		old: "if err := n.heal(leader, term); err != nil", replacement: "if err := errDiverged; err != nil",
		pkg: ops, test: "TestReplicasThatDivergedAreHealedAndFailOverAgain", symptom: "store-diverged",
	}, {
		name: "compare-replicas", file: "internal/ha/raftstore/leadership.go",
		old: "go lead.compareReplicas()", replacement: "",
		pkg: raftstore, test: "TestAReplicaThatHasDivergedIsNamedAndHealed", symptom: "the replicas agree",
	}, {
		name: "doubt-the-own-log", file: "internal/ha/raftstore/abstain.go",
		old: "case c.over.Load() ||", replacement: "case true ||",
		pkg: raftstore, test: "TestAVoterFromAnOldCopyElectsNoLeaderThatLacksWhatAPeerHasCommitted", symptom: "elected without the write",
	}, {
		name: "notice-a-lost-directory", file: "internal/ha/raftstore/disk.go",
		old: "d.file.guard(do)", replacement: "do()",
		pkg: raftstore, test: "TestANodeWhoseDirectoryIsLostAcknowledgesNothing/deleted", symptom: "a write was acknowledged",
	}, {
		name: "check-a-snapshots-description", file: "internal/ha/raftstore/snapshots.go",
		old: "err = s.checkDescription(list[0])", replacement: "",
		pkg: raftstore, test: "TestEveryFlippedBitOfASnapshotsDescriptionIsRefusedOrHarmless", symptom: "was believed",
	}, {
		name: "mend-a-snapshot", file: "internal/ha/raftstore/monitor.go",
		old: "if n.snapshots.doubted.Swap(false) {", replacement: "if false {",
		pkg: raftstore, test: "TestALeaderReplacesItsDamagedSnapshotForAFollowerThatNeedsIt", symptom: "the watch gave nothing",
	}, {
		name: "no-shrink-with-a-third-member", file: "internal/ha/raftstore/recover.go",
		old: "len(voters) == 2 && len(n.servers()) > 2:", replacement: "false:",
		pkg: raftstore, test: "TestShrinkRefusesWhileThePeerMayHaveAMajorityWithAThirdMember", symptom: "it shrank",
	}, {
		name: "no-shrink-while-a-removal-is-in-doubt", file: "internal/ha/raftstore/recover.go",
		old: "len(voters) == 2 && n.removalInDoubt():", replacement: "false:",
		pkg: raftstore, test: "TestShrinkRefusesWhileThePeerMayHaveAMajorityWithAThirdMember", symptom: "it shrank",
	}, {
		name: "confirm-during-the-barrier", file: "internal/ha/raftstore/leadership.go",
		old: "confirmed <- lead.confirm(ctx)", replacement: "<-lead.ready; confirmed <- lead.confirm(ctx)",
		pkg: raftstore, test: "TestARenewalIsConfirmedDuringANewLeadersBarrierAndAnsweredAfterIt", symptom: "the term is confirmed",
	}, {
		name: "join-no-round-that-is-under-way", file: "internal/ha/raftstore/confirm.go",
		old: "\t\tlead.rounds.next = nil\n", replacement: "",
		also: edit{"internal/ha/raftstore/confirm.go", "close(current.done)", "lead.rounds.mu.Lock(); lead.rounds.next = nil; lead.rounds.mu.Unlock(); close(current.done)"},
		pkg:  raftstore, test: "TestAnAnswerToAnEarlierRequestCannotConfirmARenewal", symptom: "after the cut got <nil>",
	}, {
		name: "churn-confirm-renewals", file: "internal/ha/raftstore/leadership.go",
		old: "confirmed <- lead.confirm(ctx)", replacement: "confirmed <- ctx.Err()",
		pkg: raftstore, test: "TestChurn", effort: "-faults=80", symptom: " early",
	}, {
		name: "churn-count-from-the-last-renewal", file: "internal/ha/kv/leases.go",
		old: "-min(gap, l.TTL/2)", replacement: "-l.TTL/2",
		pkg: raftstore, test: "TestChurn", effort: "-faults=80", symptom: " early",
	}, {
		name: "a-diverged-replica-writes-nothing", file: "internal/ha/raftstore/leadership.go",
		old: "req.State != nil && ", replacement: "false && ",
		pkg: "./internal/ha/raftstore", test: "TestAReplicaThatHasDivergedGetsNoWriteIn", symptom: "its write ended with",
	}, {
		name: "an-unconfirmed-file-starts-nothing", file: "internal/engine/domains.go",
		old: " && e.mayGoByConfig()", replacement: "",
		pkg: chaos, test: "TestAWipedNodeStartsNothingByAnOldFile", symptom: "the agent runs once",
	}}...)
}
