package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/agent/toolenv"
	"smd/internal/driver/host"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

const (
	defaultRoot  = "/usr/lib/ocf"
	reasonPrefix = "ocf-exit-reason:"
	maxReason    = 200
)

func ocfRoot() string {
	root, _ := filepath.Abs(cmp.Or(os.Getenv("OCF_ROOT"), defaultRoot))
	return root
}

// Path is where an agent is installed.
func Path(o *config.OCF) string {
	return filepath.Join(ocfRoot(), "resource.d", o.Provider, o.Type)
}

// The stock agents keep their state here, and expect the cluster manager to have made it.
var makeStateDir = sync.OnceFunc(func() {
	if ocfRoot() == defaultRoot && os.Getenv("HA_RSCTMP") == "" {
		_ = os.Mkdir("/run/resource-agents", 0o755)
	}
})

// baseEnv is what every call of an OCF agent gets, meta-data included.
func baseEnv(s config.Service) []string {
	return []string{
		"OCF_ROOT=" + ocfRoot(), "OCF_RA_VERSION_MAJOR=1", "OCF_RA_VERSION_MINOR=1", "OCF_EXIT_REASON_PREFIX=" + reasonPrefix,
		"OCF_RESKEY_crm_feature_set=" + toolenv.FeatureSet,
		"OCF_RESOURCE_INSTANCE=" + cmp.Or(s.OCF.Instance, s.Name), "OCF_RESOURCE_PROVIDER=" + s.OCF.Provider, "OCF_RESOURCE_TYPE=" + s.OCF.Type,
	}
}

// ocfAction is one call of an OCF agent.
type ocfAction struct {
	name string
	// recurring tells a monitor from a probe, where what the service needs may be missing.
	recurring    bool
	transition   transition
	notification *notification
}

// The agents' library runs a line of bash through $SHELL, to call crm_mon.
var bash = sync.OnceValue(func() string {
	path, _ := exec.LookPath("bash")
	return path
})

// ocfCommand also returns the secrets that it has read.
func ocfCommand(ctx context.Context, s config.Service, call host.Call, action ocfAction) (proc.Command, []string, error) {
	makeStateDir()
	// Unless the guard's own environment says otherwise, agents keep their debug lines to themselves, as under Pacemaker.
	env := slices.Concat([]string{"HA_debug=0"}, call.Env, baseEnv(s), variables("OCF_RESKEY_CRM_meta_", meta(s, call, action)), variables("OCF_RESKEY_", s.OCF.Params))
	if s.OCF.Promotable && bash() != "" {
		env = append(env, "SHELL="+bash())
	}
	var secrets []string
	for param, file := range s.OCF.ParamFiles {
		secret, err := proc.Abandonable(ctx, func() (string, error) { return textfile.ReadSecret(file) })
		if err != nil && (call.Action == driver.Start || call.Action == driver.Promote) {
			return proc.Command{}, nil, fmt.Errorf("cannot read the parameter %s: %w", param, err)
		}
		// A lost secret must not keep a service from being found or stopped.
		env = append(env, "OCF_RESKEY_"+param+"="+secret)
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return proc.Command{Name: s.Name, Args: []string{Path(s.OCF), action.name}, Env: env, OOMScore: host.OOMScore(&s)}, secrets, nil
}

func actionName(o *config.OCF, action driver.Action) string {
	switch action {
	case driver.Probe:
		return "monitor"
	case driver.Promote:
		return cmp.Or(o.PromoteAction, "promote")
	case driver.Demote:
		return cmp.Or(o.DemoteAction, "demote")
	default:
		return string(action)
	}
}

// meta holds the values that agents expect from Pacemaker, under those of the config.
func meta(s config.Service, call host.Call, action ocfAction) map[string]string {
	m := map[string]string{
		"name": action.name, "interval": "0", "on_node": nodeOf(call),
		"timeout": strconv.FormatInt(call.Timeout.Milliseconds(), 10),
	}
	if action.recurring {
		m["interval"] = strconv.FormatInt(max(s.OCF.Monitor.Interval.Milliseconds(), 1), 10)
	}
	nodes := call.Copies.Nodes
	// By these an agent refuses to run on several nodes where that is unsafe, as Filesystem does for ext4.
	// IPaddr2 would take them as an order to share its address through the firewall.
	if s.OCF.Promotable || s.Domain == "" && !s.Traits().Exclusive {
		maps.Copy(m, map[string]string{
			"clone":          strconv.Itoa(max(slices.Index(nodes, nodeOf(call)), 0)),
			"clone_max":      strconv.Itoa(cmp.Or(len(nodes), 2)), // an older daemon names no nodes
			"clone_node_max": "1", "globally_unique": "false",
		})
	}
	if s.OCF.Promotable {
		maps.Copy(m, map[string]string{
			"promotable": "true", "promoted_max": "1", "promoted_node_max": "1", "master_max": "1", "master_node_max": "1", "notify": "true",
		})
	}
	if s.OCF.Promotable && len(nodes) > 0 {
		maps.Copy(m, action.transition.meta(cmp.Or(s.OCF.Instance, s.Name), nodes))
	}
	if n := action.notification; n != nil {
		m["notify_type"] = n.when
		m["notify_operation"] = string(n.operation)
	}
	for name, value := range s.OCF.Meta {
		m[strings.ReplaceAll(name, "-", "_")] = value
	}
	return m
}

func lsbCommand(s config.Service, call host.Call) proc.Command {
	name := string(call.Action)
	if call.Action == driver.Probe {
		name = "status"
	}
	// Without these, the script would hand the service to systemd.
	direct := []string{"SYSTEMCTL_SKIP_REDIRECT=1", "_SYSTEMCTL_SKIP_REDIRECT=1"}
	return proc.Command{Name: s.Name, Args: []string{s.LSB.Script, name}, Env: slices.Concat(call.Env, direct, variables("", s.LSB.Env)), OOMScore: host.OOMScore(&s)}
}

func variables(prefix string, values map[string]string) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, prefix+name+"="+values[name])
	}
	return env
}

// exitReason returns the last reason that an agent gave, as one short line.
func exitReason(printed string) string {
	var reason string
	for line := range strings.Lines(printed) {
		if said, ok := strings.CutPrefix(line, reasonPrefix); ok {
			reason = said
		}
	}
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	return strings.Join(strings.FieldsFunc(reason, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
