package smtools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/config/edit"
	"smd/internal/sys/durable"
)

// The node's config file stands in for SM's master database, and the cluster's config for its running one.
const systemConfig = "/etc/smd/smd.yaml"

// configurer is the part of api.Client that the tools which change the config use.
type configurer interface {
	Config(ctx context.Context, version uint64) (api.Config, error)
	ApplyConfig(context.Context, api.ConfigRequest) (api.ConfigChange, error)
}

// An editor returns a config's text with a change made.
type editor func(source string) (string, error)

// A verb is a subcommand that edits the config.
type verb struct {
	name, operands string
	editor         func(operands []string) editor
}

// meaningless lists SM's subcommands that have no meaning in smd, and what to do instead.
var meaningless = map[string]string{
	"service-domain":           "a domain exists for as long as the config lists it",
	"service-domain-interface": "list each node's links under its addresses in the config",
	"interface":                "list each node's links under its addresses in the config; smd uses no multicast and one port",
	"system":                   "set ports in the nodes' addresses, and the priority in the systemd unit; smd has no duplex-direct mode",
}

func (t tool) runVerb(ctx context.Context, description string, verbs []verb, args []string) error {
	if len(args) > 0 && meaningless[args[0]] != "" {
		return fmt.Errorf("%s %s has no meaning in smd: %s", t.name, args[0], meaningless[args[0]])
	}
	var apply bool
	top := &syntax{description: description}
	byName := map[string]verb{}
	for _, v := range verbs {
		byName[v.name] = v
		top.commands = append(top.commands, &syntax{name: v.name, description: v.operands, operand: "operand", operandHelp: v.operands, many: true,
			flags: []flag{{"--apply", "change the running cluster too", &apply}}})
	}
	given, err := t.parse(top, args)
	if err != nil {
		return err
	}
	v := byName[given.command.name]
	if len(given.operands) != len(strings.Fields(v.operands)) {
		return t.misuse(given.command, t.name+" "+v.name, "the arguments are: "+v.operands)
	}
	return t.change(ctx, v.editor(given.operands), apply)
}

// change edits this node's file, and with apply the cluster's config first. If either would be invalid, neither changes.
func (t tool) change(ctx context.Context, editor editor, apply bool) error {
	daemon := t.daemon.(configurer)
	running, err := daemon.Config(ctx, 0)
	if err != nil && (apply || api.CodeOf(err) == api.Forbidden) {
		return err
	}
	path, err := filepath.EvalSymlinks(cmp.Or(os.Getenv("SMD_CONFIG"), running.File, systemConfig))
	if err != nil {
		return fmt.Errorf("cannot find the config file; SMD_CONFIG can name it: %w", err)
	}
	// Puppet may run several of these at once.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	file, err := config.Load(path)
	if err != nil {
		return err
	}
	next, err := edited(path, file.Source, editor)
	if err == nil && apply {
		err = applyEdit(ctx, daemon, editor)
	}
	if err != nil || next == file.Source {
		return err
	}
	if !apply && running.Version != 0 {
		fmt.Fprintf(t.err, "%s: changed %s; 'systemctl reload smd' applies it\n", t.name, path)
	}
	return replace(path, next)
}

func edited(name, source string, editor editor) (string, error) {
	next, err := editor(source)
	if err == nil {
		_, err = config.Parse(name, []byte(next))
	}
	return next, err
}

func applyEdit(ctx context.Context, daemon configurer, editor editor) error {
	running, err := daemon.Config(ctx, 0)
	if err != nil {
		return err
	}
	next, err := edited("the cluster's config", running.Source, editor)
	if err == nil {
		_, err = daemon.ApplyConfig(ctx, api.ConfigRequest{Source: next, Base: running.Version})
	}
	return err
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

// provision is sm-provision, or with false sm-deprovision.
type provision bool

func (p provision) run(t tool, ctx context.Context, args []string) error {
	return t.runVerb(ctx, "SM Provision", []verb{
		{"service-domain-member", "service_domain service_group", func(o []string) editor { return p.group(o[1]) }},
		{"service-group", "service_group", func(o []string) editor { return p.group(o[0]) }},
		{"service-group-member", "service_group service", func(o []string) editor { return p.service(o[0], o[1]) }},
		{"service", "service", func(o []string) editor { return p.service("", o[0]) }},
	}, args)
}

func (p provision) group(name string) editor {
	return func(source string) (string, error) { return p.set(source, edit.Group(name), "group "+name) }
}

func (p provision) service(group, name string) editor {
	return func(source string) (string, error) {
		return p.set(source, edit.Service(cmp.Or(group, edit.GroupOf(source, name)), name), strings.TrimSuffix("service "+name+" in group "+group, " in group "))
	}
}

func (p provision) set(source string, at edit.Path, what string) (string, error) {
	if bool(p) && edit.Has(source, at) && !edit.HasKey(source, at, "provisioned") {
		return source, nil
	}
	next, err := edit.Set(source, at, "provisioned", bool(p))
	switch {
	case !errors.Is(err, edit.ErrNotFound):
		return next, err
	case bool(p):
		return "", fmt.Errorf("the config has no %s; define it there first", what)
	}
	return source, nil // what is not there is not provisioned
}
