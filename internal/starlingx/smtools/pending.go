package smtools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/sys/durable"
	"smd/internal/text/textfile"
)

// On StarlingX a start of sm applies what Puppet has changed. Applying the whole file would also undo whatever
// the cluster has changed while this controller was off. So the commands are noted, and made again on the cluster's config.

const (
	pendingSuffix  = ".pending"
	maxPendingSize = 16 << 20
)

// pending is the commands that have changed a node's file, and not yet the cluster's config.
type pending struct {
	// Before and After are digests of the file around them. Before is empty if someone else has edited it in between.
	Before, After string
	Commands      []pendingCommand
}

type pendingCommand struct {
	Subject, Tool, Verb string
	Operands            []string
}

func (c pendingCommand) equal(other pendingCommand) bool {
	return c.Tool == other.Tool && c.Verb == other.Verb && slices.Equal(c.Operands, other.Operands)
}

var editingVerbs = map[string]func() []verb{
	"sm-provision":   provision(true).verbs,
	"sm-deprovision": provision(false).verbs,
	"sm-configure":   configureVerbs,
}

func (c pendingCommand) editor() (editor, error) {
	if verbs := editingVerbs[c.Tool]; verbs != nil {
		for _, v := range verbs() {
			if v.name == c.Verb && v.change != nil && len(c.Operands) == len(strings.Fields(v.operands)) && v.change(c.Operands).make != nil {
				return v.change(c.Operands).make, nil
			}
		}
	}
	return nil, fmt.Errorf("%.40q is no command of %.40q", c.Verb, c.Tool)
}

func digestOf(source string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(source))) }

func readPending(configFile string) (p pending, err error) {
	text, err := textfile.Read(configFile+pendingSuffix, maxPendingSize)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &p)
	}
	if err != nil {
		return p, fmt.Errorf("cannot read %s; remove it, and use 'smd config apply': %w", configFile+pendingSuffix, err)
	}
	return p, nil
}

func (p pending) save(configFile string) error {
	if len(p.Commands) == 0 {
		if err := os.Remove(configFile + pendingSuffix); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return durable.WriteFile(configFile+pendingSuffix, data, 0o600)
}

// notePending notes a command even if it changes nothing in the file, which may be behind the cluster.
func notePending(configFile string, c pendingCommand, applied bool, before, after string) error {
	p, err := readPending(configFile)
	if err != nil {
		return err
	}
	if len(p.Commands) == 0 {
		p.Before = digestOf(before)
	} else if p.After != digestOf(before) {
		p.Before = ""
	}
	p.After = digestOf(after)
	p.Commands = slices.DeleteFunc(p.Commands, func(old pendingCommand) bool { return old.Subject == c.Subject })
	if !applied {
		p.Commands = append(p.Commands, c)
	}
	return p.save(configFile)
}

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

// shortcut spares a boot the time of making every command again, if the cluster's config is the very one that they were made on.
func (p pending) shortcut(result string, editors []editor) editor {
	return func(at site, source string) (string, error) {
		if digestOf(source) == p.Before {
			return result, nil
		}
		return edited("the cluster's config", source, at, editors...)
	}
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
