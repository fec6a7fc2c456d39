package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/config/yamlfile"
)

// OCF is an OCF resource agent.
type OCF struct {
	Provider, Type string
	// Instance is OCF_RESOURCE_INSTANCE; by default the service's name.
	Instance string
	Params   map[string]string
	// ParamFiles maps a parameter to the file that holds its secret value.
	ParamFiles map[string]string
	// Meta becomes OCF_RESKEY_CRM_meta_*.
	Meta map[string]string
	// Promotable services start on every controller, and are promoted on the active.
	Promotable bool
	// PromoteAction and DemoteAction are the agent's words for those actions.
	PromoteAction, DemoteAction   string
	PromoteTimeout, DemoteTimeout time.Duration
	PIDFile                       string
	Monitor                       Monitor
	Defaults                      DefaultTimeouts `json:",omitzero"`
}

// DefaultTimeouts says which timeouts the config leaves out. For those, a longer one that the agent advertises counts.
type DefaultTimeouts struct {
	Start, Stop, Promote, Demote, Monitor bool
	// AssumedStop is the domain's assume_stopped_after. It bounds such a stop once the lease has lapsed.
	AssumedStop time.Duration `json:",omitempty"`
}

// Traits says that only the agent can end what the agent started.
func (o *OCF) Traits() Traits {
	return Traits{
		Undo:             UndoByAgent,
		Exclusive:        addressParams[o.Type] != "",
		MayMount:         true,
		InstalledLocally: true,
		SelfTimed:        true,
		Reloads:          true,
		Monitor:          &o.Monitor,
		PIDFile:          o.PIDFile,
		Promotable:       o.Promotable,
		PromoteTimeout:   o.PromoteTimeout,
		DemoteTimeout:    o.DemoteTimeout,
		Score:            "master-" + o.Instance,
	}
}

// DRBD reports whether DRBD's own agent runs the service.
func (s *Service) DRBD() bool {
	return s.OCF != nil && s.OCF.Provider == "linbit" && s.OCF.Type == "drbd"
}

// DRBDScores returns the two highest of the four scores that DRBD's agent gives: to a good disk that has lost
// a peer, and to one that has not. The next is for a disk that is Inconsistent or Outdated beside a good peer.
func (s *Service) DRBDScores() (alone, connected int) {
	var unknown, remote int
	if _, err := fmt.Sscan(s.OCF.Params["adjust_master_score"], &unknown, &remote, &alone, &connected); err != nil {
		return 1000, 10000
	}
	return max(alone, 1), max(connected, 1)
}

// InStepScore is the least promotion score with which a standby counts as keeping up with its primary.
func (s *Service) InStepScore(controllers int) int {
	if !s.DRBD() {
		return 1
	}
	alone, connected := s.DRBDScores()
	// Only with two controllers is a lost peer sure to be the primary.
	if controllers > 2 {
		return alone
	}
	return connected
}

// addressParams and keyParams name the parameter that says what a stock agent holds.
var (
	addressParams = map[string]string{"IPaddr": "ip", "IPaddr2": "ip", "IPv6addr": "ipv6addr"}
	keyParams     = map[string]string{
		"Filesystem": "device", "LVM": "volgrpname", "LVM-activate": "vgname", "drbd": "drbd_resource",
		"anything": "binfile", "VirtualDomain": "config",
	}
)

// resource is the agent alone, unless it is known which parameter tells two uses of it apart.
// Other parameters may differ between two services that are the same thing.
func (o *OCF) resource() string {
	if param, known := addressParams[o.Type]; known {
		return addressResource(o.Params[param])
	}
	return strings.TrimSpace("the agent " + o.Type + " " + o.Params[keyParams[o.Type]])
}

// sharedFilesystems may be mounted on several nodes at once.
var sharedFilesystems = []string{
	"ceph", "cifs", "cvfs", "gfs2", "glusterfs", "lustre", "nfs", "nfs4", "none", "ocfs2", "overlay", "smb3", "smbfs", "tmpfs",
}

// partParams name the parameter that tells apart two uses of one program or volume group.
var partParams = map[string]string{"anything": "cmdline_options", "LVM-activate": "lvname"}

func (o *OCF) identity() string {
	key := o.Params[cmp.Or(addressParams[o.Type], keyParams[o.Type])]
	if key == "" || (o.Type == "Filesystem" && slices.Contains(sharedFilesystems, o.Params["fstype"])) {
		return ""
	}
	return strings.TrimSpace(o.resource() + " " + o.Params[partParams[o.Type]])
}

func (o *OCF) withoutTuning() Driver {
	return edited(o, func(o *OCF) {
		o.Monitor = Monitor{}
		o.PromoteTimeout = 0
		o.DemoteTimeout = 0
		o.Defaults = DefaultTimeouts{}
	})
}

func (o *OCF) expand(x expander) {
	x.fill(&o.Instance, &o.PromoteAction, &o.DemoteAction, &o.PIDFile)
	o.Params = x.table(o.Params)
	o.ParamFiles = x.table(o.ParamFiles)
	o.Meta = x.table(o.Meta)
}

func (o *OCF) inlineValues() (map[string]string, string) { return o.Params, "param_files" }

func (r *reader) ocf(v yamlfile.Value, s *Service) *OCF {
	m := v.Map("ocf", "agent", "params", "param_files", "meta", "instance", "promotable", "promote_action",
		"demote_action", "promote_timeout", "demote_timeout", "pid_file", "monitor")
	o := &OCF{
		Instance:       r.text(m.Get("instance"), s.Name, instanceName),
		Params:         readTable(m.Get("params"), parameterName, r.text, nil),
		ParamFiles:     readTable(m.Get("param_files"), parameterName, r.text, absolutePath),
		Meta:           readTable(m.Get("meta"), parameterName, r.text, nil),
		Promotable:     m.Get("promotable").Bool(false),
		PromoteAction:  r.text(m.Get("promote_action"), "promote", oneWord),
		DemoteAction:   r.text(m.Get("demote_action"), "demote", oneWord),
		PromoteTimeout: m.Get("promote_timeout").Duration(s.StartTimeout),
		DemoteTimeout:  m.Get("demote_timeout").Duration(s.StopTimeout),
		PIDFile:        r.text(m.Get("pid_file"), "", absolutePath),
		Monitor:        readMonitor(m.Get("monitor")),
	}
	domain, _ := r.cfg.Domain(s.Domain)
	o.Defaults = DefaultTimeouts{
		Promote:     !m.Get("promote_timeout").Set(),
		Demote:      !m.Get("demote_timeout").Set(),
		Monitor:     !m.Get("monitor").Map("monitor", monitorKeys...).Get("timeout").Set(),
		AssumedStop: domain.AssumeStoppedAfter,
	}
	agent := m.Require("agent")
	o.Provider, o.Type, _ = splitAgent(agent.Text(""))
	if agent.IsText() {
		apply(agentName, agent, agent.Text(""), "")
	}
	checkSecrets(m.Get("param_files"), o.Params)
	if o.Promotable && s.Domain == "" {
		m.Get("promotable").Errorf("a promotable service is promoted on the active, so its group must be active-standby")
	}
	for _, key := range []string{"promote_action", "demote_action", "promote_timeout", "demote_timeout"} {
		if !o.Promotable && m.Get(key).Set() {
			m.Get(key).Errorf("%s has no effect without promotable: true", key)
		}
	}
	return o
}

// noteServiceTimeouts takes in the service's own keys, which are also the defaults of promote_timeout and demote_timeout.
func (d *DefaultTimeouts) noteServiceTimeouts(service yamlfile.Map) {
	d.Start = !service.Get("start_timeout").Set()
	d.Stop = !service.Get("stop_timeout").Set()
	d.Promote = d.Promote && d.Start
	d.Demote = d.Demote && d.Stop
}

// splitAgent reads PROVIDER:TYPE, or Pacemaker's ocf:PROVIDER:TYPE.
func splitAgent(agent string) (provider, kind string, ok bool) {
	if strings.Count(agent, ":") == 2 {
		agent = strings.TrimPrefix(agent, "ocf:")
	}
	return strings.Cut(agent, ":")
}

// Monitor is the schedule of an agent's own status action.
type Monitor struct {
	Interval, Timeout time.Duration
	// Failures is the number of timeouts in a row that count as a failure.
	Failures int
}

var monitorKeys = []string{"interval", "timeout", "failures"}

func readMonitor(v yamlfile.Value) Monitor {
	m := v.Map("monitor", monitorKeys...)
	return Monitor{
		Interval: m.Get("interval").Duration(10 * time.Second),
		Timeout:  m.Get("timeout").Duration(20 * time.Second),
		Failures: m.Get("failures").Int(3, 1, 1000),
	}
}
