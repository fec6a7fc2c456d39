package exec

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/driver/host"
	"smd/internal/sys/proc"
)

// Preflight checks that the service's user, group and program exist on this node.
func Preflight(s config.Service) error {
	// A directory or a file of variables may be on a file system that one of its needs mounts.
	e := *s.Exec
	if _, err := os.Stat(e.EnvFile); err != nil && len(s.Needs) > 0 {
		e.EnvFile = ""
	}
	s.Exec = &e
	cmd, err := Command(s, os.Environ(), askDirectly)
	if err != nil {
		return err
	}
	if _, err := os.Stat(e.Dir); err != nil && len(s.Needs) > 0 {
		cmd.Dir = ""
		if e.Dir != "" && len(e.Command) > 0 && strings.Contains(e.Command[0], "/") && e.Command[0][0] != '/' {
			return nil
		}
	}
	_, err = proc.LookPath(cmd.Args, cmd.Env, cmd.Dir)
	return err
}

// Command reads all that a start needs from the disk.
func Command(s config.Service, base []string, ask Asker) (proc.Command, error) {
	e := s.Exec
	cred, account, err := ask.credential(e.User, e.Group)
	if err != nil {
		return proc.Command{}, err
	}
	env := slices.Concat(base, account)
	if e.EnvFile != "" {
		vars, err := readEnvFile(e.EnvFile)
		if err != nil && (!e.EnvFileOptional || !errors.Is(err, os.ErrNotExist)) {
			return proc.Command{}, err
		}
		env = append(env, vars...)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		env = append(env, name+"="+e.Env[name])
	}
	// The epoch is a fencing token, which no stale file may override.
	for _, v := range base {
		if strings.HasPrefix(v, "SMD_EPOCH=") {
			env = append(env, v)
		}
	}
	return proc.Command{
		Name: s.Name, Args: e.Command, Env: env, Dir: e.Dir, User: cred,
		Prelude: prelude(e), SparesLogins: s.Domain == "", OOMScore: host.OOMScore(&s),
	}, nil
}
