package exec

import (
	"context"
	"fmt"
	"os"
	osexec "os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

// A static program cannot load the modules of NSS. So smd reads /etc/passwd and
// /etc/group itself, and asks getent and id about the rest, as for sssd or LDAP.

const (
	lookupWait = 10 * time.Second
	maxAnswer  = 64 << 10
)

// An Asker runs a program, and returns what it has printed if it succeeded.
type Asker func(args ...string) (answer string, ok bool)

// AskThrough is the Asker of the guard, which must leave its children to its supervisor.
func AskThrough(ctx context.Context, procs *proc.Supervisor) Asker {
	return func(args ...string) (string, bool) {
		ctx, cancel := context.WithTimeout(ctx, lookupWait)
		defer cancel()
		capture, err := new(output.Log).Capture(maxAnswer)
		if err != nil {
			return "", false
		}
		tree, err := procs.Start(ctx, proc.Command{Name: args[0], Args: args, Env: os.Environ(), Dir: "/", Stdout: capture.Stdout, Stderr: capture.Stderr})
		capture.Started()
		if err != nil {
			return "", false
		}
		select {
		case <-tree.Exited():
		case <-ctx.Done():
		}
		kill, cancel := host.KillContext(ctx)
		defer cancel()
		if tree.Kill(kill) != nil {
			return "", false
		}
		tree.Discard()
		answer, _ := capture.Text()
		return answer, tree.Status().Code() == 0
	}
}

// askDirectly is the Asker of a process that has no supervisor.
func askDirectly(args ...string) (string, bool) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupWait)
	defer cancel()
	answer, err := osexec.CommandContext(ctx, args[0], args[1:]...).Output()
	return string(answer), err == nil
}

// credential resolves a user and a group, each a name or a number, and gives the account's variables.
func (ask Asker) credential(userName, groupName string) (*syscall.Credential, []string, error) {
	if userName == "" && groupName == "" {
		return nil, nil, nil
	}
	uid, gid := uint32(os.Geteuid()), uint32(os.Getegid())
	cred := &syscall.Credential{Uid: uid, Gid: gid}
	var env []string
	var err error
	if userName != "" {
		cred, env, err = ask.account(userName)
		if err != nil {
			return nil, nil, err
		}
	}
	if groupName != "" {
		cred.Gid, err = ask.groupID(groupName)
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

func (ask Asker) account(name string) (*syscall.Credential, []string, error) {
	id, numeric := parseID(name)
	lookup := user.Lookup
	if numeric {
		lookup = user.LookupId
	}
	u, err := lookup(name)
	local := err == nil
	if !local {
		u = ask.user(name)
	}
	if u == nil && numeric {
		return &syscall.Credential{Uid: id, Gid: id}, nil, nil
	} else if u == nil {
		return nil, nil, unknown{"user", name, "passwd"}
	}
	cred := &syscall.Credential{}
	cred.Uid, _ = parseID(u.Uid)
	cred.Gid, _ = parseID(u.Gid)
	groups, _ := u.GroupIds()
	if !local || groupsBeyondFiles() {
		if answer, ok := ask("id", "-G", "--", u.Username); ok {
			groups = strings.Fields(answer)
		}
	}
	for _, g := range groups {
		if id, ok := parseID(g); ok {
			cred.Groups = append(cred.Groups, id)
		}
	}
	return cred, []string{"HOME=" + u.HomeDir, "USER=" + u.Username, "LOGNAME=" + u.Username}, nil
}

func (ask Asker) user(name string) *user.User {
	fields := ask.entry("passwd", name, 7)
	if fields == nil {
		return nil
	}
	if _, ok := parseID(fields[3]); !ok {
		return nil
	}
	return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[len(fields)-2]}
}

// entry returns at least so many fields of an entry of NSS, with a valid ID as the third, or else nil.
func (ask Asker) entry(database, name string, least int) []string {
	answer, ok := ask("getent", database, "--", name)
	line, _, _ := strings.Cut(answer, "\n")
	fields := strings.Split(line, ":")
	if !ok || len(fields) < least {
		return nil
	}
	if _, ok := parseID(fields[2]); !ok {
		return nil
	}
	return fields
}

// groupsBeyondFiles reports whether NSS may give a local user groups that /etc/group does not.
func groupsBeyondFiles() bool {
	text, _ := textfile.Read("/etc/nsswitch.conf", maxAnswer)
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		database, sources, _ := strings.Cut(strings.TrimSpace(line), ":")
		if (database == "group" || database == "initgroups") && !slices.Equal(strings.Fields(sources), []string{"files"}) {
			return true
		}
	}
	return false
}

func (ask Asker) groupID(name string) (uint32, error) {
	text := name
	if _, numeric := parseID(name); !numeric {
		if g, err := user.LookupGroup(name); err == nil {
			text = g.Gid
		} else if fields := ask.entry("group", name, 3); fields != nil {
			text = fields[2]
		}
	}
	if id, ok := parseID(text); ok {
		return id, nil
	}
	return 0, unknown{"group", name, "group"}
}

// unknown is the error for a user or a group that this node does not have.
type unknown struct{ kind, name, database string }

func (u unknown) Error() string {
	return fmt.Sprintf("cannot find the %s %q; 'getent %s %s' does not know it", u.kind, u.name, u.database, u.name)
}

func (unknown) Unwrap() error { return os.ErrNotExist }

func parseID(s string) (uint32, bool) {
	id, err := strconv.ParseUint(s, 10, 32)
	return uint32(id), err == nil
}
