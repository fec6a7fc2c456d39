package crmtools

import (
	"context"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/attribute"
	"smd/internal/driver/agent/toolenv"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// patience outlasts an election, and a restart of the daemon.
	patience = 5 * time.Second
	// An action that must finish waits for a fifth of that, and only until one call has given up.
	hurryFactor = 5
	redialPause = 50 * time.Millisecond
)

// daemon is the part of the API that the tools use.
type daemon interface {
	Attribute(context.Context, api.AttributeRequest) (api.Attribute, error)
	AgentView(ctx context.Context, service string) (api.AgentView, error)
}

// cluster is a tool's way to the store.
//
// Agents repeat a call until it succeeds, or read a value back until it is there. A stop after a lost
// lease would never end that way. So an action that must finish goes on without the store: its writes
// last for that action only, and its reads get what the node last knew.
type cluster struct {
	daemon        daemon
	node, service string
	notes         toolenv.Notes
	mustFinish    bool
	patience      time.Duration
	warn          func(string)
}

// troubleOf returns "" for an error that waiting would not mend.
func troubleOf(err error) toolenv.Trouble {
	switch api.CodeOf(err) {
	case api.Unreachable:
		return toolenv.NoDaemon
	case api.Unavailable, api.OutcomeUnknown:
		return toolenv.NoQuorum
	default:
		return ""
	}
}

// ask makes a request within the action's patience.
func ask[T any](c *cluster, request func(context.Context) (T, error)) (T, error) {
	limit := c.patience
	if c.mustFinish {
		limit /= hurryFactor
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for {
		answer, err := request(ctx)
		if troubleOf(err) == "" || c.mustFinish || !clock.Sleep(ctx, redialPause) {
			return answer, err
		}
	}
}

// attribute returns the attribute's value after the request, which is "" if it has none.
func (c *cluster) attribute(req api.AttributeRequest) (string, error) {
	req.Service = c.service
	req.Hurry = c.mustFinish
	notes := c.notes.Read()
	if c.mustFinish && toolenv.Met(notes, toolenv.NoQuorum, toolenv.NoDaemon) {
		return c.withoutStore(req, toolenv.NoQuorum)
	}
	answer, err := ask(c, func(ctx context.Context) (api.Attribute, error) { return c.daemon.Attribute(ctx, req) })
	trouble := troubleOf(err)
	switch {
	case err == nil && (answer.Unsupported != "" || toolenv.Met(notes, toolenv.OldMember) && req.Verb == string(attribute.Get)):
		// The agent ran without the tools until now, so their absence must not fail it.
		return c.withoutStore(req, toolenv.OldMember)
	case c.mustFinish && api.CodeOf(err) == api.NotFound:
		// A service that has left the config is stopped afterwards, and so is one on a node that has left.
		return c.withoutStore(req, toolenv.NoQuorum)
	case c.mustFinish && trouble != "":
		c.warn(err.Error() + "; this action goes on without the store")
		return c.withoutStore(req, trouble)
	case trouble != "":
		c.note(trouble)
	}
	return answer.Value, err
}

func (c *cluster) withoutStore(req api.AttributeRequest, trouble toolenv.Trouble) (string, error) {
	key := state.OnNode(req.Node, req.Name)
	if req.Verb != string(attribute.Get) {
		return req.Value, c.notes.Add(toolenv.Note{Trouble: trouble, Key: key, Value: req.Value})
	}
	c.note(trouble)
	notes := c.notes.Read()
	for _, note := range slices.Backward(notes) {
		if note.Key == key {
			return note.Value, nil
		}
	}
	if toolenv.Met(notes, toolenv.NoDaemon) {
		return "", nil
	}
	req.Local = true
	answer, err := ask(c, func(ctx context.Context) (api.Attribute, error) { return c.daemon.Attribute(ctx, req) })
	if troubleOf(err) != "" {
		c.note(toolenv.NoDaemon)
	}
	return answer.Value, nil
}

// note records a trouble once.
func (c *cluster) note(trouble toolenv.Trouble) {
	if !toolenv.Met(c.notes.Read(), trouble) {
		_ = c.notes.Add(toolenv.Note{Trouble: trouble}) // without it, the next call only waits again
	}
}

// view lists the controllers. An action that must finish, and cannot learn the present, finds its node alone.
func (c *cluster) view() (api.AgentView, error) {
	alone := api.AgentView{Members: []api.AgentMember{{Name: c.node, Online: true, Role: string(attribute.Stopped)}}}
	if c.mustFinish && toolenv.Met(c.notes.Read(), toolenv.NoQuorum, toolenv.NoDaemon) {
		return alone, nil
	}
	view, err := ask(c, func(ctx context.Context) (api.AgentView, error) {
		view, err := c.daemon.AgentView(ctx, c.service)
		if err == nil && !view.Quorum {
			err = api.Errorf(api.Unavailable, "%s has no quorum", c.node)
		}
		return view, err
	})
	if trouble := troubleOf(err); trouble != "" {
		c.note(trouble)
	}
	if c.mustFinish && (troubleOf(err) != "" || api.CodeOf(err) == api.NotFound) {
		return alone, nil
	}
	return view, err
}
