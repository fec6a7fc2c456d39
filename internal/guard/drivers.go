package guard

import (
	"errors"
	"io/fs"

	"al.essio.dev/pkg/shellescape"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/agent"
	"smd/internal/driver/exec"
	"smd/internal/driver/host"
	"smd/internal/driver/ip"
	"smd/internal/driver/replica"
	"smd/internal/driver/systemd"
	"smd/internal/guard/core"
)

// runner is the part of a driver kind that touches the machine.
type runner struct {
	instance  func(host.Host, config.Service) host.Instance
	preflight func(config.Service) error
	// probe is a command with which an operator looks for what preflight wants.
	probe func(config.Service) []string
	// keepsOutput says that only smd has the service's output, so that it is saved and passed to the journal.
	keepsOutput bool
}

// runners has an entry for each of config.DriverKinds.
var runners = map[string]runner{
	"exec":    {exec.New, exec.Preflight, func(s config.Service) []string { return []string{"type", s.Exec.Command[0]} }, true},
	"ip":      {ip.New, ip.Preflight, func(s config.Service) []string { return []string{"ip", "link", "show", s.IP.Interface} }, false},
	"systemd": {systemd.New, systemd.Preflight, func(s config.Service) []string { return []string{"systemctl", "status", s.Systemd.Unit} }, false},
	"ocf":     {agent.New, agent.Preflight, func(s config.Service) []string { return []string{"ls", "-lL", agent.Path(s.OCF)} }, false},
	"lsb":     {agent.New, agent.Preflight, func(s config.Service) []string { return []string{"ls", "-lL", s.LSB.Script} }, false},
}

// instanceOf makes a service's driver. The service must have passed core.CheckAction.
func instanceOf(h host.Host, s config.Service) host.Instance {
	instance := runners[s.Kind()].instance(h, s)
	if s.Promotable() {
		return replica.New(h, s, instance)
	}
	return instance
}

// Preflight checks that this node has what a service needs: its programs,
// users, agents and interfaces. It starts and changes nothing.
func Preflight(s config.Service) error {
	if err := core.CheckAction(driver.Start, &s); err != nil {
		return err
	}
	return errors.Join(runners[s.Kind()].preflight(s), replica.Preflight(s))
}

// Probe gives a command that looks for what a service lacks, by the error of its Preflight.
func Probe(s config.Service, lack error) string {
	if missing, ok := errors.AsType[*fs.PathError](lack); ok {
		return shellescape.QuoteCommand([]string{"ls", "-lL", missing.Path})
	}
	return shellescape.QuoteCommand(runners[s.Kind()].probe(s))
}
