package reconfig

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
)

const (
	// Kept is how many earlier versions can be rolled back to.
	Kept = 10
	// maxStored leaves a transaction room for its events and conditions.
	maxStored = ha.MaxTxnBytes - 64<<10
)

func pastName(version uint64) string { return fmt.Sprintf("%010d", version) }

// History lists the versions that the store has, the present one first.
func History(v *state.View) []state.Config {
	current, stored := v.Configs.Get(state.Current)
	var all []state.Config
	for _, past := range v.PastConfigs.All() {
		if past.Version != current.Version {
			all = append(all, past)
		}
	}
	if stored {
		all = append(all, current)
	}
	slices.Reverse(all)
	return all
}

// Find returns a version, or with zero the present one.
func Find(v *state.View, version uint64) (state.Config, error) {
	all := History(v)
	if len(all) == 0 {
		return state.Config{}, state.Refuse(state.NotNow, "this node has not seen the cluster's config yet")
	}
	if i := slices.IndexFunc(all, func(c state.Config) bool { return c.Version == version || version == 0 }); i >= 0 {
		return all[i], nil
	}
	return state.Config{}, state.Refuse(state.NoSuch, "there is no version %d of the config; versions %d to %d are kept", version, all[len(all)-1].Version, all[0].Version)
}

// Request asks for a new config.
type Request struct {
	Config *config.Config
	By     string
	// Time is the wall clock's, for people.
	Time time.Time
	// Base, unless zero, is the version that the request was made from. It must still be the present one.
	Base uint64
	// Note says where the config came from, if not from a file.
	Note string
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
	if r.Base != 0 && r.Base != current.Version {
		return Outcome{}, state.Refuse(state.NotNow, "the config went from version %d to %d meanwhile; look at it, and try again", r.Base, current.Version)
	}
	if r.Config.Source == current.Source {
		return Outcome{Version: current.Version, Unchanged: true}, nil
	}
	if err := c.Check(r.Config); err != nil {
		return Outcome{}, err
	}
	out := Outcome{Version: current.Version + 1, Steps: Diff(c.Config, r.Config, Placed(c.Config, c.View))}
	next := state.Config{Version: out.Version, Source: r.Config.Source, By: r.By, Time: r.Time.UTC(), Summary: r.Note + Summary(out.Steps)}
	size := storedSize(next)
	if size > maxStored {
		return Outcome{}, state.Refuse(state.Senseless, "the config takes %d KiB to store, and the limit is %d KiB", size>>10, maxStored>>10)
	}
	c.View.Configs.Hold(change, state.Current)
	if Archive(c.View, change) && size+storedSize(current) > maxStored {
		out.Again = true
		return out, nil
	}
	c.holdWhatWasChecked(r.Config, change)
	c.View.Configs.Put(change, state.Current, next)
	change.Log("config", "cluster", fmt.Sprintf("%s applied version %d of the config: %s", r.By, next.Version, next.Summary))
	return out, nil
}

func storedSize(c state.Config) int {
	data, _ := json.Marshal(c) // it holds plain data only
	return len(data)
}

// Archive keeps the present version and forgets the oldest. It reports false if that has been done.
func Archive(v *state.View, change *state.Change) bool {
	current := v.Configs.Value(state.Current)
	if v.PastConfigs.Rev(pastName(current.Version)) != 0 {
		return false
	}
	v.PastConfigs.Put(change, pastName(current.Version), current)
	for name, past := range v.PastConfigs.All() {
		if past.Version+Kept <= current.Version {
			v.PastConfigs.Delete(change, name)
		}
	}
	return true
}

// holdWhatWasChecked fails a change that takes something away if a domain or a node moves meanwhile.
func (c Cluster) holdWhatWasChecked(next *config.Config, change *state.Change) {
	if slices.Equal(c.Config.Controllers(), next.Controllers()) && len(nodeSteps(c.Config, next))+len(domainSteps(c.Config, next)) == 0 {
		return
	}
	c.View.Domains.HoldAll(change)
	if slices.ContainsFunc(c.Config.Controllers(), func(node string) bool { return !slices.Contains(next.Controllers(), node) }) {
		c.View.Jobs.HoldAll(change)
	}
	for _, n := range c.Config.Nodes {
		c.View.Sessions.Hold(change, n.Name)
	}
}
