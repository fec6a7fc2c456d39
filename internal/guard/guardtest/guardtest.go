// Package guardtest plays the daemon to a real guard process, in tests.
package guardtest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/agent/toolenv"
	"smd/internal/driver/systemd"
	"smd/internal/guard"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

// PatienceVar sets how long a test's guard lives without a daemon.
const PatienceVar = "SMD_TEST_PATIENCE"

// Domain is the domain that Arm opens.
const Domain = "controller"

// wait bounds everything that should happen.
const wait = 60 * time.Second

// MainIfGuard lets a test binary be the guard that Connect starts. Call it first in TestMain.
func MainIfGuard() {
	// The tools of agents are links to the guard's program, and there is no daemon for them to ask.
	if slices.Contains(toolenv.Names, filepath.Base(os.Args[0])) {
		syscall.Exit(1)
	}
	if os.Args[0] == systemd.ReceiptProgram {
		syscall.Exit(systemd.ReceiptMain(os.Args[1:]))
	}
	if len(os.Args) < 2 || os.Args[1] != "guard" {
		return
	}
	holdQuery()
	o := guard.Options{Watchdog: fileWatchdog{}}
	flags := flag.NewFlagSet("guard", flag.ExitOnError)
	flags.StringVar(&o.Node, "node", "", "")
	flags.StringVar(&o.DataDir, "data-dir", "", "")
	flags.StringVar(&o.Socket, "socket", "", "")
	_ = flags.Parse(os.Args[2:])
	o.Patience, _ = time.ParseDuration(os.Getenv(PatienceVar))
	harass(&o)
	if err := guard.Main(o); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// Daemon is a test's end of the connection.
type Daemon struct {
	*guard.Client
	Options guard.Options
	Hello   wire.Hello
	// Dir is for the test's files.
	Dir string
	// Epoch is the last one armed, and also its session.
	Epoch uint64

	t      testing.TB
	lastID uint64
	unread []wire.Event
}

// New returns a daemon that has not connected. Its guard ends with the test.
func New(t testing.TB) *Daemon {
	dir := t.TempDir()
	socket := filepath.Join(dir, strings.Repeat("long", 30), "smd.sock")
	d := &Daemon{t: t, Dir: dir, Options: guard.Options{Node: "one", DataDir: dir, Socket: socket}}
	t.Cleanup(func() {
		if d.Client == nil {
			return
		}
		if err := d.KillGuard(context.Background()); err != nil {
			t.Error(err)
		}
		if log, _ := os.ReadFile(d.Options.Socket + ".guard/log"); t.Failed() || strings.Contains(string(log), "DATA RACE") {
			t.Errorf("the guard's log:\n%s", log)
		}
	})
	return d
}

// Start returns a daemon that is connected to a new guard.
func Start(t testing.TB) *Daemon {
	t.Helper()
	d := New(t)
	d.Connect()
	return d
}

// Connect connects as a daemon does that has just started.
func (d *Daemon) Connect() {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	client, hello, err := guard.Connect(ctx, d.Options)
	if err != nil {
		d.t.Fatal(err)
	}
	d.Client = client
	d.Hello = hello
	d.unread = nil
}

// Ask sends a request and returns its ID.
func (d *Daemon) Ask(r wire.Request) uint64 {
	d.lastID++
	r.ID = d.lastID
	d.Send(r)
	return r.ID
}

// Reply waits for the reply to a request.
func (d *Daemon) Reply(id uint64) wire.Event {
	d.t.Helper()
	return d.next(fmt.Sprint("reply ", id), func(e wire.Event) bool { return e.Kind == wire.Reply && e.ID == id })
}

// Event waits for an event of a kind.
func (d *Daemon) Event(kind wire.Kind) wire.Event {
	d.t.Helper()
	return d.next(string(kind), func(e wire.Event) bool { return e.Kind == kind })
}

// Got reports whether an event of a kind has come that nobody waited for.
func (d *Daemon) Got(kind wire.Kind) bool {
	return slices.ContainsFunc(d.unread, func(e wire.Event) bool { return e.Kind == kind })
}

func (d *Daemon) next(what string, match func(wire.Event) bool) wire.Event {
	d.t.Helper()
	for late := time.After(wait); ; {
		if i := slices.IndexFunc(d.unread, match); i >= 0 {
			e := d.unread[i]
			d.unread = slices.Delete(d.unread, i, i+1)
			return e
		}
		select {
		case e, open := <-d.Events():
			if !open {
				d.t.Fatalf("the guard has gone before %s", what)
			}
			d.unread = append(d.unread, e)
		case <-late:
			d.t.Fatalf("no %s came", what)
		}
	}
}

// Call sends a request and waits for its reply.
func (d *Daemon) Call(r wire.Request) wire.Event {
	d.t.Helper()
	return d.Reply(d.Ask(r))
}

func (d *Daemon) accepted(r wire.Request) wire.Event {
	d.t.Helper()
	e := d.Call(r)
	if e.Refused != "" {
		d.t.Fatalf("%s %s was refused: %s", r.Op, r.Action, e.Refused)
	}
	return e
}

// Arm opens the next epoch under a new session with a long lease.
func (d *Daemon) Arm() {
	d.t.Helper()
	d.Epoch++
	d.Extend(time.Hour)
	d.accepted(wire.Request{Op: wire.Arm, Session: d.Session(), Domain: Domain, Epoch: d.Epoch})
}

// Session is the session of the last Arm.
func (d *Daemon) Session() ha.SessionID { return ha.SessionID(d.Epoch) }

// Extend moves the deadline, and returns it.
func (d *Daemon) Extend(left time.Duration) clock.Instant {
	d.t.Helper()
	deadline := clock.Now().Add(left)
	d.accepted(wire.Request{Op: wire.Extend, Grant: ha.Grant{Session: d.Session(), Deadline: deadline}})
	return deadline
}

// Request is the request for an action, under the epoch if it needs one.
func (d *Daemon) Request(action driver.Action, s config.Service) wire.Request {
	u := driver.Unit{Service: s}
	if s.Domain != "" && (action != driver.Start || !s.Promotable()) {
		u.Epoch = d.Epoch
	}
	return wire.Request{Op: wire.Act, Action: action, Unit: &u}
}

// Try does an action that must not be refused, but may fail.
func (d *Daemon) Try(action driver.Action, s config.Service) driver.Result {
	d.t.Helper()
	return d.accepted(d.Request(action, s)).Result
}

// Do does an action that must succeed and leave the given presence.
func (d *Daemon) Do(action driver.Action, s config.Service, want driver.Presence) driver.Result {
	d.t.Helper()
	r := d.Try(action, s)
	if r.Health != driver.Healthy || r.Presence != want {
		d.t.Fatalf("%s of %s: got %+v, want it healthy and %s", action, s.Name, r, want)
	}
	return r
}

// Shell is an active-standby service that runs a script in Dir.
func (d *Daemon) Shell(name, script string) config.Service {
	return config.Service{Name: name, Domain: Domain, Exec: &config.Exec{Command: []string{"sh", "-c", script}, Dir: d.Dir}}
}

// File waits for a file in Dir to end in a newline, and returns it without.
func (d *Daemon) File(name string) string {
	d.t.Helper()
	var text string
	Eventually(d.t, name+" is written", func() (whole bool) {
		data, _ := os.ReadFile(filepath.Join(d.Dir, name))
		text, whole = strings.CutSuffix(string(data), "\n")
		return whole
	})
	return text
}

// PID waits for a file in Dir that holds a PID.
func (d *Daemon) PID(name string) int {
	d.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(d.File(name)))
	if err != nil {
		d.t.Fatal(err)
	}
	return pid
}

// Output returns what a service has printed so far.
func (d *Daemon) Output(service string) string {
	d.t.Helper()
	page, err := d.Logs(context.Background(), service, 0, 0, false)
	if err != nil {
		d.t.Fatal(err)
	}
	var b strings.Builder
	for _, line := range page.Lines {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}

// Alive reports whether a process exists and has not exited.
func Alive(pid int) bool { return !proc.Ended(pid) }

// Eventually waits for something to become true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(wait); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
