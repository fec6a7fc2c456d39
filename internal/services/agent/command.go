package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/proc"
)

const (
	defaultRoot  = "/usr/lib/ocf"
	reasonPrefix = "ocf-exit-reason:"
	maxReason    = 200
	maxSecret    = 64 << 10
)

func ocfRoot() string {
	root, _ := filepath.Abs(cmp.Or(os.Getenv("OCF_ROOT"), defaultRoot))
	return root
}

func agentPath(o *config.OCF) string {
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
		"OCF_RESOURCE_INSTANCE=" + cmp.Or(s.OCF.Instance, s.Name), "OCF_RESOURCE_PROVIDER=" + s.OCF.Provider, "OCF_RESOURCE_TYPE=" + s.OCF.Type,
	}
}

// ocfCommand also returns the secrets that it has read.
func ocfCommand(ctx context.Context, s config.Service, call host.Call, started bool) (proc.Command, []string, error) {
	makeStateDir()
	name := actionName(s.OCF, call.Action)
	env := slices.Concat(call.Env, baseEnv(s), variables("OCF_RESKEY_CRM_meta_", meta(s, call, started)), variables("OCF_RESKEY_", s.OCF.Params))
	var secrets []string
	for param, file := range s.OCF.ParamFiles {
		secret, err := proc.Abandonable(ctx, func() (string, error) { return readSecret(file) })
		if err != nil && (call.Action == driver.Start || call.Action == driver.Promote) {
			return proc.Command{}, nil, fmt.Errorf("cannot read the parameter %s: %w", param, err)
		}
		// A lost secret must not keep a service from being found or stopped.
		if env = append(env, "OCF_RESKEY_"+param+"="+secret); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return proc.Command{Name: s.Name, Args: []string{agentPath(s.OCF), name}, Env: env}, secrets, nil
}

func readSecret(path string) (string, error) {
	data, err := host.ReadFile(path, maxSecret)
	return strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n"), err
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
func meta(s config.Service, call host.Call, started bool) map[string]string {
	m := map[string]string{
		"name": actionName(s.OCF, call.Action), "interval": "0",
		"timeout": strconv.FormatInt(call.Timeout.Milliseconds(), 10),
	}
	// An interval of zero tells the agent that this is a probe, where what it needs may be missing.
	if call.Action == driver.Probe && started {
		m["interval"] = strconv.FormatInt(max(s.OCF.Monitor.Interval.Milliseconds(), 1), 10)
	}
	for _, v := range call.Env {
		if node, ok := strings.CutPrefix(v, "SMD_NODE="); ok {
			m["on_node"] = node
		}
	}
	if s.OCF.Promotable {
		maps.Copy(m, map[string]string{
			"promotable": "true", "promoted_max": "1", "promoted_node_max": "1", "master_max": "1", "master_node_max": "1",
			"clone_max": "2", "clone_node_max": "1", "globally_unique": "false",
		})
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
	return proc.Command{Name: s.Name, Args: []string{s.LSB.Script, name}, Env: slices.Concat(call.Env, direct, variables("", s.LSB.Env))}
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
