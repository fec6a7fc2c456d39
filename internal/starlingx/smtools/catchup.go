package smtools

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"smd/internal/api"
	"smd/internal/config"
)

// Catchup brings a controller's config file and the cluster's config together, for one run of sm.
type Catchup struct {
	daemon *api.Client
	file   string
	node   string
	// due are the commands from before the start. Later ones wait for the next, as in SM.
	due []pendingCommand
	// followed is the version that the file was last compared with.
	followed uint64
}

// NewCatchup notes what is due.
func NewCatchup(daemon *api.Client, configFile, node string) (*Catchup, error) {
	path, unlock, err := lockConfig(configFile)
	if err != nil {
		return nil, err
	}
	defer unlock()
	p, err := readPending(path)
	return &Catchup{daemon: daemon, file: path, node: node, due: p.Commands}, err
}

// Step applies what is due, and then lets the file follow the cluster's config. It says what it has done, if anything.
func (c *Catchup) Step(ctx context.Context) (done string, err error) {
	history, err := c.daemon.ConfigHistory(ctx)
	if err != nil || len(history) == 0 || (len(c.due) == 0 && history[0].Version == c.followed) {
		return "", err
	}
	_, unlock, err := lockConfig(c.file)
	if err != nil {
		return "", err
	}
	defer unlock()
	p, err := readPending(c.file)
	if err != nil {
		return "", err
	}
	applied, err := c.applyDue(ctx, &p)
	if err != nil {
		return "", err
	}
	if applied > 0 {
		done = fmt.Sprintf("the cluster's config has the %d changes that SM's tools made here", applied)
	}
	if len(p.Commands) == 0 {
		err = c.follow(ctx, p, history)
	}
	if err == nil {
		err = p.save(c.file)
	}
	if err == nil {
		c.due = nil
		c.followed = history[0].Version
	}
	return done, err
}

// applyDue takes the commands that it has applied out of p.
func (c *Catchup) applyDue(ctx context.Context, p *pending) (int, error) {
	isDue := func(command pendingCommand) bool { return slices.ContainsFunc(c.due, command.equal) }
	var editors []editor
	for _, command := range p.Commands {
		if !isDue(command) {
			continue
		}
		change, err := command.editor()
		if err != nil {
			return 0, fmt.Errorf("%s: %w", c.file+pendingSuffix, err)
		}
		editors = append(editors, skippingUndefined(change))
	}
	if len(editors) == 0 {
		return 0, nil
	}
	if file, err := config.Load(c.file); err == nil && len(editors) == len(p.Commands) && digestOf(file.Source) == p.After {
		editors = []editor{p.shortcut(file.Source, editors)}
	}
	applied := len(p.Commands)
	at, err := c.site(ctx)
	if err == nil {
		_, err = applyEdits(ctx, c.daemon, at, editors...)
	}
	if err != nil {
		return 0, err
	}
	p.Commands = slices.DeleteFunc(p.Commands, isDue)
	return applied - len(p.Commands), nil
}

func skippingUndefined(change editor) editor {
	return func(at site, source string) (string, error) {
		next, err := change(at, source)
		if _, unknown := errors.AsType[undefined](err); unknown {
			return source, nil
		}
		return next, err
	}
}

func (c *Catchup) site(ctx context.Context) (site, error) {
	running, err := c.daemon.Config(ctx, 0)
	if err != nil {
		return site{}, err
	}
	cfg, err := config.ParseStored("the cluster's config", []byte(running.Source))
	if err != nil || len(cfg.Controllers()) == 1 {
		return site{}, err
	}
	return site{c.node, cfg.Controllers()}, nil
}

// follow writes the cluster's config to the file, unless that would lose an edit by hand. So the file
// must be one of the kept versions, or have come from one by the commands that were just applied.
func (c *Catchup) follow(ctx context.Context, applied pending, history []api.Config) error {
	file, err := config.Load(c.file)
	if err != nil {
		return nil //nolint:nilerr // someone is editing it, and the daemon raises an alarm
	}
	present, err := c.daemon.Config(ctx, 0)
	if err != nil || present.Source == file.Source {
		return err
	}
	origin := digestOf(file.Source)
	if applied.After == origin {
		origin = applied.Before
	}
	for _, version := range history {
		past, err := c.daemon.Config(ctx, version.Version)
		if err == nil && digestOf(past.Source) == origin {
			return replace(c.file, present.Source)
		}
	}
	return nil
}
