package proc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"smd/internal/sys/priority"
)

// Command is a program to start as the leader of a new tree.
type Command struct {
	// Name shows in the name of the tree's cgroup.
	Name string
	Args []string
	// Env is the whole environment. Of two values for a name, the later counts.
	Env            []string
	Dir            string
	User           *syscall.Credential
	Stdout, Stderr *os.File
	// Prelude, if set, is run by /bin/sh in the same process before the program. Go can run
	// nothing between fork and exec, and the umask and the limits of the guard must not change.
	Prelude string
	// Input is its standard input.
	Input string
	// SparesLogins leaves alone all sessions but those of su and its like. It is for a service that may run
	// beside itself: an sshd's sessions are its users', and must outlast its restart.
	SparesLogins bool
	// OOMScore is what the kernel adds to its badness when memory runs out.
	OOMScore int
	// Allowed, if set, is called just before the fork. An error from it prevents the start.
	Allowed func() error
}

// Start starts a tree. If ctx ends meanwhile, the caller must kill what it gets.
func (s *Supervisor) Start(ctx context.Context, c Command) (*Tree, error) {
	c.Env = lastValues(c.Env)
	path, err := locate(ctx, c)
	if err != nil {
		return nil, err
	}
	if c.Prelude != "" {
		c.Args = append([]string{"sh", "-c", c.Prelude + "\nexec \"$@\"", "sh", path}, c.Args[1:]...)
		path = "/bin/sh"
	}
	stdin, err := openInput(c.Input)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	attr := &syscall.ProcAttr{
		Dir: c.Dir, Env: c.Env, Files: []uintptr{stdin.Fd(), c.Stdout.Fd(), c.Stderr.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Credential: c.User},
	}
	t := s.newTree(c.Name)
	if t.id.Cgroup != "" {
		fd, err := makeCgroup(t.id.Cgroup)
		if err != nil {
			return nil, err
		}
		defer unix.Close(fd)
		attr.Sys.UseCgroupFD = true
		attr.Sys.CgroupFD = fd
		t.id.Mark = takeMark(t.id.Cgroup)
	}
	if err := s.onThread(ctx, func() error { return s.fork(t, path, c, attr) }); err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

func (s *Supervisor) newTree(name string) *Tree {
	s.mu.Lock()
	s.serial++
	serial := s.serial & serialMask
	s.mu.Unlock()
	t := &Tree{sup: s, exited: make(chan struct{})}
	if s.scope.Cgroup == "" {
		t.id.Tag = s.scope.Tag | serial
	} else {
		t.id.Cgroup = filepath.Join(s.scope.Cgroup, fmt.Sprintf("%s.%x", fileName(name), serial))
	}
	return t
}

func (s *Supervisor) fork(t *Tree, path string, c Command, attr *syscall.ProcAttr) error {
	if c.Allowed != nil {
		if err := c.Allowed(); err != nil {
			return err
		}
	}
	if t.id.Tag != 0 {
		defer borrowTag(t.id.Tag)()
	}
	if t.id.Mark != 0 {
		defer borrowSlack(t.id.Mark.Slack(c.SparesLogins))()
	}
	s.mu.Lock()
	s.forking = true
	s.mu.Unlock()

	pid, err := syscall.ForkExec(path, c.Args, attr)
	if err == nil {
		priority.Lower(pid, c.OOMScore)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	status, over := s.early[pid]
	s.forking = false
	clear(s.early)
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", path, err)
	}
	t.id.PID = pid
	s.leaders[pid] = t
	s.noteMarked(t)
	if over {
		s.exited(t, status)
	}
	return nil
}

// locate finds the program and reads its first page. A hung file system is
// met here, where it can be abandoned, and not inside the fork, which holds up
// the Go runtime.
func locate(ctx context.Context, c Command) (string, error) {
	return Abandonable(ctx, func() (string, error) {
		path, err := LookPath(c.Args, c.Env, c.Dir)
		if err != nil {
			return "", err
		}
		if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Read(fd, make([]byte, 1))
			_ = unix.Close(fd)
		}
		return path, nil
	})
}

// Abandonable calls f, which may hang on a disk, and leaves it behind when ctx ends.
func Abandonable[T any](ctx context.Context, f func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := f()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

func lastValues(env []string) []string {
	at := make(map[string]int, len(env))
	out := make([]string, 0, len(env))
	for _, v := range env {
		name, _, _ := strings.Cut(v, "=")
		if i, seen := at[name]; seen {
			out[i] = v
			continue
		}
		at[name] = len(out)
		out = append(out, v)
	}
	return out
}

// fileName makes any name fit for a directory.
func fileName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '/' || r <= ' ' || r > '~' {
			return '_'
		}
		return r
	}, name[:min(len(name), 64)])
}

// openInput uses a file in memory, so that nothing has to wait for the command to read.
func openInput(input string) (*os.File, error) {
	if input == "" {
		return os.Open(os.DevNull)
	}
	fd, err := unix.MemfdCreate("input", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "input")
	if _, err := file.WriteAt([]byte(input), 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
