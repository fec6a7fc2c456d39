package ip

import (
	"context"
	"net/netip"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/wakeup"
)

// questions is how often WhoHas asks, so that a lost packet is not taken for silence.
const questions = 5

// WhoHas asks the link about every address of the services, until a host answers or the time is over.
// The result is Running with that host as its Rival, Absent after silence, and Unsure if the link cannot be asked.
func WhoHas(ctx context.Context, services []config.Service, patience time.Duration) driver.Result {
	answered := wakeup.New()
	var addresses []*Address
	for _, s := range services {
		link, err := findLink(s.IP.Interface)
		if err != nil {
			return host.Unsure(err.Error())
		}
		// The holder may have another list, if this node has missed a change.
		for _, text := range s.IP.Addresses() {
			prefix, err := netip.ParsePrefix(text)
			if err != nil {
				return host.Unsure(err.Error())
			}
			a := newAddress(host.Host{Tenure: func() host.Tenure { return host.Tenure{} }}, s, prefix)
			a.answered = answered
			a.link = link
			a.rival.asking(link.Attrs().Index)
			defer a.listen()()
			addresses = append(addresses, a)
		}
	}
	for range questions {
		for _, a := range addresses {
			if err := askWhoHas(a.link, a.prefix.Addr()); err != nil {
				return host.Unsure(err.Error())
			}
		}
		select {
		case <-answered:
			return firstAnswer(addresses)
		case <-ctx.Done():
			return host.Unsure(ctx.Err().Error())
		case <-time.After(patience / questions):
		}
	}
	return firstAnswer(addresses)
}

func firstAnswer(addresses []*Address) driver.Result {
	for _, a := range addresses {
		if mac := a.rival.lastHeard(); mac != "" {
			return driver.Result{Presence: driver.Running, Health: driver.Healthy, Rival: mac}
		}
	}
	return host.Healthy(driver.Absent)
}
