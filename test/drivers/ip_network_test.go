//go:build chaos

package drivers

import (
	"errors"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netns"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
)

func TestAnAddressOfTheMachinesOwnIsNeverRemoved(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		for _, lifetime := range []string{"forever", "3600"} {
			sh(t, "ip addr replace "+s.IP.Address+" dev eth0 preferred_lft "+lifetime+" valid_lft "+lifetime)
			if err := guard.Preflight(s); err == nil || !strings.Contains(err.Error(), "ip addr del "+s.IP.Address+" dev eth0") {
				t.Errorf("the trial of a config says %v", err)
			}
			for _, action := range []driver.Action{driver.Stop, driver.Start, driver.Stop} {
				if r := d.Try(action, s); r.OK() || shown(t, s) == "" {
					t.Errorf("with a lifetime of %s, the %s says %+v and leaves %q", lifetime, action, r, shown(t, s))
				}
			}
		}
		sh(t, "ip addr del "+s.IP.Address+" dev eth0")
		d.Do(driver.Stop, s, driver.Absent)

		s.Domain = ""
		d.Do(driver.Start, s, driver.Running)
		if err := guard.Preflight(s); err != nil {
			t.Errorf("an all-active address of smd's own is refused: %v", err)
		}
		d.Do(driver.Stop, s, driver.Absent)
		sh(t, "ip addr add "+s.IP.Address+" dev eth0")
		if guard.Preflight(s) == nil || d.Try(driver.Stop, s).OK() {
			t.Error("an all-active service takes the machine's address for its own")
		}
		sh(t, "ip addr del "+s.IP.Address+" dev eth0")
	})
}

func TestAStrayCopyBesideTheMachinesOwnAddressIsRemoved(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		first := address(strings.Replace(s.IP.Address, "2/", "1/", 1))
		sh(t, "ip addr add "+first.IP.Address+" dev eth0; ip addr add "+s.IP.Address+" dev eth0")
		if r := d.Try(driver.Stop, first); r.OK() || shown(t, first) == "" {
			t.Errorf("of the first address, the stop says %+v", r)
		}
		if guard.Preflight(s) == nil {
			t.Error("a config may claim an address that the machine has")
		}
		d.Do(driver.Stop, s, driver.Absent)
		if shown(t, s) != "" {
			t.Error("the stray copy is still there")
		}
		sh(t, "ip addr del "+first.IP.Address+" dev eth0")
	})
}

func TestAGatewayStaysARouterToItsClients(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	sh(t, "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding")
	d, s := armed(t), address("fe80::1/64")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "ip -n peer neigh replace fe80::1 lladdr 02:00:00:00:00:66 dev eth0 nud stale router")
	var entry string
	Eventually(t, "the client hears an announcement", func() bool {
		entry = sh(t, "ip -n peer neigh show fe80::1")
		return strings.Contains(entry, ownMAC)
	})
	if !strings.Contains(entry, "router") {
		t.Errorf("the client has %q", entry)
	}
}

func TestAnIPv6AddressIsTheNodesSourceOnlyOnRequest(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	sh(t, "ip addr add 2001:db8::1/64 dev eth0 nodad")
	d, s := armed(t), address("2001:db8::8/64")
	for source, want := range map[bool]string{false: "src 2001:db8::1 ", true: "src 2001:db8::8 "} {
		s.IP.Source = source
		d.Do(driver.Start, s, driver.Running)
		if got := sh(t, "ip route get 2001:db8::9"); !strings.Contains(got, want) {
			t.Errorf("with source %t: %s", source, got)
		}
		d.Do(driver.Stop, s, driver.Absent)
	}
}

func TestAStartWaitsForALateCard(t *testing.T) {
	if !isolated(t) {
		return
	}
	d, s := armed(t), address("192.0.2.2/24")
	made := time.AfterFunc(300*time.Millisecond, func() { sh(t, "ip link add eth0 type veth peer name eth1") })
	defer made.Stop()
	d.Do(driver.Start, s, driver.Running)
	if shown(t, s) == "" {
		t.Error("the card has no address")
	}
}

func TestAnotherHostIsNamedForAsLongAsItAnswers(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		const rival = "02:00:00:00:00:77"
		// A second card of the machine's own answers for the address too, and is no rival.
		sh(t, `ip -n peer link add br0 address `+rival+` type bridge; ip -n peer link set br0 up; ip -n peer link set eth0 master br0
ip link add eth1 type veth peer name eth1 netns peer; ip link set eth1 up; ip -n peer link set eth1 up master br0`)
		s.IP.Announce = 200 * time.Millisecond
		d.Do(driver.Start, s, driver.Running)
		for range 25 {
			time.Sleep(100 * time.Millisecond)
			if r := d.Try(driver.Probe, s); r.Rival != "" {
				t.Fatalf("without a rival, the probe says %+v", r)
			}
		}
		sh(t, "ip -n peer addr add "+s.IP.Address+" dev br0 nodad 2>/dev/null")
		Eventually(t, "the probe names the rival", func() bool { return d.Try(driver.Probe, s).Rival == rival })
		d.Event(wire.Changed)
		sh(t, "ip -n peer addr del "+s.IP.Address+" dev br0")
		Eventually(t, "the probe is content", func() bool { return d.Try(driver.Probe, s).Health == driver.Healthy })
	})
}

// dialFromPeer connects from the other end of the cable.
func dialFromPeer(address string, patience time.Duration) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // the thread ends with the goroutine
		var peer netns.NsHandle
		peer, err = netns.GetFromName("peer")
		if err != nil {
			return
		}
		defer peer.Close()
		err = netns.Set(peer)
		if err == nil {
			conn, err = net.DialTimeout("tcp", address, patience)
		}
	}()
	<-done
	return conn, err
}

func TestAStopResetsTheClientsOfAProgramThatStays(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		sh(t, "ip addr add 192.0.2.1/24 dev eth0")
		proxy, err := net.Listen("tcp", ":8080")
		if err != nil {
			t.Fatal(err)
		}
		defer proxy.Close()
		d.Do(driver.Start, s, driver.Running)
		wait := func(host string) <-chan error {
			conn, err := dialFromPeer(net.JoinHostPort(host, "8080"), 5*time.Second)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			ended := make(chan error, 1)
			go func() {
				_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
				_, err := conn.Read(make([]byte, 1))
				ended <- err
			}()
			return ended
		}
		floating, own := wait(hostOf(s)), wait("192.0.2.1")
		d.Do(driver.Stop, s, driver.Absent)
		if err := <-floating; !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the client of the floating address got %v", err)
		}
		if err := <-own; errors.Is(err, syscall.ECONNRESET) {
			t.Error("the client of the node's own address was reset too")
		}
		d.Do(driver.Start, s, driver.Running)
		wait(hostOf(s))
	})
}

func TestAListOfAddressesMovesWithItsLabelAndRoutes(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	sh(t, "ip addr add 192.0.2.1/24 dev eth0; ip route add 198.51.100.0/24 via 192.0.2.9 metric 5")
	d, s := armed(t), address("192.0.2.2/24")
	s.IP.More = []string{"192.0.2.3/24", "2001:db8::2/64"}
	s.IP.Label = "eth0:vip"
	s.IP.Routes = []config.Route{
		{To: "198.51.100.0/24", Via: "192.0.2.9", Source: "192.0.2.3"}, {To: "203.0.113.0/24"},
		{To: "0.0.0.0/0", Via: "192.0.2.9", Table: 7}, {To: "::/0", Via: "2001:db8::9", Metric: 9},
	}
	routes := func() int { return strings.Count(sh(t, "ip route show table all"), "proto 115") }
	d.Do(driver.Start, s, driver.Running)
	if got := sh(t, "ip -o addr show label eth0:vip"); strings.Count(got, "inet ") != 2 || routes() != 4 {
		t.Errorf("the addresses are\n%s\nand the routes\n%s", got, sh(t, "ip route show table all"))
	}
	d.Do(driver.Start, s, driver.Running)
	sh(t, "ip link set eth0 down; ip link set eth0 up; ip route add 198.51.100.0/24 via 192.0.2.9 metric 5")
	Eventually(t, "all is back", func() bool { return routes() == 4 && d.Try(driver.Probe, s).Health == driver.Healthy })
	d.Extend(0)
	Eventually(t, "the deadline removes all", func() bool { return routes() == 0 && !strings.Contains(sh(t, "ip addr"), "dynamic") })
	d.Do(driver.Stop, s, driver.Absent)

	d.Arm()
	s.IP.Routes = []config.Route{{To: "198.51.100.0/24", Via: "192.0.2.9", Metric: 5}}
	if r := d.Try(driver.Start, s); !strings.Contains(r.Reason, "a route of its own") || guard.Preflight(s) == nil || shown(t, s) != "" || sh(t, "ip route show 198.51.100.0/24") == "" {
		t.Errorf("with a route that the node has, the start says %+v", r)
	}
}
