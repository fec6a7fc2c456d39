package ip

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"smd/internal/config"
)

// routeProtocol marks smd's routes, so that it removes no other. No routing daemon is assigned this number.
const routeProtocol = 115

// routes is those of one service.
type routes struct {
	ip *config.IP

	// mu orders every addition before the removal.
	mu              sync.Mutex
	wanted, removed bool
	// failure is why the last try to put them back failed.
	failure error
}

func (r *routes) add() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = !r.removed
	return r.addMissing()
}

// restore puts back those that have gone, and reports whether it has begun or ceased to fail.
func (r *routes) restore() (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failed := r.failure != nil
	r.failure = r.addMissing()
	return failed != (r.failure != nil)
}

func (r *routes) trouble() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

func (r *routes) addMissing() error {
	if !r.wanted || len(r.ip.Routes) == 0 {
		return nil
	}
	link, err := findLink(r.ip.Interface)
	if err != nil {
		return err
	}
	for _, spec := range r.ip.Routes {
		err := netlink.RouteAdd(kernelRoute(spec, link.Attrs().Index))
		if errors.Is(err, unix.EEXIST) {
			err = clash(spec)
		} else if err != nil {
			err = fmt.Errorf("cannot add the route to %s: %w", spec.To, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *routes) checkClashes() (err error) {
	for _, spec := range r.ip.Routes {
		err = cmp.Or(err, clash(spec))
	}
	return err
}

// clash returns an error if the node has a route of its own in the place of one.
func clash(spec config.Route) error {
	const defaultIPv6Metric = 1024
	route := kernelRoute(spec, 0)
	family, metric := netlink.FAMILY_V6, cmp.Or(spec.Metric, defaultIPv6Metric)
	if route.Dst.IP.To4() != nil {
		family, metric = netlink.FAMILY_V4, spec.Metric
	}
	found, _ := netlink.RouteListFiltered(family, route, netlink.RT_FILTER_TABLE)
	if slices.ContainsFunc(found, func(other netlink.Route) bool {
		return other.Protocol != routeProtocol && other.Priority == metric && other.Dst.String() == route.Dst.String()
	}) {
		return fmt.Errorf("the node has a route of its own to %s with the same metric; give one of them another metric", spec.To)
	}
	return nil
}

func (r *routes) remove() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = false
	r.removed = true
	if len(r.ip.Routes) == 0 {
		return nil
	}
	link, err := findLink(r.ip.Interface)
	if errors.Is(err, errNoInterface) {
		return nil // they went with it
	} else if err != nil {
		return err
	}
	for _, spec := range slices.Backward(r.ip.Routes) {
		route := kernelRoute(spec, link.Attrs().Index)
		route.Src = nil // the kernel may have taken it from the route, together with the address
		if failed := netlink.RouteDel(route); failed != nil && !errors.Is(failed, unix.ESRCH) {
			err = errors.Join(err, fmt.Errorf("cannot remove the route to %s: %w", spec.To, failed))
		}
	}
	return err
}

func kernelRoute(spec config.Route, link int) *netlink.Route {
	_, to, _ := net.ParseCIDR(spec.To) // the config has checked it
	route := &netlink.Route{
		LinkIndex: link, Dst: to, Gw: net.ParseIP(spec.Via), Src: net.ParseIP(spec.Source),
		Priority: spec.Metric, Table: spec.Table, Protocol: routeProtocol,
	}
	if route.Table == 0 {
		route.Table = unix.RT_TABLE_MAIN
	}
	if route.Gw == nil {
		route.Scope = netlink.SCOPE_LINK
	}
	return route
}
