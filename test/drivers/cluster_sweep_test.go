//go:build chaos

package drivers

import (
	"os"
	"strings"
	"testing"

	"smd/test/rig"
	"smd/test/systemdbox"
)

// loseSmd leaves the ending of a box's services to the sweep of the guard's unit.
func loseSmd(box *systemdbox.Box) {
	signalUnit(box, "smd", "STOP")
	signalUnit(box, "smd-guard", "KILL")
}

func TestAUnitEndsWithItsGuardThoughTheJournalWasRemoved(t *testing.T) {
	s := startSite(t, "")
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run("mv", "/run/smd", "/run/removed")
	first.Eventually("the journal is back", func() bool { return first.Command("test", "-s", "/run/smd/smd.sock.guard/journal").Run() == nil })
	loseSmd(first)
	s.awaitRun(2, 1, false)
}

// The API's socket has gone too, so a restart is what an operator tries.
func TestARestartOfSmdKeepsTheServicesThoughItsDirectoryWasRemoved(t *testing.T) {
	s := startSite(t, "")
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run("mv", "/run/smd", "/run/removed")
	first.Run("systemctl", "restart", "--no-block", "smd")
	first.Eventually("the daemon is back, or its node has lost the domain", func() bool {
		return first.Command(s.Smd, "status", "--check").Run() == nil || len(s.runs()) > 1
	})
	s.awaitRun(1, 0, false)
}

// The guard's unit is given the new socket, and not the daemon's flags.
func TestAUnitEndsWithItsGuardAfterTheSocketOfAnotherDataDirectoryHasMoved(t *testing.T) {
	s := startSite(t, "")
	s.awaitRun(1, 0, true)
	second := s.Boxes[1]
	second.Run("sh", "-ec", `systemctl stop smd smd-guard; mkdir -m 700 '/run/my data'; mv /var/lib/smd/* '/run/my data'
sed -i 's,^SMD_OPTIONS=.*,& --data-dir="/run/my data",' /etc/default/smd; systemctl start smd`)
	second.Run("sh", "-ec", `echo SMD_SOCKET=/run/smd/other.sock >>/etc/default/smd; systemctl restart smd`)
	second.Run(s.Smd, "--socket", "/run/smd/other.sock", "wait", "--timeout", "60s")
	s.awaitRun(1, 0, true)
	s.Boxes[0].Run(s.Smd, "swact")
	s.awaitRun(2, 1, true)
	loseSmd(second)
	s.awaitRun(3, 0, false)
}

func TestAnAllActiveUnitThatATargetWantsOutlivesTheGuard(t *testing.T) {
	const config = `groups:
  - {name: base, mode: all-active, services: [{name: cache, systemd: {unit: cache}}]}
  - {name: main, services: [{name: app, systemd: {unit: app.target}}]}
`
	s := startSiteWith(t, config, systemdbox.Options{Units: map[string]string{
		"db.service":    dbUnit,
		"cache.service": "[Service]\nExecStart=/bin/sleep 600\n",
		"app.target":    "[Unit]\nWants=db.service cache.service\n",
	}})
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	cache, guard := first.Show("cache", "MainPID"), first.Show("smd-guard", "MainPID")
	signalUnit(first, "smd-guard", "KILL")
	first.Eventually("a new guard has swept", func() bool {
		return first.Show("smd-guard", "MainPID") != guard && first.Show("smd-guard", "ActiveState") == "active" && len(s.runs()) > 1
	})
	if now := first.Show("cache", "MainPID"); now != cache {
		t.Errorf("the cache's process %s has become %s", cache, now)
	}
}

// The script stands for one that attaches a volume to its node. The guard's unit is not told the node's name.
func TestANewGuardStopsAnAgentUnderItsNodesName(t *testing.T) {
	dir := t.TempDir()
	const script = `#!/bin/sh
cd "${0%/*}"
case $1 in
start) touch on-$SMD_NODE; echo $SMD_NODE >>runs ;;
stop) rm -f on-$SMD_NODE; echo for $SMD_NODE >>stops ;;
status) test -e on-$SMD_NODE || exit 3 ;;
esac
`
	rig.Must(t, os.WriteFile(dir+"/volume", []byte(script), 0o755))
	config := longAssumption + "groups: [{name: main, services: [{name: db, lsb: {script: " + dir + "/volume}}]}]\n"
	s := startSiteWith(t, config, systemdbox.Options{Writable: []string{dir}})
	rig.Must(t, os.Symlink(dir+"/runs", s.Dir+"/runs"))
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	loseSmd(first)
	first.Eventually("the new guard has stopped the agent", func() bool { return first.Command("test", "-s", dir+"/stops").Run() == nil })
	if name := first.Run("cat", dir+"/stops"); name != "for controller-0" {
		t.Errorf("the stop was %q", name)
	}
}

// Like mysql, the agent ends the writing only when a notification names its node.
func TestANewGuardMakesSureOfADemotionThatItCannotAnnounce(t *testing.T) {
	const agent = `#!/bin/sh
cd $OCF_ROOT
echo $1 >>calls-$SMD_NODE
case $1 in
meta-data) [ -e /run/busy ] && sleep 60; echo '<resource-agent name="db"><actions><action name="notify"/></actions></resource-agent>' ;;
start) touch up-$SMD_NODE ;;
stop) rm -f up-$SMD_NODE writes-$SMD_NODE ;;
promote) touch writes-$SMD_NODE; echo $SMD_NODE >>runs ;;
notify) [ "$OCF_RESKEY_CRM_meta_notify_type $OCF_RESKEY_CRM_meta_notify_demote_uname" != "pre $SMD_NODE" ] || rm -f writes-$SMD_NODE ;;
monitor) [ -e writes-$SMD_NODE ] && exit 8; [ -e up-$SMD_NODE ] || exit 7 ;;
esac
`
	for name, fault := range map[string]string{
		"slow":    "touch /run/busy",
		"removed": "mv /run/smd /run/removed; until test -s /run/smd/smd.sock.guard/journal; do sleep 0.1; done",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rig.Must(t, os.MkdirAll(dir+"/resource.d/test", 0o755))
			rig.Must(t, os.WriteFile(dir+"/resource.d/test/db", []byte(agent), 0o755))
			// Without systemd's watchdog the frozen daemon stays away, and so every later call is the guard's.
			root := "[Service]\nWatchdogSec=0\nEnvironment=OCF_ROOT=" + dir + "\n"
			s := startSiteWith(t, `domains: [{name: controller, assume_stopped_after: 10m}]
groups: [{name: main, services: [{name: db, ocf: {agent: "test:db", promotable: true}}]}]
`, systemdbox.Options{Writable: []string{dir}, Units: map[string]string{"smd.service.d/ocf.conf": root, "smd-guard.service.d/ocf.conf": root}})
			rig.Must(t, os.Symlink(dir+"/runs", s.Dir+"/runs"))
			s.awaitRun(1, 0, true)
			s.Boxes[0].Run("sh", "-ec", fault)
			loseSmd(s.Boxes[0])
			s.Boxes[0].Eventually("a monitor has led to the end of the writing", func() bool {
				calls, _ := os.ReadFile(dir + "/calls-controller-0")
				_, later, _ := strings.Cut(string(calls), "demote\n")
				_, err := os.Stat(dir + "/writes-controller-0")
				return strings.Contains(later, "monitor") && err != nil
			})
		})
	}
}

// The stop of db fails while user runs, as that of a file system does. The config says so only after /run has filled up.
func TestANewGuardKnowsAStopOrderThatChangedWhileRunWasFull(t *testing.T) {
	dir := t.TempDir()
	const script = `#!/bin/sh
cd "${0%/*}"
name=${0##*/}
case $1 in
start) touch $name@$SMD_NODE; [ $name = user ] || echo $SMD_NODE >>runs ;;
stop) [ $name = db ] && [ -e user@$SMD_NODE ] && echo failed >>stops && exit 1; rm -f $name@$SMD_NODE; echo $name >>stops ;;
status) test -e $name@$SMD_NODE || exit 3 ;;
esac
`
	for _, name := range []string{"user", "db"} {
		rig.Must(t, os.WriteFile(dir+"/"+name, []byte(script), 0o755))
	}
	services := "{name: user, lsb: {script: " + dir + "/user}}, {name: db, start_after: [user], lsb: {script: " + dir + "/db}}"
	s := startSiteWith(t, longAssumption+"groups: [{name: main, services: ["+services+"]}]\n", systemdbox.Options{Writable: []string{dir}})
	rig.Must(t, os.Symlink(dir+"/runs", s.Dir+"/runs"))
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run("sh", "-ec", "mount -o remount,size=32M /run; head -c 32M /dev/zero >/run/filler || true")
	if out, err := s.apply("start_after: [user]", "start_after: [user], stop_after: [user]"); err != nil {
		t.Fatal(out)
	}
	// If the order never comes, the rest shows what that leads to.
	rig.Poll(rig.Patience, func() bool {
		return first.Command("grep", "-qF", `"db":["user"]`, "/run/smd/smd.sock.guard/journal").Run() == nil
	})
	loseSmd(first)
	var stops []string
	first.Eventually("the new guard has tried both stops", func() bool {
		text, _ := os.ReadFile(dir + "/stops")
		stops = strings.Fields(string(text))
		return len(stops) >= 2
	})
	if stops[0] != "user" {
		t.Errorf("db runs on, as the stops were %v", stops)
	}
}
