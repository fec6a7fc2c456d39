package maintenance

import (
	"fmt"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/state"
)

const fiveNodes = `
cluster: test
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
  - {name: w0, address: "10.0.0.13:7420", witness: true}
  - {name: w1, address: "10.0.0.14:7420", witness: true}
groups:
  - {name: all, mode: all-active, services: [{name: web, exec: {command: [/bin/web]}}]}
`

var (
	operator = Caller{Name: "root@c0"}
	// obedient is a node whose services do at once what they are told.
	obedient = Local{Stopped: true, Settled: true}
)

// world is a real store's state, with every view that it has had.
type world struct {
	config *config.Config
	store  *kv.State
	views  []*state.View
	now    state.Time
	serial uint64
}

func newWorld(text string) *world {
	cfg, err := config.Parse("test", []byte(text))
	if err != nil {
		panic(err)
	}
	w := &world{config: cfg, store: kv.New(), views: []*state.View{state.NewView()}, now: 1}
	_ = w.change(0, func(c Cluster, ch *state.Change) error {
		for _, node := range c.Config.NodeNames() {
			c.View.Sessions.Put(ch, node, state.Session{ID: 1})
		}
		return nil
	})
	return w
}

// cluster is the input of a node whose view is some changes behind.
func (w *world) cluster(behind int) Cluster {
	return Cluster{Config: w.config, View: w.views[max(0, len(w.views)-1-behind)], Now: w.now}
}

func (w *world) do(c kv.Command) kv.Result {
	r := w.store.Do(c)
	if r.Update.Rev != 0 {
		w.views = append(w.views, w.cluster(0).View.Apply(r.Update))
	}
	return r
}

func (w *world) change(behind int, decide func(Cluster, *state.Change) error) error {
	ch := &state.Change{}
	if err := decide(w.cluster(behind), ch); err != nil || ch.Len() == 0 {
		return err
	}
	w.serial++
	w.now++
	return w.do(kv.Command{Kind: kv.Commit, Txn: ch.Txn(state.Origin{Node: "c0", Serial: w.serial})}).Err
}

func (w *world) grant() (ha.Lease, error) {
	return w.do(kv.Command{Kind: kv.Grant, TTL: time.Minute}).Lease, nil
}

func (w *world) request(name string, nodes ...string) JobRequest {
	w.serial++
	return JobRequest{Name: name, Nonce: fmt.Sprintf("%08d", w.serial), Nodes: nodes, TTL: time.Minute, By: operator}
}

func (w *world) start(behind int, r JobRequest) (job state.Job, err error) {
	err = w.change(behind, func(c Cluster, ch *state.Change) error { job, err = c.Start(r, w.grant, ch); return err })
	return job, err
}

func (w *world) finish(token string) error {
	return w.change(0, func(c Cluster, ch *state.Change) error { _, err := c.Finish(token, "", ch); return err })
}

func (w *world) lock(behind int, r LockRequest) error {
	return w.change(behind, func(c Cluster, ch *state.Change) error { _, err := c.Lock(r, ch); return err })
}

func (w *world) unlock(r LockRequest) error {
	return w.change(0, func(c Cluster, ch *state.Change) error { _, err := c.Unlock(r, ch); return err })
}

func (w *world) advance(behind int, node string) error {
	return w.change(behind, func(c Cluster, ch *state.Change) error { c.Advance(node, obedient, ch); return nil })
}

// settle runs the deciders until they have nothing more to store.
func (w *world) settle() {
	for before := 0; before != len(w.views); {
		before = len(w.views)
		errs := []error{w.change(0, func(c Cluster, ch *state.Change) error { c.UpdateJobs(ch); return nil })}
		for _, node := range w.cluster(0).Config.NodeNames() {
			errs = append(errs, w.advance(0, node))
		}
		for _, err := range errs {
			if err != nil {
				panic(err)
			}
		}
	}
}

func (w *world) lockOf(node string) state.Lock { return w.cluster(0).View.Locks.Value(node) }
