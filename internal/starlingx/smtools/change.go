package smtools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/sys/durable"
)

// The node's config file stands in for SM's master database, and the cluster's config for its running one.
const systemConfig = "/etc/smd/smd.yaml"

// configurer is the part of api.Client that the tools which change the config use.
type configurer interface {
	Status(context.Context, api.StatusQuery) (api.Status, error)
	Config(ctx context.Context, version uint64) (api.Config, error)
	ApplyConfig(context.Context, api.ConfigRequest) (api.ConfigChange, error)
}

// site is where a change is made.
type site struct {
	// node is set on StarlingX, where each controller's Puppet speaks for that controller alone.
	node        string
	controllers []string
}

// An editor returns a config's text with a change made.
type editor func(at site, source string) (string, error)

// A change is what one command does to the config. The zero value does nothing.
type change struct {
	// subject is the same for two changes of which the later overrides the earlier.
	subject string
	make    editor
}

func nothing([]string) change { return change{} }

// A verb is a subcommand that edits the config.
type verb struct {
	name, operands string
	// flags are those besides --apply, and check looks at their values.
	flags  []flag
	check  func() error
	change func(operands []string) change
}

func (t tool) runVerb(ctx context.Context, description string, verbs []verb, args []string) error {
	var apply bool
	top := &syntax{description: description}
	for _, v := range verbs {
		s := &syntax{name: v.name, description: v.operands, flags: append([]flag{{name: "--apply", help: "change the running cluster too", set: &apply}}, v.flags...)}
		if v.operands != "" {
			s.operand = "operand"
			s.operandHelp = v.operands
			s.many = true
		}
		top.commands = append(top.commands, s)
	}
	given, err := t.parse(top, args)
	if err != nil {
		return err
	}
	v := verbs[slices.Index(top.commands, given.command)]
	if len(given.operands) != len(strings.Fields(v.operands)) {
		return t.misuse(given.command, t.name+" "+v.name, "the arguments are: "+v.operands)
	}
	if v.check != nil {
		return v.check()
	}
	c := v.change(given.operands)
	if c.make == nil {
		return nil
	}
	return t.change(ctx, c, pendingCommand{Subject: c.subject, Tool: t.name, Verb: v.name, Operands: given.operands}, apply)
}

// change edits this node's file, and with apply the cluster's config first. If either would be invalid, neither changes.
func (t tool) change(ctx context.Context, c change, command pendingCommand, apply bool) error {
	daemon := t.daemon.(configurer)
	running, err := daemon.Config(ctx, 0)
	switch code := api.CodeOf(err); {
	case code == api.Unreachable:
		// As in SM, --apply then changes only what the next start reads.
		apply = false
	case code == api.Forbidden, apply && err != nil:
		return err
	}
	path, unlock, err := lockConfig(cmp.Or(os.Getenv("SMD_CONFIG"), running.File, systemConfig))
	if err != nil {
		return err
	}
	defer unlock()
	file, err := config.Load(path)
	if err != nil {
		return err
	}
	at, err := siteOf(ctx, daemon, file)
	if err != nil {
		return err
	}
	next, err := edited(path, file.Source, at, c.make)
	if _, unknown := errors.AsType[undefined](err); unknown && file.StarlingX != nil {
		// Puppet names services that a release's database lacks, and SM passes over those.
		fmt.Fprintf(t.err, "%s: nothing was changed: %v\n", t.name, err)
		return nil
	}
	if err == nil && apply {
		_, err = applyEdits(ctx, daemon, at, c.make)
	}
	if err == nil && file.StarlingX != nil {
		err = notePending(path, command, apply, file.Source, next)
	}
	if err != nil || next == file.Source {
		return err
	}
	if !apply && running.Version != 0 {
		fmt.Fprintf(t.err, "%s: changed %s; '%s' applies it\n", t.name, path, applyCommand(file))
	}
	return replace(path, next)
}

func applyCommand(file *config.Config) string {
	if file.StarlingX != nil {
		return "systemctl restart sm"
	}
	return "systemctl reload smd"
}

// lockConfig finds the file behind any links, and keeps the other tools from it. Puppet may run several at once.
func lockConfig(name string) (path string, unlock func(), err error) {
	path, err = filepath.EvalSymlinks(name)
	if err != nil {
		return "", nil, fmt.Errorf("cannot find the config file; SMD_CONFIG can name it: %w", err)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		dir.Close()
		return "", nil, err
	}
	return path, func() { dir.Close() }, nil
}

// siteOf finds out which controller this is, if that matters.
func siteOf(ctx context.Context, daemon configurer, cfg *config.Config) (site, error) {
	controllers := cfg.Controllers()
	if cfg.StarlingX == nil || len(controllers) == 1 {
		return site{}, nil
	}
	status, _ := daemon.Status(ctx, api.StatusQuery{Brief: true})
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	node := cmp.Or(status.Node, os.Getenv("SMD_NODE"), host)
	if !slices.Contains(controllers, node) {
		return site{}, fmt.Errorf("the config has no controller %q; SMD_NODE can say which one this is: %s", node, strings.Join(controllers, ", "))
	}
	return site{node, controllers}, nil
}

// edited checks only the end result, since one change may need the next.
func edited(name, source string, at site, editors ...editor) (string, error) {
	next := source
	for _, change := range editors {
		var err error
		next, err = change(at, next)
		if err != nil {
			return "", err
		}
	}
	if next == source {
		return source, nil
	}
	_, err := config.Parse(name, []byte(next))
	return next, err
}

// applyEdits makes changes to the cluster's config as it is now, and returns the result.
func applyEdits(ctx context.Context, daemon configurer, at site, editors ...editor) (string, error) {
	running, err := daemon.Config(ctx, 0)
	if err != nil {
		return "", err
	}
	next, err := edited("the cluster's config", running.Source, at, editors...)
	if err == nil && next != running.Source {
		_, err = daemon.ApplyConfig(ctx, api.ConfigRequest{Source: next, Base: running.Version})
	}
	return next, err
}

// replace keeps the file's mode and, if it may, its owner.
func replace(path, text string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(path, []byte(text), info.Mode().Perm()); err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(path, int(owner.Uid), int(owner.Gid))
	}
	return nil
}
