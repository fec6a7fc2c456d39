package exec

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"smd/internal/config"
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
	cmd, err := Command(s, os.Environ())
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
func Command(s config.Service, base []string) (proc.Command, error) {
	e := s.Exec
	cred, account, err := credential(e.User, e.Group)
	if err != nil {
		return proc.Command{}, err
	}
	env := slices.Concat(base, account)
	if e.EnvFile != "" {
		vars, err := readEnvFile(e.EnvFile)
		if err != nil {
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
	return proc.Command{Name: s.Name, Args: e.Command, Env: env, Dir: e.Dir, User: cred, SparesLogins: s.Domain == ""}, nil
}

// credential resolves a user and a group, each a name or a number, and gives the account's variables.
func credential(userName, groupName string) (*syscall.Credential, []string, error) {
	if userName == "" && groupName == "" {
		return nil, nil, nil
	}
	uid, gid := uint32(os.Geteuid()), uint32(os.Getegid())
	cred := &syscall.Credential{Uid: uid, Gid: gid}
	var env []string
	var err error
	if userName != "" {
		cred, env, err = account(userName)
		if err != nil {
			return nil, nil, err
		}
	}
	if groupName != "" {
		cred.Gid, err = groupID(groupName)
		if err != nil {
			return nil, nil, err
		}
	}
	switch {
	case uid == 0:
		return cred, env, nil
	case cred.Uid == uid && cred.Gid == gid:
		return nil, env, nil
	}
	return nil, nil, fmt.Errorf("only root can run a service as another user or group: %w", os.ErrPermission)
}

func account(name string) (*syscall.Credential, []string, error) {
	id, numeric := parseID(name)
	lookup := user.Lookup
	if numeric {
		lookup = user.LookupId
	}
	u, err := lookup(name)
	if err != nil && numeric {
		return &syscall.Credential{Uid: id, Gid: id}, nil, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot find the user %q: %w", name, os.ErrNotExist)
	}
	cred := &syscall.Credential{}
	cred.Uid, _ = parseID(u.Uid)
	cred.Gid, _ = parseID(u.Gid)
	groups, _ := u.GroupIds()
	for _, g := range groups {
		if id, ok := parseID(g); ok {
			cred.Groups = append(cred.Groups, id)
		}
	}
	return cred, []string{"HOME=" + u.HomeDir, "USER=" + u.Username, "LOGNAME=" + u.Username}, nil
}

func groupID(name string) (uint32, error) {
	if id, numeric := parseID(name); numeric {
		return id, nil
	}
	g, err := user.LookupGroup(name)
	if err != nil {
		return 0, fmt.Errorf("cannot find the group %q: %w", name, os.ErrNotExist)
	}
	id, _ := parseID(g.Gid)
	return id, nil
}

func parseID(s string) (uint32, bool) {
	id, err := strconv.ParseUint(s, 10, 32)
	return uint32(id), err == nil
}
