package daemon

import (
	"context"
	"errors"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/guard/fence"
	"smd/internal/ha/raftstore"
	"smd/internal/status"
	"smd/internal/swact"
)

// Fence begins to power a node off, tests its fence device, or records that it is off.
func (d *daemon) Fence(ctx context.Context, by api.Caller, req api.FenceRequest) (api.Fence, error) {
	s := d.snapshot()
	target, err := swact.FindNodeOrHolder(s.Config, s.Stored, req.Node)
	order := engine.FenceOrder{By: by.Name, ConfirmDown: req.Action == api.FenceConfirmDown, Epoch: req.Epoch}
	switch {
	case err != nil:
		return api.Fence{}, refusal(err)
	case req.Action == api.FenceTest:
		return d.testFence(ctx, target)
	case req.Action != api.FenceOff && !order.ConfirmDown:
		return api.Fence{}, api.Errorf(api.Invalid, "there is no action %q; use off, test or confirm-down", req.Action)
	}
	record, err := d.commands(ctx).Fence(target.Name, order)
	return status.Fence(target.Name, record), refusal(err)
}

func (d *daemon) testFence(ctx context.Context, target config.Node) (api.Fence, error) {
	if err := (swact.Fencing{Target: target}).HasAgent(); err != nil {
		return api.Fence{}, refusal(err)
	}
	session := d.snapshot().Stored.Sessions.Value(target.Name).ID
	asking, cancel := context.WithTimeout(ctx, target.Fence.Timeout)
	defer cancel()
	answer := fence.Request{Node: target.Name, Device: *target.Fence, Action: fence.Test}.Do(asking)
	out := api.Fence{Node: target.Name, State: api.FenceFailed, Reason: "a test from " + d.Node, Outcome: answer.Outcome, Said: answer.Said}
	if !answer.OK {
		return out, nil
	}
	out.State = api.FenceDone
	if !d.store.Status().Quorum {
		return out, nil // a stored lease says nothing of the present, and nothing can be recorded
	}
	// A failure to store the reading does not change it, and each controller's own checks store theirs.
	_ = d.commands(ctx).RecordFenceTest(target, swact.Reading{On: answer.On, Under: session})
	if !answer.On && d.snapshot().Stored.Online(target.Name) {
		out.State = api.FenceFailed
		out.Outcome += ", but " + target.Name + " holds a lease; check the outlet"
	}
	return out, nil
}

// LastFence returns the last attempt on a node.
func (d *daemon) LastFence(_ context.Context, q api.FenceQuery) (api.Fence, error) {
	s := d.snapshot()
	_, err := swact.FindNodeOrHolder(s.Config, s.Stored, q.Node)
	return status.Fence(q.Node, s.Stored.Fences.Value(q.Node)), refusal(err)
}

// shrink makes this node the only voter, now that its peer is off.
// It waits for as long as the disk takes: a change that was given up would still be made, and the engine would record nothing of it.
func (d *daemon) shrink() {
	err := errors.New("only the embedded store can")
	if store, ok := d.store.(*raftstore.Store); ok {
		err = store.Shrink(d.done)
	}
	id := d.store.Status().ClusterID
	d.tell(func(e *engine.Engine) {
		e.SetRaftID(id)
		e.Shrunk(err)
	})
}
