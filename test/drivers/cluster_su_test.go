//go:build chaos

package drivers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"smd/internal/guard/guardtest"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// loginUnits are a machine's bus and logind.
func loginUnits() map[string]string {
	return map[string]string{
		"dbus.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=/run/dbus/system_bus_socket\n",
		"dbus.service": "[Unit]\nRequires=dbus.socket\nAfter=dbus.socket\n[Service]\nType=notify\n" +
			"ExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile --systemd-activation\n",
		"systemd-logind.service": "[Unit]\nWants=dbus.service\nAfter=dbus.service\nBefore=smd.service smd-guard.service\n" +
			"[Service]\nType=notify\nExecStart=/lib/systemd/systemd-logind\n",
		"user@.service":             "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n",
		"user-runtime-dir@.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/mkdir -p /run/user/%i\n",
	}
}

// suServer notes its runs as dbUnit does, and its cgroup.
const suServer = `#!/bin/sh
cd "$1"; exec 9>lock; flock -n 9 || echo overlap >>runs; cat /proc/self/cgroup >cgroup; echo $NODE >>runs; exec sleep 600
`

// startSuSite runs a script as db, in which SERVER stands for suServer, and waits until that runs in a session or another scope.
func startSuSite(t *testing.T, kind, script string) site {
	return startSuSiteWith(t, kind, script, systemdbox.Options{})
}

// writeSuScripts returns a directory with suServer, and with the script as "start".
func writeSuScripts(t *testing.T, script string) (dir string) {
	dir = t.TempDir()
	script = "#!/bin/sh\n" + strings.ReplaceAll(script, "SERVER", dir+"/server "+dir) + "\n"
	err := errors.Join(
		os.WriteFile(dir+"/server", []byte(suServer), 0o755),
		os.WriteFile(dir+"/start", []byte(script), 0o755),
		// The server runs as nobody.
		os.Chmod(dir, 0o777),
		os.Chmod(filepath.Dir(dir), 0o777),
	)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func startSuSiteWith(t *testing.T, kind, script string, opts systemdbox.Options) site {
	dir := writeSuScripts(t, script)
	units, config := loginUnits(), oneDB
	units["db.service"] = "[Service]\nEnvironmentFile=/etc/default/smd\nExecStart=" + dir + "/start\n"
	if kind != "unit" {
		config = fmt.Sprintf("groups: [{name: main, services: [{name: db, exec: {command: [%s/start], notify: %v}}]}]\n", dir, kind == "notify")
	}
	opts.Writable = []string{dir}
	opts.Units = units
	opts.Enabled = []string{"systemd-logind.service"}
	s := startSiteWith(t, config, opts)
	if err := os.Symlink(dir+"/runs", s.Dir+"/runs"); err != nil {
		t.Fatal(err)
	}
	s.awaitRun(1, 0, true)
	if cgroup, _ := os.ReadFile(dir + "/cgroup"); !strings.Contains(string(cgroup), ".scope\n") {
		t.Fatalf("su has opened no session; is libpam-systemd installed?\n%s", cgroup)
	}
	return s
}

func TestAServiceUnderSuEndsAtTheDeadline(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exec", "unit"} {
		t.Run(kind, func(t *testing.T) {
			s := startSuSite(t, kind, "exec su -s /bin/sh nobody -c 'SERVER'")
			signalUnit(s.Boxes[0], "smd", "STOP")
			s.awaitRun(2, 1, false)
		})
	}
}

func TestAServiceUnderSuThatTheReleaseStartedEndsAtASwact(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exec", "unit"} {
		t.Run(kind, func(t *testing.T) {
			s := startSuSiteWith(t, kind, "su -s /bin/sh nobody -c 'SERVER'", systemdbox.Options{Released: true})
			s.Install(t, rig.Binary(t))
			for _, box := range s.Boxes {
				box.Run("systemctl", "restart", "smd")
				box.Run(s.Smd, "wait", "--timeout", "30s")
			}
			first := s.Boxes[0]
			first.Eventually("the server is marked", func() bool {
				return first.Run("sh", "-c", "cat /proc/$(pgrep -u nobody -x sleep)/timerslack_ns") != "50000"
			})
			first.Run(s.Smd, "swact")
			s.awaitRun(2, 1, false)
		})
	}
}

// Only the script hears the stop, as the server has left its cgroup.
func TestAServiceInAScopeOfItsOwnEndsAtASwact(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exec", "unit"} {
		t.Run(kind, func(t *testing.T) {
			s := startSuSite(t, kind, "systemd-run --scope --unit=limited SERVER")
			s.Boxes[0].Run(s.Smd, "swact")
			s.awaitRun(2, 1, false)
		})
	}
}

// The unit runs on both nodes before smd has it, and so without a mark.
func TestAScopeOfAUnitThatIsFoundRunningEndsOnTheStandby(t *testing.T) {
	const idle = "name: idle, exec: {command: [sleep, infinity]}"
	const db = "name: db, systemd: {unit: db}"
	s := startSiteWith(t, strings.Replace(oneDB, db, idle, 1), systemdbox.Options{Units: map[string]string{
		"db.service": "[Service]\nExecStart=/bin/sh /run/start\n",
	}})
	s.await("the cluster has settled", settled)
	standby := s.Boxes[1]
	serves := func() bool { return standby.Command("pgrep", "-fx", "[^ ]*sleep 601").Run() == nil }
	for _, box := range s.Boxes[:2] {
		box.Run("sh", "-ec", "echo 'systemd-run --scope sleep 601; exit' >/run/start; systemctl start db")
	}
	standby.Eventually("the server runs", serves)
	if out, err := s.apply(idle, db); err != nil {
		t.Fatal(out)
	}
	standby.Eventually("the standby's server has ended", func() bool { return !serves() })
}

// Both services give the part a drop-in, and systemd goes by the one that sorts last.
func TestAScopeOfAPartThatTwoServicesShareEndsWithEither(t *testing.T) {
	dir := writeSuScripts(t, "systemd-run --scope SERVER")
	const config = `groups:
  - name: main
    services:
      - {name: a, systemd: {unit: a.target}}
      - {name: slow, needs: [a], exec: {command: [sleep, infinity], notify: true}, start_timeout: 10m}
      - {name: b, needs: [slow], systemd: {unit: b.target}}
`
	s := startSiteWith(t, config, systemdbox.Options{Writable: []string{dir}, Units: map[string]string{
		"db.service": "[Unit]\nPartOf=a.target b.target\n[Service]\nEnvironmentFile=/etc/default/smd\nExecStart=" + dir + "/start\n",
		"a.target":   "[Unit]\nWants=db.service\n",
		"b.target":   "[Unit]\nWants=db.service\n",
	}})
	rig.Must(t, os.Symlink(dir+"/runs", s.Dir+"/runs"))
	s.awaitRun(1, 0, false)
	signalUnit(s.Boxes[0], "smd", "STOP")
	s.awaitRun(2, 1, false)
}

// A part without a unit file loses its drop-in, which has its mark.
func TestALoginOfAPartThatWasMaskedEndsWithItsGuard(t *testing.T) {
	dir := writeSuScripts(t, "su -s /bin/sh nobody -c 'SERVER'")
	units := loginUnits()
	units["app.target"] = "[Unit]\nWants=db.service\n"
	units["db.service"] = "[Service]\nEnvironmentFile=/etc/default/smd\nExecStart=" + dir + "/start\n"
	s := startSiteWith(t, "groups: [{name: main, services: [{name: app, systemd: {unit: app.target}}]}]\n",
		systemdbox.Options{Writable: []string{dir}, Units: units, Enabled: []string{"systemd-logind.service"}})
	rig.Must(t, os.Symlink(dir+"/runs", s.Dir+"/runs"))
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run("systemctl", "mask", "db")
	first.Run("systemctl", "restart", "smd")
	first.Eventually("the drop-in has gone", func() bool { return first.Command("test", "-e", "/etc/systemd/system/db.service.d").Run() != nil })
	s.awaitRun(1, 0, true)
	loseSmd(first)
	s.awaitRun(2, 1, false)
}

// leftBySu leaves a server of which no ancestor shows whose it is.
const leftBySu = "su -s /bin/sh nobody -c 'SERVER &'\necho $$ >/run/wrapper\nexec sleep 600"

func TestADaemonThatSuLeftBehindEndsAtASwact(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exec", "unit"} {
		t.Run(kind, func(t *testing.T) {
			s := startSuSite(t, kind, leftBySu)
			s.Boxes[0].Run(s.Smd, "swact")
			s.awaitRun(2, 1, false)
		})
	}
}

func TestADaemonThatSuLeftBehindEndsWithItsGuard(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exec", "unit"} {
		t.Run(kind, func(t *testing.T) {
			s := startSuSite(t, kind, leftBySu)
			signalUnit(s.Boxes[0], "smd", "STOP")
			signalUnit(s.Boxes[0], "smd-guard", "KILL")
			s.awaitRun(2, 1, false)
		})
	}
}

func TestADaemonThatSuLeftBehindEndsThoughTheListOfMarksWasRemoved(t *testing.T) {
	s := startSuSite(t, "exec", leftBySu)
	first, second := s.Boxes[0], s.Boxes[1]
	// A file in its place keeps the guard from putting the list back.
	first.Run("sh", "-ec", "rm -r /run/smd-marks; touch /run/smd-marks")
	first.Run(s.Smd, "swact")
	s.awaitRun(2, 1, true)

	second.Run("rm", "-r", "/run/smd-marks")
	second.Eventually("the list is back", func() bool { return second.Command("sh", "-c", "ls /run/smd-marks | grep -q .").Run() == nil })
	signalUnit(second, "smd", "STOP")
	signalUnit(second, "smd-guard", "KILL")
	s.awaitRun(3, 0, false)
}

func TestTheListOfMarksIsPutBackForARunWhoseFirstProcessHasGone(t *testing.T) {
	s := startSuSite(t, "notify", "su -s /bin/sh nobody -c 'SERVER &'\necho $$ >/run/wrapper\nsleep 600 &\nsystemd-notify --ready MAINPID=$!")
	first := s.Boxes[0]
	first.Eventually("the wrapper has gone", func() bool {
		return first.Command("sh", "-c", "test -s /run/wrapper && test ! -e /proc/$(cat /run/wrapper)").Run() == nil
	})
	first.Run("mv", "/run/smd-marks", "/run/removed")
	first.Eventually("the list is back", func() bool { return first.Command("sh", "-c", "ls /run/smd-marks | grep -q .").Run() == nil })
	signalUnit(first, "smd", "STOP")
	signalUnit(first, "smd-guard", "KILL")
	s.awaitRun(2, 1, false)
}

func TestADaemonThatSuLeftBehindEndsWithItsWrapper(t *testing.T) {
	t.Parallel()
	for kind, end := range map[string]string{"exec": "kill $(cat /run/wrapper)", "unit": "systemctl stop db"} {
		t.Run(kind, func(t *testing.T) {
			s := startSuSite(t, kind, leftBySu)
			box := s.Boxes[0]
			box.Eventually("su has exited", func() bool { return box.Command("test", "-s", "/run/wrapper").Run() == nil })
			box.Run("sh", "-c", end)
			s.awaitRun(2, 0, false)
		})
	}
}

func TestARestartOfAnAllActiveServiceEndsItsSuAndSparesItsUsersLogins(t *testing.T) {
	t.Parallel()
	// With another name for PAM, su opens a session as sshd does for a user. Root needs no password for chfn.
	const script = `#!/bin/sh
[ -e /run/sshd ] || { sed s/su-l/chfn/ /bin/su >/run/sshd; chmod +x /run/sshd; }
/run/sshd -l -s /bin/sh nobody -c 'exec sleep 601' &
su -s /bin/sh nobody -c 'sleep 602 &'
exec sleep 600
`
	for _, kind := range []string{"exec", "unit"} {
		t.Run(kind, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/server", []byte(script), 0o755); err != nil {
				t.Fatal(err)
			}
			units, driver := loginUnits(), "exec: {command: ["+dir+"/server]}"
			if kind == "unit" {
				units["login.service"] = "[Service]\nExecStart=" + dir + "/server\n"
				driver = "systemd: {unit: login.service}"
			}
			config := "groups: [{name: main, mode: all-active, services: [{name: login, " + driver + "}]}]\n"
			s := startSiteWith(t, config, systemdbox.Options{Writable: []string{dir}, Units: units, Enabled: []string{"systemd-logind.service"}})
			box := s.Boxes[0]
			await := func(what, want string) {
				t.Helper()
				guardtest.Eventually(t, what, func() bool {
					return slices.Equal(strings.Fields(box.Run("sh", "-c", "for n in 601 602; do pgrep -c -u nobody -fx \"sleep $n\"; done; true")), strings.Fields(want))
				})
			}
			await("a user and su are logged in", "1 1")
			box.Run(s.Smd, "service", "restart", "login")
			await("two users and one su are logged in", "2 1")
		})
	}
}
