package swact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// FindNode resolves the node that a command names.
func FindNode(cfg *config.Config, name string) (config.Node, error) {
	if n, ok := cfg.Node(name); ok {
		return n, nil
	}
	return config.Node{}, state.Refuse(state.NoSuch, "there is no node %q; the nodes are %s", name, strings.Join(cfg.NodeNames(), ", "))
}

// FindNodeOrHolder is FindNode for an operator's word, which may also be about a node that has left the config and may still run something.
func FindNodeOrHolder(cfg *config.Config, v *state.View, name string) (config.Node, error) {
	node, err := FindNode(cfg, name)
	_, awaited := v.Lineages.Value(state.Current).Awaited[name]
	if err != nil && (awaited || v.MayRunWithoutLease(name)) {
		return config.Node{Name: name}, nil
	}
	for _, d := range v.Domains.All() {
		if err != nil && name != "" && d.Holder == name {
			return config.Node{Name: name}, nil
		}
	}
	for _, l := range v.Leftovers.All() {
		if err != nil && l.Node == name {
			return config.Node{Name: name}, nil
		}
	}
	return node, err
}

// HasAgent refuses a target that cannot be fenced.
func (f Fencing) HasAgent() error {
	if name := f.Target.Name; f.Target.Fence == nil {
		return state.Refuse(state.NotNow, "%s has no fence agent in the config; power it off by hand, then run 'smd node confirm-down %s'", name, name)
	}
	return nil
}

// Request adds an operator's order to fence the target to a change.
func (f Fencing) Request(c *state.Change, by string) (state.Fence, error) {
	if err := f.Usable(); err != nil {
		return state.Fence{}, err
	}
	if rec := f.View.Fences.Value(f.Target.Name); rec.Phase == state.Stopping {
		return rec, nil
	}
	executor := f.executor()
	if executor == "" {
		return state.Fence{}, state.Refuse(state.NotNow, "no other node can fence %s: each is offline, or is being fenced itself", f.Target.Name)
	}
	return f.launch(c, executor, by, "requested by "+by), nil
}

// ConfirmDown adds an operator's word that the target is off to a change.
func (f Fencing) ConfirmDown(c *state.Change, by string, epoch uint64) (state.Fence, error) {
	name := f.Target.Name
	if f.View.Sessions.Rev(name) != 0 && !f.replaced() {
		return state.Fence{}, state.Refuse(state.NotNow, "%s is not down: it holds a lease; power it off first, or run 'smd node fence %s'", name, name)
	}
	rec, err := f.Confirmation(by, epoch)
	if err != nil {
		return rec, err
	}
	f.View.Sessions.RequireUnchanged(c, name)
	f.View.Domains.RequireNoWrites(c)
	f.Conclude(c, rec, true, rec.Reason)
	rec.Phase = state.Done
	rec.Outcome = rec.Reason
	return rec, nil
}

// Confirmation returns the record of an operator's word. With an epoch, the target
// must hold it, so that a command repeated later frees nothing else.
func (f Fencing) Confirmation(by string, epoch uint64) (state.Fence, error) {
	rec := f.Begin(by, "confirmed by "+by)
	var held []string
	for name, e := range rec.Epochs {
		if e == epoch {
			return rec, nil
		}
		held = append(held, fmt.Sprintf("epoch %d of domain %s", e, name))
	}
	if epoch != 0 {
		slices.Sort(held)
		return rec, state.Refuse(state.NotNow, "%s does not hold epoch %d, but %s; see 'smd status'", f.Target.Name, epoch, cmp.Or(strings.Join(held, " and "), "none"))
	}
	return rec, nil
}
