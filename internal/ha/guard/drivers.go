package guard

import (
	"fmt"

	"smd/internal/config"
	"smd/internal/services/agent"
	"smd/internal/services/driver"
	"smd/internal/services/exec"
	"smd/internal/services/host"
	"smd/internal/services/ip"
	"smd/internal/services/systemd"
)

// instanceOf picks a service's driver. It returns nil for one that this build lacks.
func instanceOf(h host.Host, s config.Service) host.Instance {
	switch {
	case s.Exec != nil:
		return exec.New(h, s)
	case s.IP != nil:
		return ip.New(h, s)
	case s.Systemd != nil:
		return systemd.New(h, s)
	case s.Agent():
		return agent.New(h, s)
	}
	return nil
}

// Preflight checks that this node has what a service needs: its programs,
// users, agents and interfaces. It starts and changes nothing.
func Preflight(s config.Service) error {
	switch {
	case s.Exec != nil:
		return exec.Preflight(s)
	case s.IP != nil:
		return ip.Preflight(s)
	case s.Systemd != nil:
		return systemd.Preflight(s)
	case s.Agent():
		return agent.Preflight(s)
	}
	return nil
}

func checkAction(kind driver.Action, s *config.Service) error {
	switch {
	case instanceOf(host.Host{}, *s) == nil:
		return fmt.Errorf("the guard has no driver for %s", s.Name)
	case kind == driver.Start, kind == driver.Stop, kind == driver.Probe:
	case (kind == driver.Promote || kind == driver.Demote) && s.Promotable():
	default:
		return fmt.Errorf("cannot %s %s", kind, s.Name)
	}
	return nil
}

func (g *guard) newInstance(u *unit) host.Instance {
	var instance host.Instance
	instance = instanceOf(host.Host{
		Procs: g.procs, Log: u.log, Lease: g.lease,
		Ended: func(r driver.Result) { g.ended(u, instance, r) },
	}, u.spec.Service)
	return instance
}
