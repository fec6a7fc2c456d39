package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/swact"
)

// worker plays smd job run. It works from the answer to its start until its
// time is up, it hears of a cancel, or its claim could lapse.
type worker struct {
	node    *Node
	boot    int
	request maintenance.JobRequest
	token   string
	lease   ha.Lease
	// until is when the work ends unless a renewal succeeds, and done when it is complete.
	until, done time.Duration
	asked       time.Duration
	// cancelled says that an operator has overridden it, so that nothing has to wait for it.
	cancelled bool
	// spared holds the nodes that were locked when it started, and have been since.
	spared    []string
	ancestors []string
}

func (k *worker) working() bool {
	w := k.node.w
	return k.node.on && k.node.boots == k.boot && w.Now < k.until && w.Now < k.done
}

// jobVerb is job NODE NAME [--node N] [--ttl D] [--for D] [--deadline D] [--grace D] [--in JOB].
func jobVerb(n *Node, args []string) error {
	w := n.w
	k := &worker{node: n, boot: n.boots, asked: w.Now, request: maintenance.JobRequest{
		Name: args[0], Nonce: fmt.Sprintf("%08d", len(w.workers)), Nodes: strings.Fields(option(args, "--node")), By: w.caller(args),
		TTL: durationOption(args, "--ttl", "10s"), Grace: durationOption(args, "--grace", "0s"), Deadline: durationOption(args, "--deadline", "0s"),
	}}
	k.token, k.done = maintenance.Token(args[0], k.request.Nonce), w.Now+durationOption(args, "--for", "24h")
	if w.workers = append(w.workers, k); !n.running() {
		return nil
	}
	w.store.call(n.daemon, ha.Call{Verb: ha.GrantLease, Lease: ha.Lease{TTL: k.request.TTL}, Timeout: 5 * time.Second}, func(a ha.Answer) {
		if k.lease = a.Lease; a.Err == nil {
			k.start()
		}
	})
	return nil
}

func (k *worker) start() {
	k.node.Command(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		_, err := s.Maintenance(now).Start(k.request, func() (ha.Lease, error) { return k.lease, nil }, c)
		return err
	}, func(err error) {
		if k.node.refused(err); err == nil {
			k.until = k.asked + k.lease.TTL*9/10
			k.renewLater()
			k.node.w.after(k.done-k.node.w.Now, k.finish)
		}
	})
}

func (k *worker) renewLater() {
	n, w := k.node, k.node.w
	w.after(k.lease.TTL/5, func() {
		if !k.working() {
			return
		}
		if k.renewLater(); !n.running() {
			return
		}
		if job, err := n.daemon.engine.Snapshot().Maintenance(0).Find(k.token); err == nil && job.State != state.JobRunning {
			k.finish()
			return
		}
		sent := w.Now
		w.store.call(n.daemon, ha.Call{Verb: ha.RenewLease, Lease: k.lease, Timeout: k.lease.TTL}, func(a ha.Answer) {
			if a.Err == nil && k.working() {
				k.until = max(k.until, sent+k.lease.TTL*9/10)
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
	k.node.Command(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		_, err := s.Maintenance(now).Finish(k.token, "", c)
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

// maintenanceCommand is smd lock, unlock, swact or cancel. It returns nil for any other.
func (w *World) maintenanceCommand(args []string) Decider {
	if !slices.Contains([]string{"lock", "unlock", "swact", "cancel"}, args[0]) {
		return nil
	}
	by, force, wait := w.caller(args), slices.Contains(args, "--force"), durationOption(args, "--deadline", "0s")
	return func(s *engine.Snapshot, now state.Time, c *state.Change) (err error) {
		m, r := s.Maintenance(now), maintenance.LockRequest{Owner: option(args, "--owner"), Force: force, Wait: wait, By: by}
		switch args[0] {
		case "lock":
			r.Node = args[1]
			_, err = m.Lock(r, c)
		case "unlock":
			r.Node = args[1]
			_, err = m.Unlock(r, c)
		case "cancel":
			_, err = m.Cancel(args[1], "", by, c)
		default:
			domain, unknown := swact.FindDomain(s.Config, option(args, "--domain"))
			if unknown != nil {
				return unknown
			}
			_, err = m.Swact(domain, swact.Request{From: option(args, "--from"), To: option(args, "--to"), Force: force, Wait: wait}, by, c)
		}
		return err
	}
}

// hookTask is a hook under a guard. Its command's arguments are how long it takes, and its exit status.
type hookTask struct {
	*wire.Task
	result  *wire.Event
	waiters []func(wire.Event)
}

// hookTask plays a hook, and reports whether the request was for one.
func (g *guard) hookTask(r wire.Request, reply func(wire.Event)) bool {
	if r.Task == nil || !strings.HasPrefix(r.Task.ID, maintenance.TaskPrefix) {
		return false
	}
	w, t := g.node.w, g.hooks[r.Task.ID]
	switch {
	case r.Op == wire.Forget:
		delete(g.hooks, r.Task.ID)
	case t != nil && t.result != nil:
		reply(*t.result)
	case t != nil:
		t.waiters = append(t.waiters, reply)
	case g.authority.Lapsed || g.authority.Grant.Session != r.Task.Session:
		reply(wire.Event{Refused: "the lease has lapsed"})
	default:
		t = &hookTask{Task: r.Task, waiters: []func(wire.Event){reply}}
		g.hooks[t.ID] = t
		w.judge.hookStarted(w, g.node, t)
		took, result := duration(t.Command[1]), wire.TaskResult{Status: int(share(t.Command[2])), Reason: "exited with status " + t.Command[2]}
		if took > t.Timeout {
			took, result = t.Timeout, wire.TaskResult{Status: -1, TimedOut: true, Reason: "timed out"}
		}
		g.later(took, func() { t.end(wire.Event{Task: &result}) })
	}
	return true
}

func (t *hookTask) end(event wire.Event) {
	if t.result == nil {
		t.result = &event
		for _, reply := range t.waiters {
			reply(event)
		}
	}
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
	job := fmt.Sprintf("job %s %s --ttl %s --for %s %s %s %s %s", pick(w, w.Nodes...).Name, pick(w, names...), w.between(time.Second, 8*time.Second),
		w.between(0, pick(w, 5*time.Second, 40*time.Second)), maybe(0.5, "--node", target.Name), maybe(0.5, "--grace 1s"), maybe(0.2, deadline), inside)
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
