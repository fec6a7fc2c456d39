//go:build chaos

package sm

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/testenv"
	"smd/test/rig"
)

// life is a site that mtce, sysinv, Puppet and pmon drive in their own order.
type life struct {
	*site
	first, second *rig.Node
	sm            map[*rig.Node]*rig.Process
}

func TestASiteLivesThroughAPatchASwactAndTheSwactLoop(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	l := &life{site: s, first: s.Nodes[0], second: s.Nodes[1], sm: map[*rig.Node]*rig.Process{}}
	l.install()
	l.lockAroundAnApply()
	l.patchAndUnlock()
	l.swact()
	l.degrade()
	l.swactLoop()
	l.giveUpWhenUnhealthy()
	if invalid := s.fm("invalid"); len(invalid) > 0 {
		t.Errorf("the fault manager could not read %q", invalid)
	}
}

func (l *life) boot(n *rig.Node) {
	n.Boot()
	l.sm[n] = l.startProcess(n, "sm")
	l.startProcess(n, "sm-api")
}

func (l *life) install() {
	l.puppet(l.first, "eth0")
	l.puppet(l.second, "eth0")
	l.WriteFile("witness/root/etc/smd/smd.yaml", rig.ReadFile(l.t, l.first.ConfigFile))
	l.Nodes[2].Boot()
	l.boot(l.first)
	l.boot(l.second)
	l.first.Await("neither controller is ready", func(s rig.Status) bool { return len(s.AlarmsOf("node-not-ready")) == 2 && s.Quorum })
	if runs := l.Runs("*"); len(runs) > 0 || l.first.Status().Active() != "" {
		l.t.Fatalf("a controller that is not configured is active, or has run %v", runs)
	}
	l.touch(l.first, configured, goEnabled)
	l.AwaitRunning("vim-api", l.first)
	l.awaitFM("alarms", "400.002", "service_group=vim-services#", "major", "does not exist")
	l.touch(l.second, configured, goEnabled)
	l.awaitNoAlarms()
	l.expectEnv(l.first, "pg-fs", "OCF_RESKEY_options=noatime,nodiratime")
	l.expectEnv(l.first, "etcd", "config=/etc/etcd/etcd.conf")
	l.checkLists()

	looks := len(rig.ReadFile(l.t, l.file(l.second, "/var/run/horizon.looks")))
	l.shell(l.second, "sm-notify -s horizon -e sync-start")
	l.Eventually("sm-notify prompts a look", func() bool { return len(rig.ReadFile(l.t, l.file(l.second, "/var/run/horizon.looks"))) > looks })
}

func (l *life) expectEnv(n *rig.Node, service, want string) {
	l.t.Helper()
	if env := rig.ReadFile(l.t, l.file(n, "/var/run/"+service+".env")); !slices.Contains(strings.Split(env, "\n"), want) {
		l.t.Errorf("%s on %s was not started with %s", service, n, want)
	}
}

// checkLists reads what sysinv and smc do, and asks for each row by its ID again.
func (l *life) checkLists() {
	type row struct {
		ID                int
		UUID, Name, State string
		Node              string `json:"node_name"`
		Group             string `json:"service_group_name"`
		Ready             string `json:"ready_state"`
	}
	for resource, want := range map[string]string{
		"services":       "vim enabled-active",
		"nodes":          "controller-1 enabled",
		"sm_sda":         "controller controller-1 vim-services standby",
		"service_groups": "controller controller-0 vim-services active",
	} {
		rows := decode[map[string][]row](l.t, l.request(l.first, l.token, http.MethodGet, "/v1/"+resource, ""))[resource]
		i := slices.IndexFunc(rows, func(r row) bool {
			return strings.Join(strings.Fields(fmt.Sprintln(r.Name, r.Node, r.Group, r.State, r.Ready)), " ") == want
		})
		if i < 0 {
			l.t.Fatalf("%s lacks %q: %+v", resource, want, rows)
		}
		if one := decode[row](l.t, l.request(l.first, l.token, http.MethodGet, fmt.Sprint("/v1/", resource, "/", rows[i].ID), "")); one != rows[i] {
			l.t.Errorf("%s shows %+v, and lists %+v", resource, one, rows[i])
		}
	}
}

// conductor applies an application through the shipped decorator, until it gets SIGUSR1.
const conductor = `
import signal, smd_job

class AppOperator:
    @smd_job.application_apply
    def perform_app_apply(self, rpc_app, mode):
        print("applying", flush=True)
        signal.sigwait([signal.SIGUSR1])

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
AppOperator().perform_app_apply({"name": "platform-integ-apps"}, mode=None)
`

func (l *life) apply() *rig.Process {
	module := rig.ShippedFile(l.t, "configs/starlingx/smd_job.py")
	l.WriteFile("python/smd_job.py", rig.ReadFile(l.t, module))
	return l.first.Spawn("env", "PATH="+l.Path("bin"), testenv.Program(l.t, "/usr/bin/python3"), l.WriteFile("python/conductor.py", conductor))
}

// lockAroundAnApply has a lock meet an application's apply, in both orders.
func (l *life) lockAroundAnApply() {
	apply := l.apply()
	apply.AwaitOutput("applying")
	l.preCheck(l.first, l.second, "lock", "-1001", "job apply.platform-integ-apps")
	l.preCheck(l.first, l.first, "swact", "-1001", "job apply.platform-integ-apps")
	apply.Signal(syscall.SIGUSR1)
	apply.MustSucceed()

	l.preCheck(l.first, l.second, "lock", "0", "")
	// The VIM taints the host now, and smd has yet to hear of the lock.
	apply = l.apply()
	l.Eventually("the apply waits or runs", func() bool { return apply.Output() != "" })
	if !strings.Contains(apply.Output(), "about to lock controller-1") || strings.Contains(apply.Output(), "applying") {
		l.t.Fatalf("an apply began in the middle of a lock: %s", apply.Output())
	}
	l.touch(l.second, nodeLocked)
	l.mtce(l.first, l.second, "lock", "locked", "disabled", "online")
	l.first.Await("the standby is locked", func(s rig.Status) bool { return s.Member(l.second).Admin == "locked" })
	if r := l.query(l.first, l.second); l.RunsOn("horizon", l.second) || r.Admin != "locked" || r.Oper != "disabled" {
		l.t.Fatalf("the locked host runs horizon, or is %+v", r)
	}
	apply.AwaitOutput("applying")
	apply.Signal(syscall.SIGKILL)
	l.first.Await("the job ends with its process", func(s rig.Status) bool { return len(s.Jobs) == 0 })
	l.awaitFM("alarms", "400.002", "it is locked")
}

// patchAndUnlock reboots the standby into another interface name, while the cluster changes without it.
func (l *life) patchAndUnlock() {
	l.mtce(l.first, l.second, "event", "unlocked", "disabled", "offline")
	l.powerOff(l.second)
	rig.Must(l.t, os.Remove(l.file(l.second, nodeLocked)))
	l.first.Await("the standby is offline", rig.Raised("node-offline"))
	l.shell(l.first, "sm-provision service-group storage-services --apply; sm-provision service-group-member storage-services ceph-osd --apply")
	l.AwaitRunning("ceph-osd", l.first)
	runs := l.runsOn(l.first)

	l.second.PowerOn()
	l.puppet(l.second, "bond0")
	l.boot(l.second)
	l.Eventually("both files follow the cluster's config", func() bool {
		text := rig.ReadFile(l.t, l.first.ConfigFile)
		return strings.Contains(text, "bond0") && text == rig.ReadFile(l.t, l.second.ConfigFile)
	})
	l.WriteFile("witness/root/etc/smd/smd.yaml", rig.ReadFile(l.t, l.first.ConfigFile))
	l.preCheck(l.first, l.first, "swact", "-1001", "goenabled does not exist")
	l.touch(l.second, goEnabled)
	l.Eventually("the standby runs its services", func() bool { return l.RunsOn("horizon", l.second) })
	l.preCheck(l.first, l.first, "swact", "-1001", "cannot swact to controller-1")
	l.mtce(l.first, l.second, "unlock", "unlocked", "enabled", "available")
	l.awaitNoAlarms()
	if l.runsOn(l.first) != runs || !l.RunsOn("ceph-osd", l.first) {
		l.t.Fatal("the standby's boot restarted a service on the active, or undid a change")
	}
}

func (l *life) swacts() (count int) {
	events, err := l.first.API.Events(l.t.Context(), api.EventQuery{Kind: "swact"})
	rig.Must(l.t, err)
	return len(events)
}

func (l *life) swact() {
	// pmon has stopped sm on the target, so that its records must wait for both it and the fault manager.
	l.pmonStop(l.second, "sm", l.sm[l.second])
	l.preCheck(l.first, l.first, "swact", "0", "")
	if l.query(l.first, l.first).Swactable != "yes" || l.query(l.first, l.second).Swactable != "no" {
		l.t.Fatal("mtce would see nothing to swact, or the wrong host")
	}
	l.mtce(l.first, l.first, "swact", "unlocked", "enabled", "available")
	l.AwaitRunning("vim-api", l.second)
	if r := l.query(l.first, l.first); r.Swactable != "no" {
		l.t.Fatalf("mtce would go on waiting: %+v", r)
	}
	l.mtce(l.first, l.first, "swact", "unlocked", "enabled", "available")
	for _, n := range l.Controllers() {
		l.mtce(l.second, n, "event", "unlocked", "enabled", "available")
	}
	l.AwaitHealthy()
	l.expectEnv(l.second, "oam-ipv4", "OCF_RESKEY_nic=bond0")

	runs := l.runsOn(l.second)
	l.sm[l.second] = l.startProcess(l.second, "sm")
	l.awaitFM("logs", "401.007", "host=controller-0", "planned swact from controller-0 to controller-1", "through sm-api, for admin")
	l.awaitFM("logs", "401.007", "host=controller-1", "controller-1 is active after")
	l.awaitFM("logs", "401.001", "service_group=controller-services.host=controller-0", "to standby")
	l.awaitNoAlarms()
	if l.swacts() != 1 || l.runsOn(l.second) != runs {
		l.t.Fatalf("there were %d swacts, or the start of sm restarted a service", l.swacts())
	}
}

func (l *life) degrade() {
	l.Break("cert-alarm", 500*time.Millisecond)
	l.awaitFM("alarms", "400.001", "service_group=controller-services.host=controller-1", "major", "quarantined")
	l.Eventually("mtce is told that the host is degraded", func() bool { return l.has(l.second, degraded) })
	if l.has(l.first, degraded) {
		l.t.Error("the standby is degraded too")
	}
	l.Mend("cert-alarm")
	l.second.MustSmd("service", "reset", "cert-alarm")
	l.Eventually("the host is no longer degraded", func() bool { return !l.has(l.second, degraded) })

	// An operator's text stays in its field.
	l.second.MustSmd("pause", "--reason", "it's ###critical### %n ' or 1=1 --#")
	l.awaitFM("alarms", "400.002", "service_group=smd-paused#", "###major###", "it's # # #critical# # # ％n ' or 1=1 --#")
	l.second.MustSmd("resume")
	l.awaitNoAlarms()
}

// swactLoop has vim start well, and crash later, wherever it runs.
func (l *life) swactLoop() {
	before := l.swacts()
	l.Break("vim", time.Second)
	l.awaitFM("alarms", "400.001", "service_group=vim-services.host=controller-0", "critical", "controller-0 and controller-1", "quarantined")
	postgres := len(l.Runs("postgres"))
	// The new mtce repeats the states, which must not start the loop again.
	for _, n := range l.Controllers() {
		l.mtce(l.first, n, "event", "unlocked", "enabled", "available")
	}
	l.Throughout(3*time.Second, "all but vim stays up", func() bool {
		return l.RunsOn("mtc-agent", l.first) && l.RunsOn("haproxy", l.first) && len(l.Runs("postgres")) == postgres
	})
	if swacts := l.swacts() - before; swacts != 1 || l.RunsOn("vim-api", l.first) {
		l.t.Fatalf("there were %d swacts, or vim-api does not wait", swacts)
	}
	l.awaitFM("logs", "401.001", "service_group=vim-services.host=controller-1", "restart budget of 1 is spent")
	l.Mend("vim")
	l.first.MustSmd("service", "reset", "vim")
	l.awaitNoAlarms()
}

// giveUpWhenUnhealthy is how mtce forces a swact before it reboots its own host.
func (l *life) giveUpWhenUnhealthy() {
	l.touch(l.first, unhealthy)
	l.AwaitRunning("vim-api", l.second)
	l.AwaitRunning("horizon", l.second)
	l.awaitFM("alarms", "400.002", ".sm_node_unhealthy exists")
}
