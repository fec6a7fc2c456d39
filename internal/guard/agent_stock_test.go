package guard_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
)

// advertises is an agent's meta-data arm, with timeouts on both sides of smd's defaults.
const advertises = `meta-data) echo '<resource-agent name="a"><parameters><parameter name="port"/></parameters><actions>
<action name="start" timeout="120s"/><action name="stop" timeout="90"/><action name="promote" timeout="5s"/>
<action name="demote" timeout="2m"/><action name="notify" timeout="40s"/></actions></resource-agent>';;
`

// parsedOCF returns the service a, from a config with the given further keys for it and for its domain.
func parsedOCF(t *testing.T, serviceKeys, domainKeys string) config.Service {
	t.Helper()
	cfg, err := config.Parse("the test's config", []byte(`{cluster: test, nodes: [{name: one}], domains: [{name: controller`+domainKeys+`}],
  groups: [{name: g, services: [{name: a, ocf: {agent: "test:a", promotable: true}`+serviceKeys+`}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	s, _ := cfg.Service("a")
	return *s
}

const notesTimeouts = advertises + `start|stop|promote|demote) printf '%s ' $OCF_RESKEY_CRM_meta_timeout >>timeouts; [ $1 != stop ] || echo >>timeouts;;`

func TestAdvertisedTimeoutsAreDefaults(t *testing.T) {
	for keys, want := range map[string]string{
		"":                     "120000 30000 120000 90000 ",
		", start_timeout: 30s": "30000 30000 120000 90000 ",
		", stop_timeout: 3s":   "120000 30000 3000 3000 ",
	} {
		d := withOCF(t)
		newOCF(t, d, "a", notesTimeouts)
		s := parsedOCF(t, keys, ", assume_stopped_after: 45s")
		started := d.Do(driver.Start, s, driver.Running)
		d.Do(driver.Promote, s, driver.Promoted)
		d.Do(driver.Demote, s, driver.Running)
		d.Do(driver.Stop, s, driver.Absent)
		if got := d.File("timeouts"); got != want {
			t.Errorf("with %q the agent got the timeouts %s", keys, got)
		}
		if keys == "" && (started.StartTimeout != 2*time.Minute || started.StopTimeout != 90*time.Second) {
			t.Errorf("the daemon is told of other timeouts: %+v", started)
		}
	}
}

func TestAStopAfterALapseEndsBeforeTheTakeover(t *testing.T) {
	d := withOCF(t)
	newOCF(t, d, "a", advertises+`demote) echo $OCF_RESKEY_CRM_meta_timeout >timeout;;`)
	s := parsedOCF(t, "", ", assume_stopped_after: 45s")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Promote, s, driver.Promoted)
	d.Extend(0)
	if got := d.File("timeout"); got != "45000" {
		t.Errorf("the agent was given %s ms, which outlasts the assumption", got)
	}
}

func TestADemotionWhoseNotificationFailsIsChecked(t *testing.T) {
	d := withOCF(t)
	newOCF(t, d, "a", advertises+`notify) exit 1;; monitor) exit 8;;`)
	s := parsedOCF(t, "", "")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Promote, s, driver.Promoted)
	if r := d.Try(driver.Demote, s); r.OK() || !strings.Contains(r.Reason, "pre-demote") {
		t.Errorf("a primary that still runs counts as demoted: %+v", r)
	}
}

func TestOnlyTheEpochsHolderIsToldToRecoverItsPrimary(t *testing.T) {
	for lapsed, want := range map[bool]string{false: "[one]", true: "[ ]"} {
		d := withOCF(t)
		newOCF(t, d, "a", advertises+`monitor) exit 9;;
notify) [ $OCF_RESKEY_CRM_meta_notify_operation != demote ] || echo "[$OCF_RESKEY_CRM_meta_notify_promote_uname]" >promote;;`)
		s := parsedOCF(t, "", "")
		for _, action := range []driver.Action{driver.Start, driver.Promote, driver.Probe, driver.Demote} {
			if action == driver.Demote && lapsed {
				d.Extend(0)
				break
			}
			request := d.Request(action, s)
			request.Unit.Copies = driver.Copies{Nodes: []string{"one"}}
			d.Call(request)
		}
		if got := d.File("promote"); got != want {
			t.Errorf("with lapsed=%t, the agent was told that %s is to be promoted", lapsed, got)
		}
	}
}

func TestAParameterThatTheAgentReadsNeedNotBeListed(t *testing.T) {
	d := withOCF(t)
	write(t, d.Dir+"/lib/heartbeat/common.sh", `: ${OCF_RESKEY_shared=$OCF_RESKEY_shared_default}`)
	s := newOCF(t, d, "a", advertises+"# $OCF_RESKEY_former\nstart) . $OCF_ROOT/lib/heartbeat/common.sh; echo $OCF_RESKEY_client;;")
	for param, accepted := range map[string]bool{"port": true, "client": true, "shared": true, "clien": false, "clients": false, "former": false, "shared_default": false} {
		s.OCF.Params = map[string]string{param: "x"}
		if err := guard.Preflight(s); (err == nil) != accepted {
			t.Errorf("for the parameter %s, the preflight says %v", param, err)
		}
	}
}

func TestOtherProgramsAreStillFoundInTheAgentsSbin(t *testing.T) {
	sbin := t.TempDir()
	t.Setenv("HA_SBIN_DIR", sbin)
	d := withOCF(t)
	s := newOCF(t, d, "a", `start) echo $($HA_SBIN_DIR/sm-notify) $(readlink -f $HA_SBIN_DIR/crm_mon $(command -v crm_mon)) >found;;`)
	d.Do(driver.Probe, s, driver.Running)
	write(t, sbin+"/sm-notify", "#!/bin/sh\necho installed later")
	write(t, sbin+"/crm_mon", "#!/bin/sh")
	d.Do(driver.Start, s, driver.Running)
	if self, _ := os.Executable(); d.File("found") != "installed later "+self+" "+self {
		t.Errorf("the agent found %q", d.File("found"))
	}
}

func TestAnAgentMayTakeAsLongAsItAdvertises(t *testing.T) {
	d := withOCF(t)
	newOCF(t, d, "a", advertises+`start) sleep 0.3;;`)
	s := parsedOCF(t, "", "")
	s.StartTimeout = 100 * time.Millisecond // in place of smd's default
	d.Do(driver.Start, s, driver.Running)
}
