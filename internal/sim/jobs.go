package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/engine/command"
	"smd/internal/maintenance"
	"smd/internal/state"
)

// worker plays smd job run. It works from the answer to its start until its
// time is up, it hears of a cancel, or its claim could lapse.
type worker struct {
	node    *Node
	boot    int
	request maintenance.JobRequest
	token   string
	// takes is how long the work lasts, and ttl is the one that the store granted.
	takes, ttl time.Duration
	// until is when the work ends unless a renewal succeeds, and done when it is complete.
	until, done time.Duration
	asked       time.Duration
	// cancelled says that a forced lock has overridden it, so that nothing has to wait for it.
	cancelled bool
	// spared holds the nodes that were locked when it started, and have been since.
	spared    []string
	ancestors []string
}

func (k *worker) working() bool {
	w := k.node.w
	return k.node.on && k.node.boots == k.boot && w.Now < k.until && w.Now < k.done
}

// jobVerb is job NODE NAME [--node N] [--ttl D] [--for D] [--deadline D] [--grace D] [--wait D] [--in JOB].
func jobVerb(n *Node, args []string) error {
	w := n.w
	k := &worker{node: n, boot: n.boots, asked: w.Now, request: maintenance.JobRequest{
		Name: args[0], Nonce: fmt.Sprintf("%08d", len(w.workers)), Nodes: strings.Fields(option(args, "--node")), By: w.caller(args),
		TTL: durationOption(args, "--ttl", "10s"), Grace: durationOption(args, "--grace", "0s"), Deadline: durationOption(args, "--deadline", "0s"),
	}}
	k.token = maintenance.Token(args[0], k.request.Nonce)
	k.takes = durationOption(args, "--for", "24h")
	w.workers = append(w.workers, k)
	if n.running() {
		k.start(durationOption(args, "--wait", "0s"))
	}
	return nil
}

// start asks until the job is admitted or the wait is over. Like the real
// client it asks again and again, and counts its time from the last request.
func (k *worker) start(wait time.Duration) {
	w := k.node.w
	k.asked = w.Now
	var job command.Job
	k.node.Command(func(r command.Runner) (err error) {
		job, err = r.StartJob(k.request, min(wait, k.request.TTL/5))
		return err
	}, func(err error) {
		_, barred := errors.AsType[*maintenance.Barred](err)
		switch left := wait - (w.Now - k.asked); {
		case barred && left > 0:
			k.start(left)
		case err != nil:
			k.node.refused(err)
		default:
			k.ttl = job.TTL
			k.until = k.asked + k.ttl*9/10
			k.done = k.asked + k.takes
			k.renewLater()
			w.after(k.done-w.Now, k.finish)
		}
	})
}

func (k *worker) renewLater() {
	w := k.node.w
	w.after(k.ttl/5, func() {
		if !k.working() {
			return
		}
		k.renewLater()
		sent := w.Now
		var job command.Job
		k.node.Command(func(r command.Runner) (err error) {
			job, err = r.RenewJob(k.token, "")
			return err
		}, func(err error) {
			switch {
			case !k.working():
			case job.State != "" && job.State != state.JobRunning:
				k.finish()
			case err == nil:
				k.until = max(k.until, sent+k.ttl*9/10)
			}
		})
	})
}

func (k *worker) finish() {
	w := k.node.w
	if k.node.boots != k.boot || w.Now >= k.until {
		return
	}
	k.until = w.Now
	k.node.Command(func(r command.Runner) error {
		_, err := r.FinishJob(k.token, "")
		return err
	}, func(error) {})
}

// endJob is the verb by which a job's work is done.
func endJob(w *World, args []string) error {
	k := w.worker(args[0])
	if k == nil {
		return errors.New("there has been no job " + args[0])
	}
	k.finish()
	return nil
}

// worker finds the last of a name that got to work.
func (w *World) worker(name string) *worker {
	for _, k := range slices.Backward(w.workers) {
		if k.request.Name == name && k.until != 0 {
			return k
		}
	}
	return nil
}

// caller is an operator, or with --in a command of a job.
func (w *World) caller(args []string) maintenance.Caller {
	by := maintenance.Caller{Name: operator}
	if k := w.worker(option(args, "--in")); k != nil {
		by.Job = k.token
	}
	return by
}

func durationOption(args []string, name, usual string) time.Duration {
	return duration(cmp.Or(option(args, name), usual))
}

func (w *World) randomMaintenance(n, target *Node) []string {
	names := []string{"apply", "backup", "sync"}
	maybe := func(p float64, words ...string) string {
		if w.chance(p) {
			return strings.Join(words, " ")
		}
		return ""
	}
	inside, force := maybe(0.25, "--in", pick(w, names...)), maybe(0.15, "--force")
	deadline := "--deadline " + w.between(time.Second, pick(w, 3*time.Second, 20*time.Second)).String()
	job := fmt.Sprintf("job %s %s --ttl %s --for %s %s %s %s %s %s", pick(w, w.Nodes...).Name, pick(w, names...), w.between(time.Second, 8*time.Second),
		w.between(0, pick(w, 5*time.Second, 40*time.Second)), maybe(0.5, "--node", target.Name), maybe(0.5, "--grace 1s"), maybe(0.2, deadline), maybe(0.3, "--wait 10s"), inside)
	lock := fmt.Sprintf("smd %s lock %s %s %s %s %s", n.Name, target.Name, deadline, inside, force, maybe(0.2, "--owner upgrade"))
	move := fmt.Sprintf("smd %s swact --domain %s %s %s %s", n.Name, pick(w, w.Config.Domains...).Name, deadline, inside, force)
	unlock := fmt.Sprintf("smd %s unlock %s %s", n.Name, target.Name, maybe(0.5, "--force"))
	// A job's start is a grant and then a commit, so this lands a lock or a swact anywhere around the second.
	race := "wait " + w.between(0, 4*commitDelay).String()
	return pick(w,
		[]string{job}, []string{job}, []string{lock}, []string{move}, []string{unlock}, []string{unlock},
		[]string{job, race, lock}, []string{job, race, move}, []string{lock, "smd " + target.Name + " lock " + pick(w, w.Nodes...).Name + " " + deadline},
		[]string{"smd " + n.Name + " cancel " + pick(w, names...)},
	)
}
