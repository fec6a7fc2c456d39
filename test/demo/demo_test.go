//go:build chaos

// Package demo runs a newcomer's commands as a user without root.
package demo

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

const nobody = 65534

// A laptop is a host with a loopback of its own, and a user whose temporary directory starts empty.
type laptop struct {
	*rig.Cluster
	t   *testing.T
	tmp string
}

func newLaptop(t *testing.T) laptop {
	t.Parallel()
	l := laptop{Cluster: rig.New(t, rig.Options{Config: rig.WebConfig}), t: t}
	l.tmp = l.Path("tmp")
	if err := os.Mkdir(l.tmp, 0o700); err != nil || os.Chown(l.tmp, nobody, nobody) != nil {
		t.Fatal("cannot make the user's directory: ", err)
	}
	l.Client.Env = append(l.Client.Env, "TMPDIR="+l.tmp, "HOME="+l.tmp)
	return l
}

func (l laptop) run(stdin io.Reader, program string, args ...string) *rig.Process {
	cmd := exec.Command(program, args...)
	cmd.Dir = l.tmp
	cmd.Stdin = stdin
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return l.Client.Launch(cmd)
}

func (l laptop) checkClean() {
	if files, _ := os.ReadDir(l.tmp); len(files) > 0 || len(l.Client.PIDs()) > 0 {
		l.t.Errorf("left behind: files %v, processes %v", files, l.Client.PIDs())
	}
}

func TestTheDemoTellsItsWholeStoryAndCleansUp(t *testing.T) {
	l := newLaptop(t)
	config := rig.RepoText(t, "configs/starlingx.yaml")
	out := l.run(nil, rig.Build(t, "./demo"), "-pause", "0", "-smd", rig.Binary(t), "-config", l.WriteFile("starlingx.yaml", config)).MustSucceed()
	rest := out
	for _, want := range []string{
		"http://127.0.0.1:", "-Services-", "controller-1 is active; the swact took", "after a failover",
		"Swacts that this cost: 1.", "crash-loop vim", "Root cause: vim", "AttributeError", "all is well",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		if !found {
			t.Fatalf("the story lacks %q in its place:\n%s", want, out)
		}
	}
	l.checkClean()
}

func TestDevLetsAPersonKillANodeAndCleansUp(t *testing.T) {
	l := newLaptop(t)
	stdin, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	defer keyboard.Close()
	dev := l.run(stdin, rig.Binary(t), "dev")
	typeUntil := func(line, want string) {
		t.Helper()
		_, _ = io.WriteString(keyboard, line+"\n")
		if !rig.Poll(rig.Patience, func() bool { return regexp.MustCompile(want).MatchString(dev.Output()) }) {
			t.Fatalf("after %q there is no %q:\n%s", line, want, dev.Output())
		}
	}
	typeUntil("", "controller-0 is active after")
	socket := regexp.MustCompile(`SMD_SOCKET=(\S+)`).FindStringSubmatch(dev.Output())[1]
	follower := l.run(nil, rig.Binary(t), "logs", "database", "--follow", "--socket", socket)
	follower.AwaitOutput("open on controller-0")
	typeUntil("kill controller-0", "controller-1 is active after")
	follower.AwaitOutput("open on controller-1")
	follower.Signal(syscall.SIGINT)
	follower.MustSucceed()
	typeUntil("smd status", "controller-0 +unavailable +offline")
	typeUntil("start controller-0", "(?s)is down.*controller-0 has joined")
	dev.Signal(syscall.SIGINT)
	dev.MustSucceed()
	l.checkClean()
}
