//go:build chaos

package maintenance

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"smd/internal/api"
	"smd/internal/sys/clock"
	"smd/test/rig"
)

// use takes or gives back a node or a job's name. Jobs share a node, but not with a lock, and never share a name.
type use struct {
	of           string
	alone, takes bool
}

// model counts the users of each thing, with -1 for one that has it alone.
var model = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, input, _ any) (bool, any) {
		switch users, u := state.(int), input.(use); {
		case u.alone && u.takes:
			return users == 0, -1
		case u.alone:
			return users == -1, 0
		case u.takes:
			return users >= 0, users + 1
		default:
			return users > 0, users - 1
		}
	},
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := map[string][]porcupine.Operation{}
		for _, op := range history {
			parts[op.Input.(use).of] = append(parts[op.Input.(use).of], op)
		}
		return slices.Collect(maps.Values(parts))
	},
}

type race struct {
	site
	ctx          context.Context
	mu           sync.Mutex
	history      []porcupine.Operation
	jobs, locked atomic.Int64
}

// held records that something was surely had from one instant to another.
func (r *race) held(of string, alone bool, from, to clock.Instant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history,
		porcupine.Operation{Input: use{of, alone, true}, Call: int64(from), Return: int64(from)},
		porcupine.Operation{Input: use{of, alone, false}, Call: int64(to), Return: int64(to)})
}

func (r *race) anyNode() *rig.Node { return r.Nodes[rand.IntN(len(r.Nodes))] }

// repeatUntilAnswered repeats a call, each time on any node, until it has a definite answer.
func (r *race) repeatUntilAnswered(call func(*api.Client) error) error {
	for {
		switch err := call(r.anyNode().API); api.CodeOf(err) {
		case api.Unreachable, api.Unavailable, api.OutcomeUnknown, api.Barred:
			time.Sleep(20 * time.Millisecond)
			if r.ctx.Err() != nil {
				return err
			}
		default:
			return err
		}
	}
}

func (r *race) runJob(serial int64) {
	req := api.StartJobRequest{Name: fmt.Sprint("job-", rand.IntN(50)), Nonce: fmt.Sprintf("%08d", serial), TTLSeconds: 600}
	var job api.Job
	err := r.repeatUntilAnswered(func(c *api.Client) (err error) {
		req.Nodes = []string{r.anyNode().Name}
		job, err = c.StartJob(r.ctx, req)
		return err
	})
	if err == nil {
		began := clock.Now()
		time.Sleep(rand.N(80 * time.Millisecond))
		ended := clock.Now()
		r.held(req.Name, true, began, ended)
		r.held(job.Nodes[0], false, began, ended)
		err = r.repeatUntilAnswered(func(c *api.Client) (err error) {
			_, err = c.FinishJob(r.ctx, api.FinishJobRequest{Token: job.Token})
			return err
		})
	}
	if err != nil {
		r.t.Errorf("job %s: %v", req.Name, err)
	}
}

func (r *race) lockOnce(n *rig.Node) {
	var l api.Lock
	req := api.LockRequest{Node: n.Name}
	if r.repeatUntilAnswered(func(c *api.Client) (err error) { l, err = c.Lock(r.ctx, req); return err }) != nil {
		return // another node is locked, or its daemon is restarting
	}
	var taken clock.Instant
	for id := l.ID; l.Phase != "" && l.Failure == "" && r.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if status, err := r.anyNode().API.Status(r.ctx, api.StatusQuery{Brief: true}); err == nil {
			if now := (rig.Status{Status: status}).Member(n).Lock; now != nil && now.ID == id {
				l = *now
			}
		}
		if l.Phase != "waiting" && taken == 0 {
			taken = clock.Now()
		}
	}
	if l.Admin == "locked" && taken != 0 {
		time.Sleep(rand.N(20 * time.Millisecond))
		r.held(n.Name, true, taken, clock.Now())
		r.locked.Add(1)
	} else if l.Admin != "locked" && !strings.Contains(l.Failure, "swact") {
		r.t.Errorf("the lock of %s starved: %+v", n, l)
	}
	if err := r.repeatUntilAnswered(func(c *api.Client) (err error) { _, err = c.Unlock(r.ctx, req); return err }); err != nil {
		r.t.Errorf("unlock %s: %v", n, err)
	}
}

func TestAThousandJobsRaceLocksThroughElections(t *testing.T) {
	const jobs, elections = 1000, 3
	r := &race{site: usualSite(t)}
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(t.Context(), 3*time.Minute)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for range 16 {
		workers.Go(func() {
			for serial := r.jobs.Add(1); serial <= jobs && r.ctx.Err() == nil; serial = r.jobs.Add(1) {
				r.runJob(serial)
			}
		})
	}
	for _, n := range r.Nodes {
		workers.Go(func() {
			for r.jobs.Load() < jobs && r.ctx.Err() == nil {
				r.lockOnce(n)
				time.Sleep(rand.N(200 * time.Millisecond))
			}
		})
	}
	for i := range int64(elections) {
		if !rig.Poll(2*time.Minute, func() bool { return r.jobs.Load() > (i+1)*jobs/(elections+1) }) {
			t.Fatalf("the jobs came to a halt after %d", r.jobs.Load())
		}
		leader := r.Leader()
		leader.StopDaemon(syscall.SIGKILL)
		leader.Boot()
	}
	workers.Wait()
	t.Logf("%d locks were taken among %d jobs", r.locked.Load(), jobs)
	if r.locked.Load() == 0 {
		t.Error("no lock was taken, so nothing was tested")
	}
	if !porcupine.CheckOperations(model, r.history) {
		t.Error("a job ran on a node that a lock had taken, or beside another of its name")
	}
}
