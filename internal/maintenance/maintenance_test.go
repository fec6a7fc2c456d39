package maintenance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/state"
	"smd/internal/swact"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a refusal with %q", err, cause)
	}
}

func TestAStartCanBeRepeatedButADeadTokenStaysDead(t *testing.T) {
	w := newWorld(fiveNodes)
	request := w.request("apply")
	first, err := w.start(0, request)
	must(t, err)
	if again, err := w.start(0, request); err != nil || again.Since != first.Since {
		t.Fatalf("a repeat gave %+v, %v", again, err)
	}
	w.do(kv.Command{Kind: kv.End, Leases: []ha.LeaseID{w.cluster(0).View.Claims.Value("apply").Lease}})
	second, err := w.start(0, w.request("apply"))
	must(t, err)
	refused(t, w.finish(first.Token), "the job is lost")
	must(t, errors.Join(w.finish(second.Token), w.finish(second.Token)))
	_, err = w.start(0, request)
	refused(t, err, "is dead")
}

func TestOfAJobAndASwactThatDoNotSeeEachOtherOneFails(t *testing.T) {
	for _, swactFirst := range []bool{true, false} {
		w := newWorld(fiveNodes + "  - {name: main, services: [{name: db, exec: {command: [/bin/db]}}]}\n")
		must(t, w.change(0, func(c Cluster, ch *state.Change) error {
			c.View.Domains.Put(ch, "controller", state.Domain{Epoch: 1, Holder: "c0", Session: 1})
			c.View.Reports.Put(ch, "c1", state.Report{Session: 1})
			return nil
		}))
		first := func(behind int) error { _, err := w.start(behind, w.request("apply")); return err }
		second := func(behind int) error {
			return w.change(behind, func(c Cluster, ch *state.Change) error {
				s, err := c.Swact(c.Config.Domains[0], swact.Request{}, operator, ch)
				if s.Phase != state.Stopping {
					t.Errorf("a swact that sees no job is %q", s.Phase)
				}
				return err
			})
		}
		if swactFirst {
			first, second = second, first
		}
		before := len(w.views)
		must(t, first(0))
		if err := second(len(w.views) - before); !errors.Is(err, ha.ErrConflict) {
			t.Errorf("with the swact first: %t, the second got %v", swactFirst, err)
		}
	}
}

func TestAForcedLockCancelsAnyNumberOfJobsAndThePastIsPruned(t *testing.T) {
	w := newWorld(fiveNodes)
	for i := range 2 * KeptJobs {
		request := w.request(fmt.Sprint("job-", i))
		request.Grace = time.Duration(i%2) * time.Second
		_, err := w.start(0, request)
		must(t, err)
	}
	must(t, w.lock(0, LockRequest{Node: "c1", Force: true, By: operator}))
	w.settle()
	if w.cluster(0).View.Claims.Len() != KeptJobs || w.lockOf("c1").Phase != state.LockWaiting {
		t.Fatal("the jobs with a grace should still block")
	}
	w.now = w.now.Add(time.Second + confirmTime)
	w.settle()
	if w.lockOf("c1").Admin != state.Locked {
		t.Fatalf("the lock waits for %s", w.cluster(0).Awaits("c1"))
	}
	if ended := w.cluster(0).Ended(); len(ended) >= KeptJobs+batchSize || !strings.Contains(ended[len(ended)-1].Reason, "did not confirm") {
		t.Errorf("%d jobs are remembered, the last as %+v", len(ended), ended[len(ended)-1])
	}
}

func TestALockOfANodeThatComesBackYieldsToOlderOnes(t *testing.T) {
	w := newWorld(fiveNodes)
	must(t, errors.Join(w.lock(0, LockRequest{Node: "w0", By: operator}), w.lock(0, LockRequest{Node: "c1", By: operator})))
	must(t, w.lock(0, LockRequest{Node: "w1", By: operator, Silent: []string{"w1"}}))
	w.settle()
	if w.lockOf("w0").Admin != state.Locked || w.lockOf("c1").Admin != state.Locked || !strings.Contains(w.cluster(0).Awaits("w1"), "quorum") {
		t.Fatalf("c1 waits for %q, and w1 for %q", w.cluster(0).Awaits("c1"), w.cluster(0).Awaits("w1"))
	}
	must(t, w.unlock(LockRequest{Node: "w0", By: operator}))
	w.settle()
	if w.lockOf("w1").Admin != state.Locked {
		t.Errorf("w1 waits for %s", w.cluster(0).Awaits("w1"))
	}
}

func TestAutomationReleasesOnlyItsOwnLocks(t *testing.T) {
	w := newWorld(fiveNodes)
	upgrade := func(node string) LockRequest { return LockRequest{Node: node, Owner: "upgrade", By: operator} }
	must(t, errors.Join(w.lock(0, LockRequest{Node: "c0", By: operator}), w.lock(0, upgrade("c1")), w.lock(0, upgrade("c1"))))
	w.settle()
	refused(t, w.unlock(upgrade("c0")), "only its owner")
	refused(t, w.unlock(LockRequest{Node: "c1", By: operator}), "only its owner")
	must(t, errors.Join(w.unlock(upgrade("c1")), w.unlock(LockRequest{Node: "c0", By: Caller{Name: "other@w0"}})))
	w.settle()
	if w.lockOf("c0").Admin != state.Unlocked || w.lockOf("c1").Admin != state.Unlocked {
		t.Error("a node is still locked")
	}
}

func TestKubernetesIsAskedOnlyAfterJobsAndIsOwedItsUndo(t *testing.T) {
	w := newWorld(fiveNodes + "kubernetes: {kubeconfig: /etc/kubeconfig, drain_timeout: 1m}\n")
	expect := func(want KubeTask, waiting string) {
		t.Helper()
		w.settle()
		got, l := w.cluster(0).KubeTask("c1")
		if got != want {
			t.Fatalf("the task is %q, want %q", got, want)
		}
		must(t, w.change(0, func(c Cluster, ch *state.Change) error { c.RecordKubeTask("c1", l.ID, got, waiting, ch); return nil }))
	}
	job, err := w.start(0, w.request("apply"))
	must(t, errors.Join(err, w.lock(0, LockRequest{Node: "c1", By: operator})))
	expect("", "")
	must(t, w.finish(job.Token))
	expect(AwaitWork, "")
	expect(Drain, "pod db-0")
	w.now = w.now.Add(time.Minute)
	expect(Restore, "the API server")
	if l := w.lockOf("c1"); l.Admin != state.Unlocked || !strings.Contains(l.Failure, "pod db-0") {
		t.Fatalf("the lock is %+v", l)
	}
	w.now = w.now.Add(time.Hour)
	w.settle()
	w.now = w.now.Add(lockStuckAfter)
	if alarms := w.cluster(0).Alarms(); len(alarms) != 1 || !strings.Contains(alarms[0].Reason, "may still be cordoned") {
		t.Errorf("the alarms are %+v", alarms)
	}
	expect(Restore, "")
	expect("", "")
}

func TestAJobWithoutProgressRaisesAnAlarm(t *testing.T) {
	w := newWorld(fiveNodes)
	job, err := w.start(0, w.request("apply"))
	must(t, err)
	w.now = w.cluster(0).NextAlarm()
	if len(w.cluster(0).Alarms()) != 1 {
		t.Fatal("there is no alarm")
	}
	must(t, w.change(0, func(c Cluster, ch *state.Change) error {
		job, err = c.Report(job.Token, "3 of\n5\x1b[2J", ch)
		return err
	}))
	if len(w.cluster(0).Alarms()) != 0 || strings.ContainsAny(job.Progress, "\n\x1b") {
		t.Errorf("the progress is %q, and the alarms are %v", job.Progress, w.cluster(0).Alarms())
	}
}

func TestRecordsThatCannotBeReadErrOnTheSafeSide(t *testing.T) {
	w := newWorld(fiveNodes)
	_, err := w.start(0, w.request("apply", "c0"))
	must(t, err)
	future := []byte(`{"v": 99}`)
	w.do(kv.Command{Kind: kv.Commit, Txn: ha.Txn{Then: []ha.Op{{Key: "job/apply", Value: future}, {Key: "lock/c2", Value: future}}}})
	if len(w.cluster(0).Blockers("c1", nil)) != 1 {
		t.Error("a job that cannot be read does not block")
	}
	_, err = w.start(0, w.request("other", "c2"))
	refused(t, err, "cannot be read")
	refused(t, w.unlock(LockRequest{Node: "c2", By: operator}), "--force")
	must(t, w.unlock(LockRequest{Node: "c2", Force: true, By: operator}))
	w.settle()
	if w.cluster(0).View.Admin("c2") != state.Unlocked {
		t.Error("force did not release the lock")
	}
}

func TestALockOfANodeThatLeftTheConfigCanBeReleased(t *testing.T) {
	w := newWorld(fiveNodes)
	must(t, w.lock(0, LockRequest{Node: "w1", By: operator}))
	w.settle()
	w.config.Nodes = slices.Clone(w.config.Nodes[:4])
	if len(w.cluster(0).Alarms()) != 1 {
		t.Error("the lock does not show")
	}
	must(t, w.unlock(LockRequest{Node: "w1", By: operator}))
	refused(t, w.unlock(LockRequest{Node: "w1", By: operator}), "there is no node")
}

func TestACancelledJobBlocksUntilItsOwnerMustHaveStopped(t *testing.T) {
	for _, grace := range []time.Duration{0, time.Second} {
		w := newWorld(fiveNodes)
		request := w.request("deaf")
		request.Grace = grace
		request.Deadline = time.Second
		job, err := w.start(0, request)
		must(t, err)
		must(t, w.lock(0, LockRequest{Node: "c1", By: operator}))
		for _, wait := range []time.Duration{request.Deadline, job.TTL + grace} {
			w.now = w.now.Add(wait)
			w.settle()
			if w.lockOf("c1").Phase != state.LockWaiting {
				t.Fatalf("with a grace of %s, the lock went ahead while the owner could be working", grace)
			}
		}
		w.now = w.now.Add(confirmTime)
		w.settle()
		if w.lockOf("c1").Admin != state.Locked {
			t.Errorf("an owner that renews for ever holds the lock up: %s", w.cluster(0).Awaits("c1"))
		}
	}
}
