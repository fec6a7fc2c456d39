// Package attribute decides what agents may keep in the store through Pacemaker's tools, and what they read back.
package attribute

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// The bounds. Scores are not counted, since the config bounds them.
const (
	// MaxPerService is for one service on one node, or in the cluster's own set.
	MaxPerService = 32
	MaxInAll      = 4096
)

// Verb is what a call does to an attribute.
type Verb string

// The verbs.
const (
	Get    Verb = "get"
	Set    Verb = "set"
	Delete Verb = "delete"
)

// Call is one use of an attribute by the agent of a service.
type Call struct {
	Verb    Verb
	Service string
	// Node is a node's name, or state.WholeCluster.
	Node        string
	Name, Value string
	UntilReboot bool
	// Private selects the alphabet of attrd_updater's private attributes.
	Private bool
}

// Cluster is what a call is judged against.
type Cluster struct {
	Config *config.Config
	View   *state.View
	// Node is where the agent runs, and Boot is its present boot.
	Node, Boot string
}

// target is the record that a call names.
type target struct {
	key      string
	service  *config.Service
	score    bool
	alphabet alphabet
}

// Do returns the attribute's value after the call, which is "" if it has none. It
// fills the change with what must be stored first, and leaves it empty for a repeat.
func (c Cluster) Do(call Call, change *state.Change) (string, error) {
	t, err := c.find(call)
	if err != nil {
		return "", err
	}
	switch call.Verb {
	case Get:
		c.noteScores(t, change)
		return c.read(call, t), nil
	case Set:
		return call.Value, c.set(call, t, change)
	case Delete:
		c.remove(t, change)
		return "", nil
	}
	return "", state.Refuse(state.Invalid, "%s is not get, set or delete", say.Quote(string(call.Verb)))
}

func (c Cluster) find(call Call) (target, error) {
	service, known := c.Config.Service(call.Service)
	_, member := c.Config.Node(call.Node)
	switch {
	case !slices.Contains(c.Config.Controllers(), c.Node):
		return target{}, state.Refuse(state.Invalid, "%s is not a controller, so it runs no agent", c.Node)
	case !known:
		return target{}, state.Refuse(state.NoSuch, "the config has no service %s", say.Quote(call.Service))
	case !member && call.Node != state.WholeCluster:
		return target{}, state.Refuse(state.NoSuch, "the config has no node %s", say.Quote(call.Node))
	case call.Name == "" || !names.holds(call.Name):
		return target{}, state.Refuse(state.Invalid, "the name of an attribute must be %s", names.description)
	}
	self, _ := c.Config.Node(c.Node)
	if score, _ := self.Expand(service.Traits().Score); member && call.Name == score {
		return target{key: state.ScoreKey(call.Node, service), service: service, score: true, alphabet: scores}, nil
	}
	t := target{key: state.OnNode(call.Node, call.Name), service: service, alphabet: values}
	if call.Private {
		t.alphabet = privateValues
	}
	if strings.HasSuffix(call.Name, primarySuffix) {
		t.alphabet = t.alphabet.onlyControllers(c.Config)
	}
	return t, nil
}

// read hides a value that set would have refused, since any member can write to the store.
func (c Cluster) read(call Call, t target) string {
	value := c.View.Attribute(t.key)
	// As in Pacemaker, what lasts until a reboot is gone while its node is.
	if c.View.Attributes.Value(t.key).UntilReboot && call.Node != c.Node && c.View.Sessions.Rev(call.Node) == 0 {
		value = ""
	}
	if node, member := c.Config.Node(call.Node); member && !call.UntilReboot {
		value = cmp.Or(value, defaultOf(node, call.Name))
	}
	if !t.alphabet.holds(value) {
		return ""
	}
	return value
}

func (c Cluster) set(call Call, t target, change *state.Change) error {
	if call.Value == "" {
		c.remove(t, change)
		return nil
	}
	if !t.alphabet.holds(call.Value) {
		return state.Refuse(state.Invalid, "the value of %s must be %s", call.Name, t.alphabet.description)
	}
	next := state.Attribute{Value: call.Value, By: c.Node, Service: call.Service}
	if call.UntilReboot && call.Node != state.WholeCluster {
		next.UntilReboot = true
		next.Boot = c.bootOf(call.Node)
	}
	old := c.View.Attributes.Value(t.key)
	if old.Value == next.Value && old.UntilReboot == next.UntilReboot && old.Boot == next.Boot {
		return nil
	}
	if !t.score && c.View.Attributes.Rev(t.key) == 0 {
		if err := c.checkRoom(call); err != nil {
			return err
		}
		// Two calls must not both take the last place.
		c.View.Attributes.RequireNoWrites(change)
	}
	c.put(t, next, change)
	return nil
}

func (c Cluster) bootOf(node string) string {
	if node == c.Node {
		return c.Boot
	}
	return c.View.Sessions.Value(node).Boot
}

func (c Cluster) checkRoom(call Call) error {
	own := 0
	for key, a := range c.View.Attributes.All() {
		node, name, _ := strings.Cut(key, "/")
		if a.Service == call.Service && node == call.Node && names.holds(name) {
			own++
		}
	}
	switch {
	case own >= MaxPerService:
		return state.Refuse(state.Invalid, "cannot add %s: %s has %d attributes there already, which is the limit", call.Name, call.Service, own)
	case c.View.Attributes.Len() >= MaxInAll:
		return state.Refuse(state.Invalid, "cannot add %s: the cluster has %d attributes already, which is the limit", call.Name, MaxInAll)
	}
	return nil
}

// remove leaves a score's record in place, without its value.
func (c Cluster) remove(t target, change *state.Change) {
	old, exists := c.View.Attributes.Get(t.key)
	switch {
	case t.score && (!exists || old.Value != ""):
		c.put(t, state.Attribute{By: c.Node, Service: t.service.Name}, change)
	case !t.score && exists:
		c.View.Attributes.RequireUnchanged(change, t.key)
		c.View.Attributes.Delete(change, t.key)
	}
}

// noteScores records that an agent goes by scores, although it has only asked for one so far.
func (c Cluster) noteScores(t target, change *state.Change) {
	if t.score && !c.View.Scored(t.service, c.Config.Controllers()) {
		t.key = state.ScoreKey(c.Node, t.service)
		c.put(t, state.Attribute{By: c.Node, Service: t.service.Name}, change)
	}
}

// put fails if the config changes first, so that no record follows the sweep of its service or node.
func (c Cluster) put(t target, a state.Attribute, change *state.Change) {
	c.View.Configs.RequireUnchanged(change, state.Current)
	c.View.Attributes.Swap(change, t.key, a)
}
