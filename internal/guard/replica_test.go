package guard_test

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
)

// hang notes its process ID in a file, and does not end by itself.
func hang(file string) string { return "trap '' TERM; echo $$ >" + file + "; exec sleep 120" }

// replicaOf is an idle service with replica commands. An empty script leaves that command out.
func replicaOf(d *Daemon, promote, follow, position string) config.Service {
	shell := func(script string) []string {
		if script == "" {
			return nil
		}
		return []string{"sh", "-c", script}
	}
	s := d.Shell("db", "exec sleep 120")
	s.StartTimeout = time.Hour
	s.Replica = &config.Replica{Promote: shell(promote), Follow: shell(follow), Position: shell(position)}
	return s
}

// promotedOn describes three copies, of which the last is stale. The guard's own node is "one".
func promotedOn(node string, promotion uint64) driver.Copies {
	return driver.Copies{
		Nodes: []string{"one", "two", "three"}, Current: []string{"one", "two"},
		Primary: node, PrimaryHost: node + ".example", Promotion: promotion, Promoted: true,
	}
}

// standbyRequest is for an action on a copy that holds no epoch.
func standbyRequest(action driver.Action, s config.Service, copies driver.Copies) wire.Request {
	return wire.Request{Op: wire.Act, Action: action, Unit: &driver.Unit{Service: s, Copies: copies}}
}

func TestReplicaCommandsGetTheServicesEnvironmentAndTheCopies(t *testing.T) {
	d := armed(t)
	note := func(file string) string {
		return `echo "$OWN $FILED $SMD_NODE $SMD_SERVICE $SMD_EPOCH [$SMD_NODES] [$SMD_CURRENT] $SMD_PRIMARY $SMD_PRIMARY_HOST" >` + file
	}
	s := replicaOf(d, note("promote"), note("follow"), note("position")+"; echo 1")
	s.Exec.Command[2] = note("main") + "; exec sleep 120"
	s.Exec.Env = map[string]string{"OWN": "own"}
	s.Exec.EnvFile = filepath.Join(d.Dir, "env")
	if err := os.WriteFile(s.Exec.EnvFile, []byte("FILED=filed\nSMD_EPOCH=7\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, action := range []driver.Action{driver.Start, driver.Follow, driver.Probe} {
		d.Call(standbyRequest(action, s, promotedOn("two", 1)))
	}
	promote := d.Request(driver.Promote, s)
	promote.Unit.Copies = promotedOn("one", 2)
	d.Call(promote)
	const standby = "own filed one db 0 [one two three] [one two] two two.example"
	for file, want := range map[string]string{
		"main": standby, "follow": standby, "position": standby,
		"promote": "own filed one db 1 [one two three] [one two] one one.example",
	} {
		if got := d.File(file); got != want {
			t.Errorf("%s got %q, want %q", file, got, want)
		}
	}
}

func TestReplicaCommandsRunAsTheServicesUser(t *testing.T) {
	d := armed(t)
	// Only root can become another user.
	account, err := user.Current()
	if os.Geteuid() == 0 {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		t.Fatal(err)
	}
	s := replicaOf(d, "echo $USER >/dev/stderr", "", "id -u >/dev/stdout")
	s.Exec.User = account.Username
	s.Exec.Dir = "/"
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Promote, s, driver.Promoted)
	Eventually(t, "promote has printed its user", func() bool { return d.Output("db") == account.Username+"\n" })
	if p := d.Do(driver.Probe, s, driver.Promoted).Position; !p.Known || int(p.Value) != atoi(t, account.Uid) {
		t.Errorf("got %+v, want the position %s", p, account.Uid)
	}
}

func atoi(t *testing.T, text string) int {
	t.Helper()
	number, err := strconv.Atoi(text)
	if err != nil {
		t.Fatal(err)
	}
	return number
}

func TestReplicaCommandLeavesNothingAndSparesTheService(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		const leave = "rm -f orphan; " + escape + "until [ -s orphan ]; do sleep 0.01; done; echo 1"
		s := replicaOf(d, leave, leave, leave)
		s.Exec.Command[2] = strings.Replace(escape, "orphan", "own", 1) + "exec sleep 120"
		server := d.Do(driver.Start, s, driver.Running).PID
		own := d.PID("own")
		for _, r := range []wire.Request{
			standbyRequest(driver.Follow, s, promotedOn("two", 1)), d.Request(driver.Probe, s), d.Request(driver.Promote, s),
		} {
			if result := d.Call(r).Result; !result.OK() {
				t.Fatalf("%s: got %+v", r.Action, result)
			}
			wantDead(t, d.PID("orphan"))
		}
		if !Alive(server) || !Alive(own) {
			t.Error("a process of the service was taken for a command's")
		}
	})
}

func TestFollowThatHangsIsCutByANewerPrimaryAndByAStop(t *testing.T) {
	d := armed(t)
	s := replicaOf(d, "true", "[ $SMD_PRIMARY != three ] || { echo >>followed; exit; }; "+hang("follow-$SMD_PROMOTION"), "")
	server := d.Do(driver.Start, s, driver.Running).PID
	first := d.Ask(standbyRequest(driver.Follow, s, promotedOn("two", 1)))
	hung := d.PID("follow-1")
	for range 2 {
		if r := d.Call(standbyRequest(driver.Follow, s, promotedOn("three", 2))).Result; !r.OK() {
			t.Fatalf("got %+v", r)
		}
	}
	wantDead(t, hung)
	if d.Reply(first).Refused == "" || d.File("followed") != "" || !Alive(server) {
		t.Error("the cut counted as a result, a follow ran twice, or the service ended")
	}

	d.Ask(standbyRequest(driver.Follow, s, promotedOn("two", 3)))
	hung = d.PID("follow-3")
	d.Do(driver.Stop, s, driver.Absent)
	wantDead(t, hung, server)
}

func TestPromoteThatHangsIsCut(t *testing.T) {
	for name, cut := range map[string]func(d *Daemon, s config.Service, server int){
		"at the deadline":     func(d *Daemon, _ config.Service, _ int) { d.Extend(0) },
		"by a stop":           func(d *Daemon, s config.Service, _ int) { d.Do(driver.Stop, s, driver.Absent) },
		"by a demotion":       func(d *Daemon, s config.Service, _ int) { d.Do(driver.Demote, s, driver.Absent) },
		"by the server's end": func(_ *Daemon, _ config.Service, server int) { _ = syscall.Kill(server, syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			d := armed(t)
			s := replicaOf(d, hang("promote"), "", "")
			server := d.Do(driver.Start, s, driver.Running).PID
			promote := d.Ask(d.Request(driver.Promote, s))
			hung := d.PID("promote")
			cut(d, s, server)
			if e := d.Reply(promote); e.Result.OK() {
				t.Errorf("got %+v", e)
			}
			wantDead(t, hung)
			Eventually(t, "the server has ended", func() bool { return !Alive(server) })
		})
	}
}

// A new daemon asks again for an action that it finds under way, which may have failed by then.
func TestPromoteRunsOnceAndARepeatHasItsOutcome(t *testing.T) {
	for _, status := range []string{"0", "3"} {
		t.Run(status, func(t *testing.T) {
			d, upgrade := armedOld(t)
			s := replicaOf(d, "echo ran >>promote; exit "+status, "", "")
			server := d.Do(driver.Start, s, driver.Running).PID
			for _, before := range []func(){func() {}, func() {}, upgrade} {
				before()
				if r := d.Try(driver.Promote, s); r.OK() != (status == "0") {
					t.Errorf("a promote that exits with %s gave %+v", status, r)
				}
			}
			if d.File("promote") != "ran" {
				t.Error("the command ran again")
			}
			// Even one that has failed may have taken effect.
			d.Do(driver.Probe, s, driver.Promoted)
			d.Extend(0)
			Eventually(t, "the deadline kills the server", func() bool { return !Alive(server) })
		})
	}
}

func TestDeadlineSparesAStandby(t *testing.T) {
	d := armed(t)
	s := replicaOf(d, "true", "", "")
	standby := d.Do(driver.Start, s, driver.Running).PID
	active := d.Do(driver.Start, d.Shell("web", "exec sleep 120"), driver.Running).PID
	d.Extend(0)
	Eventually(t, "the deadline kills", func() bool { return !Alive(active) })
	if d.Call(d.Request(driver.Promote, s)).Refused == "" || d.Do(driver.Probe, s, driver.Running).PID != standby {
		t.Error("it was promoted after the deadline, or restarted")
	}
}

func TestPositionMustBeOneWholeNumber(t *testing.T) {
	d := armed(t)
	s := replicaOf(d, "true", "", "true")
	d.Do(driver.Start, s, driver.Running)
	measure := func(script string) driver.Position {
		s.Replica = &config.Replica{Promote: s.Replica.Promote, Position: []string{"sh", "-c", script}}
		return d.Do(driver.Probe, s, driver.Running).Position
	}
	for script, want := range map[string]uint64{
		"echo 0": 0, `printf ' 42\r\n\n'`: 42, "echo warning >&2; printf 7": 7, "echo 18446744073709551615": 1<<64 - 1,
	} {
		if p := measure(script); !p.Known || p.Value != want {
			t.Errorf("%s: got %+v", script, p)
		}
	}
	for _, script := range []string{
		"true", "echo -1", "echo 1.5", "echo 0/1A", "echo 1; echo 2", "echo 18446744073709551616", "echo private",
		"echo 5; exit 1", "echo 5; kill -KILL $$", `printf '1\3772'`, "printf 'private%2000d' 5", "echo 5; " + hang("position"),
	} {
		if p := measure(script); p.Known || p.Trouble == "" || strings.Contains(p.Trouble, "private") {
			t.Errorf("%s: got %+v", script, p)
		}
	}
	wantDead(t, d.PID("position"))
	if d.Output("db") != "" {
		t.Error("the positions fill the service's log")
	}
}
