//go:build chaos

package demo

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/testenv"
	"smd/test/rig"
)

var update = flag.Bool("update", false, "write the real output into the session in README.md")

// shownDir stands in the README for the directory of `smd dev`, which has a new name each time.
const shownDir = "/tmp/smd-dev-123456789"

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n.*?^```$")
	// typedCommand matches a line with a prompt, and its output up to the next prompt or the end of the block.
	typedCommand = regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`\n].*\n|\n)*)")
	devSocket    = regexp.MustCompile(`export SMD_SOCKET=((\S+)/nodes/\S+)\n`)
	duration     = regexp.MustCompile(`\b([0-9.]+(ms|s|m))+\b`)
)

// The commands in the README's console blocks are typed, in order, beside `smd dev`.
func TestTheReadmeShowsARealSession(t *testing.T) {
	file := rig.RepoFile(t, "README.md")
	readme := rig.ReadFile(t, file)
	s := startSession(newLaptop(t))
	commands := 0
	replayed := consoleBlock.ReplaceAllStringFunc(readme, func(block string) string {
		return typedCommand.ReplaceAllStringFunc(block, func(shown string) string {
			commands++
			parts := typedCommand.FindStringSubmatch(shown)
			command, shownOutput := parts[1], parts[2]
			output := shortenLike(shownOutput, s.typeCommand(command))
			if slices.Equal(steadyWords(output), steadyWords(shownOutput)) {
				return shown
			}
			return "$ " + command + "\n" + output
		})
	})
	if commands == 0 {
		t.Fatal("the README shows no session")
	}
	testenv.Golden(t, file, replayed, *update)
	s.dev.Signal(syscall.SIGINT)
	s.dev.MustSucceed()
}

// steadyWords leaves out what differs from run to run: durations, the spacing
// that their widths cause, and which node Raft has elected.
func steadyWords(output string) []string {
	output = duration.ReplaceAllString(output, "DURATION")
	output = strings.ReplaceAll(output, "online, leader", "online")
	return strings.Fields(output)
}

// shortenLike cuts the output after as many paragraphs as the README shows, if the README ends it with "...".
func shortenLike(shown, output string) string {
	const rest = "\n...\n"
	if !strings.HasSuffix(shown, rest) {
		return output
	}
	paragraphs := strings.Split(output, "\n\n")
	kept := strings.Count(shown, "\n\n") + 1
	if kept >= len(paragraphs) {
		return output
	}
	return strings.Join(paragraphs[:kept], "\n\n") + rest
}

// A session is a user's second terminal, while `smd dev` runs in the first.
type session struct {
	laptop
	dev    *rig.Process
	dir    string
	daemon *api.Client
}

func startSession(l laptop) session {
	bin := filepath.Join(l.tmp, "bin")
	if err := errors.Join(os.Mkdir(bin, 0o755), os.Symlink(rig.Binary(l.t), filepath.Join(bin, "smd"))); err != nil {
		l.t.Fatal(err)
	}
	dev := l.run(nil, rig.Binary(l.t), "dev")
	l.Eventually("smd dev names its socket", func() bool { return devSocket.MatchString(dev.Output()) })
	found := devSocket.FindStringSubmatch(dev.Output())
	socket, dir := found[1], found[2]
	l.Client.Env = append(l.Client.Env, "SMD_SOCKET="+socket, "NO_COLOR=1")
	s := session{laptop: l, dev: dev, dir: dir, daemon: api.NewClient(socket)}
	l.t.Cleanup(s.daemon.Close)
	s.await("the cluster is at rest", atRest)
	return s
}

// typeCommand returns what a command prints. Like a person, it lets the cluster react before the next one.
func (s session) typeCommand(command string) string {
	output := s.runOnTerminal(strings.ReplaceAll(command, shownDir, s.dir))
	switch {
	case strings.HasPrefix(command, "touch "):
		s.await("the crash loop has its alarm", inCrashLoop)
	case strings.Contains(command, "smd swact"), strings.Contains(command, "smd service reset"):
		s.await("the cluster is at rest", atRest)
	}
	return strings.ReplaceAll(output, s.dir, shownDir)
}

func (s session) await(what string, condition func(api.Status) bool) {
	ctx, cancel := context.WithTimeout(s.t.Context(), rig.Patience)
	defer cancel()
	for now, err := range s.daemon.WatchStatus(ctx, api.StatusQuery{}) {
		if err == nil && condition(now) {
			return
		}
	}
	s.t.Fatalf("waited in vain until %s:\n%s", what, s.dev.Output())
}

func atRest(s api.Status) bool {
	offline := slices.ContainsFunc(s.Nodes, func(n api.Node) bool { return !n.Online })
	changing := slices.ContainsFunc(s.Services, func(service api.Service) bool { return !status.AsWanted(service) })
	return s.Healthy && !offline && !changing && len(s.Domains[0].Standbys) > 0
}

// inCrashLoop waits for the alarm's age too, which it has only once it is in the history.
func inCrashLoop(s api.Status) bool {
	return s.Domains[0].Swact.Ended() && slices.ContainsFunc(s.Alarms, func(a api.Alarm) bool {
		return a.Kind == state.AlarmCrashLoop.String() && !a.Since.IsZero()
	})
}

// runOnTerminal runs a shell command that must succeed. smd wraps its lines only on a terminal.
func (s session) runOnTerminal(command string) string {
	screen, terminal := openTerminal(s.t)
	defer screen.Close()
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = s.tmp
	cmd.Stdout = terminal
	cmd.Stderr = terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	process := s.Client.Launch(cmd)
	terminal.Close()
	printed := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(screen) // a terminal ends with EIO
		printed <- strings.ReplaceAll(string(text), "\r\n", "\n")
	}()
	code := process.Wait().Code
	output := <-printed
	if code != 0 {
		s.t.Fatalf("%s exited with status %d:\n%s", command, code, output)
	}
	return output
}

// openTerminal makes a pseudo-terminal. What a program writes to terminal can be read from screen.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal("cannot make a terminal: ", err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	fd := int(screen.Fd())
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 60, Col: 110}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	return screen, terminal
}
