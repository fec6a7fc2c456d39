//go:build chaos

// Package checks tests the health checks that need a network of their own.
package checks

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/health/check"
	"smd/test/rig"
)

// run makes a check on a host, with or without the right to raw sockets.
func run(t *testing.T, h *rig.Host, c config.Check, raw bool) (r driver.Result) {
	t.Helper()
	c.Timeout = 300 * time.Millisecond
	err := h.Do(func() error {
		header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		var all [2]unix.CapUserData
		if err := unix.Capget(&header, &all[0]); err != nil {
			return err
		}
		fewer := all
		if !raw {
			fewer[0].Effective &^= 1 << unix.CAP_NET_RAW
		}
		if err := unix.Capset(&header, &fewer[0]); err != nil { // for this thread alone
			return err
		}
		r = check.Run(t.Context(), c, check.Env{})
		return unix.Capset(&header, &all[0])
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestLinkAndGatewayChecksFollowTheCable(t *testing.T) {
	c := rig.New(t, rig.Options{})
	host, gateway := c.Nodes[0].Host, c.Client
	await := func(check config.Check, raw bool, health driver.Health, reason string) {
		t.Helper()
		var r driver.Result
		if !rig.Poll(20*time.Second, func() bool {
			r = run(t, host, check, raw)
			return r.Health == health && strings.Contains(r.Reason, reason)
		}) {
			t.Fatalf("got %s, %q; want %s, %q", r.Health, r.Reason, health, reason)
		}
	}
	host.MustRun("ip", "address", "add", "fd99::2/64", "dev", "eth0", "nodad")
	gateway.MustRun("ip", "address", "add", "fd99::1/64", "dev", "eth0", "nodad")
	link, v4, v6 := config.Check{Link: "eth0"}, config.Check{Gateway: gateway.IP}, config.Check{Gateway: "fd99::1"}

	await(v4, false, driver.Unsure, "ping_group_range")
	host.MustRun("sh", "-c", "echo 0 0 > /proc/sys/net/ipv4/ping_group_range")
	for _, raw := range []bool{true, false} {
		await(v4, raw, driver.Healthy, "answered")
		await(v6, raw, driver.Healthy, "answered")
	}

	gateway.Unplug(0)
	await(v4, true, driver.Unsure, "no answer within 300ms")
	await(v6, false, driver.Unsure, "no answer within 300ms")
	await(link, false, driver.Healthy, "has carrier")
	host.Unplug(0)
	await(link, false, driver.Failed, "no carrier")
	host.MustRun("ip", "link", "set", "eth0", "down")
	await(link, false, driver.Failed, "the interface is down")
	await(v4, true, driver.Failed, "unreachable")
}
