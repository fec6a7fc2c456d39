//go:build chaos

package drivers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/testenv"
	"smd/test/systemdbox"
)

// slowUnit takes its time to start and to stop, and fails to start or reload while /run/bad exists.
const slowUnit = `[Service]
Type=notify
NotifyAccess=all
ExecStart=/bin/sh -c 'trap "rm /run/serving; sleep 0.5; exit" TERM; sleep 0.5; test ! -e /run/bad || exit 3; touch /run/serving; systemd-notify --ready; sleep 600 & wait'
ExecReload=/bin/sh -c 'sleep 0.2; echo %N >>/run/reloads; test ! -e /run/bad'
`

var programUnits = map[string]string{
	"slow.service":   slowUnit,
	"plain.service":  "[Service]\nExecStart=/bin/sleep 600\n",
	"app.target":     "[Unit]\nWants=part.service\n",
	"part.service":   "[Unit]\nPartOf=app.target\n" + slowUnit,
	"worker.service": "[Service]\nExecStart=/bin/sh -c 'until rm /run/done 2>/dev/null; do sleep 0.05; done'\nExecStopPost=/bin/sleep 0.1\n",
}

func boxedWithPrograms(t *testing.T) bool {
	t.Helper()
	return rerun(t, inBox(t, systemdbox.Options{Units: programUnits}))
}

func appTarget() config.Service {
	return config.Service{Name: "app", Domain: Domain, Systemd: &config.Systemd{Unit: "app.target"}}
}

func TestARestartBySystemctlIsNoFailure(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	d := armed(t)
	for _, s := range []config.Service{unit("plain"), appTarget(), unit("slow")} {
		d.Do(driver.Start, s, driver.Running)
		for range 3 {
			sh(t, "systemctl restart "+s.Systemd.Unit)
			began, ended := d.Event(wire.Told).Result, d.Event(wire.Told).Result
			if pid := d.Do(driver.Probe, s, driver.Running).PID; !began.Restarting || ended.Restarting || ended.PID != pid || d.Got(wire.Ended) {
				t.Fatalf("%s is process %d: got %+v, then %+v", s.Name, pid, began, ended)
			}
		}
		d.Do(driver.Stop, s, driver.Absent)
	}
	s := unit("slow")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "touch /run/bad; systemctl restart slow || rm /run/bad")
	if r := d.Event(wire.Ended).Result; r.Reason != "exited with status 3" {
		t.Errorf("a restart that fails: got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
	d.Do(driver.Start, s, driver.Running)
	sh(t, "systemctl stop slow")
	if r := d.Event(wire.Ended).Result; !strings.Contains(r.Reason, "stopped behind smd's back") {
		t.Errorf("a stop: got %+v", r)
	}
}

func TestARestartBySystemctlEndsAtTheDeadline(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	d, s := armed(t), unit("slow")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "systemctl restart --no-block slow")
	d.Event(wire.Told)
	d.Extend(0)
	d.Do(driver.Stop, s, driver.Absent)
	if job := show(t, s, "Job"); !down(t, s) || job != "" {
		t.Errorf("it is %s, with the job %q", show(t, s, "ActiveState"), job)
	}
}

func TestARestartBySystemctlEndsAReplica(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	d, s := armed(t), unit("plain")
	s.Replica = &config.Replica{Promote: []string{"true"}}
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Promote, s, driver.Promoted)
	sh(t, "systemctl restart plain || true")
	d.Event(wire.Ended)
}

func TestUnitsAreReloadedThroughSystemd(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	d := armed(t)
	for _, s := range []config.Service{unit("slow"), appTarget()} {
		pid := d.Do(driver.Start, s, driver.Running).PID
		sh(t, "touch /run/bad")
		if r := d.Try(driver.Reload, s); r.OK() || !strings.Contains(r.Reason, "could not reload") {
			t.Errorf("got %+v", r)
		}
		sh(t, "rm /run/bad")
		d.Do(driver.Reload, s, driver.Running)
		if d.Do(driver.Probe, s, driver.Running).PID != pid || d.Got(wire.Ended) || d.Got(wire.Told) {
			t.Errorf("a reload disturbed %s", s.Name)
		}
	}
	if got := sh(t, "xargs </run/reloads"); got != "slow slow part part" {
		t.Errorf("reloaded: %s", got)
	}
	d.Do(driver.Start, unit("plain"), driver.Running)
	if r := d.Try(driver.Reload, unit("plain")); r.OK() || !strings.Contains(r.Reason, "has no ExecReload=") {
		t.Errorf("got %+v", r)
	}
}

func TestTheCleanExitOfAUnitIsToldAsSuch(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	d, s := armed(t), unit("worker")
	s.Restart.CleanExitOK = true
	d.Do(driver.Start, s, driver.Running)
	sh(t, "touch /run/done")
	if r := d.Event(wire.Ended).Result; !r.CleanExit {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
	_ = syscall.Kill(d.Do(driver.Start, s, driver.Running).PID, syscall.SIGKILL)
	if r := d.Event(wire.Ended).Result; r.CleanExit {
		t.Errorf("after a signal: got %+v", r)
	}
}

// The guard is never asked here, so only a signal of systemd can tell it of the death.
func TestTheDeathOfAUnitUnderAnAliasIsReportedUnasked(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	sh(t, "cp $(systemctl show --value -p FragmentPath plain) /etc/systemd/system/mariadb.service; ln -s mariadb.service /etc/systemd/system/mysql.service; systemctl daemon-reload")
	d, s := armed(t), unit("mysql")
	claim(d, s)
	for range 2 {
		pid := d.Do(driver.Start, s, driver.Running).PID
		time.Sleep(500 * time.Millisecond) // the looks that follow a start must be over
		_ = syscall.Kill(pid, syscall.SIGKILL)
		if r := d.Event(wire.Ended).Result; r.Reason != "was killed by SIGKILL" {
			t.Errorf("got %+v", r)
		}
		d.Do(driver.Stop, s, driver.Absent)
	}
	sh(t, "systemctl start mariadb")
	if !down(t, s) {
		t.Error("it started under its own name, without smd")
	}
}

func TestARestartBySystemctlCostsNoBudgetAndSparesDependents(t *testing.T) {
	s := startSiteWith(t, oneDB+`
      - name: slow
        systemd: {unit: slow}
        health: [{exec: [test, -e, /run/serving], interval: 100ms, timeout: 10s, failures: 3}]
      - {name: client, exec: {command: [sleep, "600"]}, needs: [slow]}
`, systemdbox.Options{Units: map[string]string{"db.service": dbUnit, "slow.service": slowUnit}})
	first := s.Boxes[0]
	var client int
	// settled waits until smd knows the unit's present process, and returns the services that have been disturbed.
	settled := func() (disturbed []api.Service) {
		s.await("slow is ready", func(status api.Status) (ready bool) {
			disturbed = nil
			for _, v := range status.Services {
				if v.Node != systemdbox.Names[0] {
					continue
				}
				if v.Name == "client" && client == 0 {
					client = v.PID
				}
				ready = ready || v.Name == "slow" && v.State == "enabled-active" && fmt.Sprint(v.PID) == first.Show("slow", "MainPID")
				if v.Restarts > 0 || v.Name == "client" && v.PID != client {
					disturbed = append(disturbed, v)
				}
			}
			return ready && client != 0
		})
		return disturbed
	}
	settled()
	for range 4 {
		first.Run("systemctl", "restart", "slow")
		if disturbed := settled(); disturbed != nil {
			t.Fatalf("%+v", disturbed)
		}
	}
}

func TestAUserThatOnlyNSSKnowsIsResolvedAsIDResolvesIt(t *testing.T) {
	if !isolated(t) {
		return
	}
	// systemd's module of NSS serves these records.
	if found, _ := filepath.Glob("/usr/lib/*/libnss_systemd.so.2"); len(found) == 0 {
		testenv.Missing(t, "libnss-systemd")
	}
	sh(t, `mkdir /run/userdb; cd /run/userdb
echo '{"userName": "remote", "uid": 54321, "gid": 54322, "homeDirectory": "/home/remote"}' >remote.user; ln -s remote.user 54321.user
echo '{"groupName": "staffers", "gid": 54323}' >staffers.group; ln -s staffers.group 54323.group
echo '{"groupName": "remote", "gid": 54322}' >remote.group; ln -s remote.group 54322.group
echo '{}' | tee remote:staffers.membership >daemon:staffers.membership
printf 'passwd: files systemd\ngroup: files systemd\n' >/run/nsswitch.conf; mount --bind /run/nsswitch.conf /etc/nsswitch.conf`)
	d := armed(t)
	for _, account := range [][2]string{{"remote", ""}, {"54321", ""}, {"daemon", ""}, {"remote", "staffers"}} {
		s := config.Service{Name: account[0] + account[1], Exec: &config.Exec{Command: []string{"sh", "-c", "id -u; id -G; exec sleep 120"}, User: account[0], Group: account[1]}}
		want := sh(t, "id -u "+account[0]+"; id -G "+account[0]) + "\n"
		if account[1] != "" {
			want = "54321\n54323 54322\n"
		}
		if err := guard.Preflight(s); err != nil || !strings.Contains(want, "54323") {
			t.Fatalf("%s is %q: %v", s.Name, want, err)
		}
		d.Do(driver.Start, s, driver.Running)
		Eventually(t, "it has printed", func() bool { return strings.Count(d.Output(s.Name), "\n") == 2 })
		if got := d.Output(s.Name); got != want {
			t.Errorf("%s is %q, not %q", s.Name, got, want)
		}
	}
	stranger := config.Service{Name: "s", Exec: &config.Exec{Command: []string{"true"}, User: "stranger"}}
	if r := d.Try(driver.Start, stranger); !r.Hopeless || !strings.Contains(r.Reason, "getent passwd stranger") {
		t.Errorf("got %+v", r)
	}
}

func TestEnvironmentFilesAreReadAsSystemdReadsThem(t *testing.T) {
	if !boxedWithPrograms(t) {
		return
	}
	d := armed(t)
	const text = "A=a\\ b\nB=-x \\\n  -y\nC='a'\"b\"c\nD=a\\\\b\\ \nE=x\"y\"\nF=\"\\$a \\n\"\n"
	const show = "printenv A B C D E F | tr '\\n' '|'; echo"
	writeFile := func(name, text string) {
		if err := os.WriteFile(d.Dir+"/"+name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	writeFile("env", text)
	writeFile("show", "("+show+") >$1")
	writeFile("show.service", fmt.Sprintf("[Service]\nType=oneshot\nWorkingDirectory=%[1]s\nEnvironmentFile=%[1]s/env\nExecStart=/bin/sh show theirs\n", d.Dir))
	sh(t, "cp "+d.Dir+"/show.service /run/systemd/system; systemctl start show")
	s := d.Shell("a", "sh show ours; exec sleep 120")
	s.Exec.EnvFile = d.Dir + "/env"
	d.Do(driver.Start, s, driver.Running)
	if ours, theirs := d.File("ours"), d.File("theirs"); ours != theirs || strings.Count(ours, "|") != 6 {
		t.Errorf("got %q, where systemd gives %q", ours, theirs)
	}
}
