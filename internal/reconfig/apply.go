package reconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/replica"
	"smd/internal/state"
)

// maxStored leaves a transaction room for its voucher, events and conditions.
const maxStored = ha.MaxTxnBytes - 64<<10

// Request asks for a new config.
type Request struct {
	Config *config.Config
	// Node is the one whose config the change is checked against.
	Node, By string
	// Time is the wall clock's, for people.
	Time time.Time
	// Base, unless zero, is the version that the request was made from. It must still be the present one.
	Base uint64
	// Note says where the config came from, if not from a file.
	Note string
	// Replace is set if the stored config is not vouched for.
	Replace *Replacement
}

// Replacement says how to go on from a stored config that does not count.
type Replacement struct {
	// Running stands in for it, and Version is the one to give the new config.
	Running state.Config
	Version uint64
}

// Outcome is what Apply has put in a change.
type Outcome struct {
	// Version is the config's version once the change is stored.
	Version   uint64
	Steps     []Step
	Unchanged bool
	// Again says that the change only makes room, and that Apply must be run again after it.
	Again bool
}

// Apply fills the change that makes a config the cluster's, or refuses.
func (c Cluster) Apply(r Request, change *state.Change) (Outcome, error) {
	current := c.View.Configs.Value(state.Current)
	version := current.Version + 1
	if r.Replace != nil {
		current = r.Replace.Running
		version = r.Replace.Version
	}
	if r.Base != 0 && r.Base != current.Version {
		return Outcome{}, state.Refuse(state.NotNow, "the config went from version %d to %d meanwhile; look at it, and try again", r.Base, current.Version)
	}
	if r.Config.Source == current.Source && r.Replace == nil {
		return Outcome{Version: current.Version, Unchanged: true}, nil
	}
	own := c.Config // the steps are from a text that the node trusts
	if r.Replace != nil {
		c.Config, current = c.inForce(r.Node, current)
	}
	if err := cmp.Or(c.Check(r.Config), c.checkFork(r)); err != nil {
		return Outcome{}, err
	}
	out := Outcome{Version: version, Steps: Diff(own, r.Config, Placed(own, c.View))}
	next := state.Config{Version: out.Version, Source: r.Config.Source, By: r.By, Time: r.Time.UTC(), Summary: r.Note + Summary(out.Steps)}
	size := storedSize(next)
	if size > maxStored {
		return Outcome{}, state.Refuse(state.Invalid, "the config takes %d KiB to store, and the limit is %d KiB", size>>10, maxStored>>10)
	}
	c.View.Configs.RequireUnchanged(change, state.Current)
	if Archive(c.View, current, change) && size+storedSize(current) > maxStored {
		out.Again = true
		return out, nil
	}
	c.requireWhatWasChecked(r.Config, change)
	c.View.Configs.Put(change, state.Current, next)
	replica.Reconfigure(c.Config, r.Config, c.View, c.Now, change)
	change.Log(state.EventConfig, "cluster", fmt.Sprintf("%s applied version %d of the config: %s", r.By, next.Version, next.Summary))
	return out, nil
}

func storedSize(c state.Config) int {
	data, _ := json.Marshal(c) // it holds plain data only
	return len(data)
}

// requireWhatWasChecked makes a change of nodes or domains fail if a domain, a session or a
// job changes between Check and the commit.
func (c Cluster) requireWhatWasChecked(next *config.Config, change *state.Change) {
	if slices.Equal(c.Config.Controllers(), next.Controllers()) && firstDomain(c.Config) == firstDomain(next) && len(nodeSteps(c.Config, next))+len(domainSteps(c.Config, next)) == 0 {
		return
	}
	c.View.Domains.RequireNoWrites(change)
	if slices.ContainsFunc(c.Config.Controllers(), func(node string) bool { return !slices.Contains(next.Controllers(), node) }) {
		c.View.Jobs.RequireNoWrites(change)
	}
	for _, n := range c.Config.Nodes {
		c.View.Sessions.RequireUnchanged(change, n.Name)
	}
}
