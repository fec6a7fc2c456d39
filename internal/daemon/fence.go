package daemon

import (
	"context"
	"errors"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha/fence"
	"smd/internal/ha/raftstore"
	"smd/internal/state"
	"smd/internal/swact"
)

// shrinkPatience bounds the store's change to one voter.
const shrinkPatience = 30 * time.Second

// Fence begins to power a node off, tests its fence device, or records that it is off.
func (d *daemon) Fence(ctx context.Context, by api.Caller, req api.FenceRequest) (api.Fence, error) {
	cfg := d.look().Config
	target, err := swact.FindNode(cfg, req.Node)
	vouch := req.Action == "confirm-down"
	switch {
	case err != nil:
		return api.Fence{}, refusal(err)
	case req.Action == "test":
		return d.testFence(ctx, target)
	case req.Action != "off" && !vouch:
		return api.Fence{}, api.Errorf(api.Invalid, "there is no action %q; use off, test or confirm-down", req.Action)
	case cfg.Pair() && target.Name != d.Node && !d.store.Status().Quorum:
		return d.goOnAlone(ctx, target.Name, engine.PairOrder{By: by.Name, Vouch: vouch, Epoch: req.Epoch})
	}
	var record state.Fence
	err = d.change(ctx, func(s *engine.Snapshot, now state.Time, c *state.Change) (err error) {
		f := swact.Fencing{Config: s.Config, View: s.Stored, Now: now, Target: target}
		if vouch {
			record, err = f.ConfirmDown(c, by.Name, req.Epoch)
		} else {
			record, err = f.Request(c, by.Name)
		}
		return err
	})
	return describeFence(target.Name, record), err
}

func (d *daemon) testFence(ctx context.Context, target config.Node) (api.Fence, error) {
	if err := (swact.Fencing{Target: target}).HasAgent(); err != nil {
		return api.Fence{}, refusal(err)
	}
	ctx, cancel := context.WithTimeout(ctx, target.Fence.Timeout)
	defer cancel()
	said, err := fence.Request{Node: target.Name, Device: *target.Fence, Action: fence.Test}.Do(ctx)
	answer := api.Fence{Node: target.Name, State: "done", Reason: "a test from " + d.Node, Outcome: said}
	if err != nil {
		answer.State, answer.Outcome = "failed", err.Error()
	}
	return answer, nil
}

// goOnAlone gives an order to a node of a pair, which cannot store it.
func (d *daemon) goOnAlone(ctx context.Context, peer string, order engine.PairOrder) (api.Fence, error) {
	done := make(chan error, 1)
	order.Done = func(err error) { done <- err }
	d.tell(func(e *engine.Engine) { e.GoOnAlone(order) })
	select {
	case err := <-done:
		return describeFence(peer, d.look().Stored.Fences.Value(peer)), refusal(err)
	case <-ctx.Done():
		return api.Fence{}, api.Errorf(api.OutcomeUnknown, "the order is still being carried out; see 'smd status'")
	}
}

// LastFence returns the last attempt on a node.
func (d *daemon) LastFence(_ context.Context, q api.FenceQuery) (api.Fence, error) {
	s := d.look()
	_, err := swact.FindNode(s.Config, q.Node)
	return describeFence(q.Node, s.Stored.Fences.Value(q.Node)), refusal(err)
}

func describeFence(node string, f state.Fence) api.Fence {
	out := api.Fence{ID: f.ID, Node: node, State: string(f.Phase), Reason: f.Reason, Outcome: f.Outcome}
	if f.Phase == state.Stopping {
		out.State = "running"
	}
	return out
}

// shrink makes this node the only voter, now that its peer is off.
func (d *daemon) shrink() {
	ctx, cancel := context.WithTimeout(d.done, shrinkPatience)
	defer cancel()
	err := errors.New("only the embedded store can")
	if store, ok := d.store.(*raftstore.Store); ok {
		err = store.Shrink(ctx)
	}
	d.tell(func(e *engine.Engine) { e.Shrunk(err) })
}
