// Package ip runs floating addresses, and the routes that move with them, as a service.
package ip

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
)

// Service is one life of an ip service.
type Service struct {
	addresses []*Address
	routes    *routes
	invalid   error
}

// New returns a service of which nothing has been added.
func New(h host.Host, spec config.Service) host.Instance { return newService(h, spec) }

func newService(h host.Host, spec config.Service) *Service {
	s := &Service{routes: &routes{ip: spec.IP}}
	for _, text := range spec.IP.Addresses() {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return &Service{routes: &routes{ip: &config.IP{}}, invalid: err}
		}
		s.addresses = append(s.addresses, newAddress(h, spec, prefix))
	}
	// A link that comes back has lost its routes, and its addresses are announced again.
	s.addresses[0].announced = func() {
		if s.routes.restore() {
			h.Changed()
		}
	}
	return s
}

// Preflight checks that this node has the interface, and that no address or route is the machine's own.
func Preflight(spec config.Service) error {
	s := newService(host.Host{}, spec)
	for _, a := range s.addresses {
		a.noteAsked()
		seen, err := a.observe()
		switch {
		case errors.Is(err, errNoInterface) && len(spec.Needs) > 0:
			return nil // one of its needs may make it
		case err != nil:
			return err
		case a.foreign(seen) != nil:
			return a.foreign(seen)
		}
	}
	return s.routes.checkClashes()
}

// Do implements host.Instance.
func (s *Service) Do(ctx context.Context, call host.Call) driver.Result {
	if s.invalid != nil {
		return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: s.invalid.Error(), Hopeless: true}
	}
	for _, a := range s.addresses {
		a.noteAsked()
	}
	switch call.Action {
	case driver.Start:
		return s.start(ctx, call)
	case driver.Stop:
		s.resetConnections()
		if err := s.Kill(ctx); err != nil {
			return host.Failed(driver.Unknown, err.Error())
		}
		return host.Healthy(driver.Absent)
	default:
		return s.probe()
	}
}

func (s *Service) start(ctx context.Context, call host.Call) driver.Result {
	r := host.Healthy(driver.Running)
	for _, a := range s.addresses {
		if started := a.start(ctx, call); r.OK() && started.Health != driver.Healthy {
			r = started
		}
		if !r.OK() {
			break
		}
	}
	if r.OK() {
		if err := s.routes.add(); err != nil {
			r = host.Failed(driver.Absent, err.Error())
		}
	}
	if !r.OK() && s.Kill(ctx) != nil {
		r.Presence = driver.Unknown
	}
	return r
}

// probe gives the worst that it finds of any address.
func (s *Service) probe() driver.Result {
	worst := host.Healthy(driver.Running)
	var missing []*Address
	for _, a := range s.addresses {
		switch r := a.probe(); {
		case r.Presence == driver.Absent:
			missing = append(missing, a)
		case !r.OK():
			return r
		case worst.Health == driver.Healthy:
			worst = r
		}
	}
	switch trouble := s.routes.trouble(); {
	case len(missing) == len(s.addresses):
		return host.Healthy(driver.Absent)
	case len(missing) > 0:
		return host.Failed(driver.Running, missing[0].prefix.String()+" is missing from "+s.routes.ip.Interface)
	case trouble != nil && worst.Health == driver.Healthy:
		return degraded(trouble.Error())
	}
	return worst
}

// Kill implements host.Killer. The addresses go first, since only they can be held twice.
func (s *Service) Kill(context.Context) (err error) {
	s.Close()
	for _, a := range slices.Backward(s.addresses) {
		a.removeAsAdded()
	}
	for _, a := range s.addresses {
		err = cmp.Or(err, a.remove())
	}
	return errors.Join(err, s.routes.remove())
}

// Close implements host.Instance.
func (s *Service) Close() {
	for _, a := range s.addresses {
		a.end()
	}
}

// Save implements host.Instance.
func (s *Service) Save() (host.Saved, bool) { return host.Saved{}, true }

// Resume implements host.Instance.
func (s *Service) Resume(saved host.Saved) {
	if !saved.Up {
		return
	}
	s.routes.wanted = true
	for _, a := range s.addresses {
		a.resume()
	}
}
