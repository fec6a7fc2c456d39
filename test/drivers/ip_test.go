//go:build chaos

package drivers

import (
	"context"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

const ownMAC = "02:00:00:00:00:01"

// cable links eth0 to the namespace called peer.
func cable(t *testing.T) {
	sh(t, `ip netns add peer
ip link add eth0 address `+ownMAC+` type veth peer name eth0 netns peer
ip link set eth0 up; ip -n peer link set eth0 up
ip -n peer addr add 192.0.2.9/24 dev eth0; ip -n peer addr add 2001:db8::9/64 dev eth0 nodad`)
	Eventually(t, "the link is up", func() bool {
		return strings.Contains(sh(t, "ip addr show eth0"), "fe80") && strings.Contains(sh(t, "ip -n peer addr show eth0"), "fe80")
	})
}

func address(cidr string) config.Service {
	return config.Service{Name: cidr, Domain: Domain, IP: &config.IP{Address: cidr, Interface: "eth0", Announce: time.Hour}}
}

func hostOf(s config.Service) string {
	host, _, _ := strings.Cut(s.IP.Address, "/")
	return host
}

func shown(t *testing.T, s config.Service) string {
	return sh(t, "ip -o addr show dev eth0 to "+hostOf(s))
}

func eachFamily(t *testing.T, test func(*testing.T, *Daemon, config.Service)) {
	for name, cidr := range map[string]string{"IPv4": "192.0.2.2/24", "IPv6": "2001:db8::2/64"} {
		t.Run(name, func(t *testing.T) {
			if isolated(t) {
				cable(t)
				test(t, armed(t), address(cidr))
			}
		})
	}
}

// mislead points the peer's cache elsewhere, and returns a wait for an announcement to put it right.
func mislead(t *testing.T, s config.Service) (awaitCorrection func()) {
	addr := hostOf(s)
	sh(t, "ip -n peer neigh replace "+addr+" lladdr 02:00:00:00:00:66 dev eth0 nud stale")
	return func() {
		t.Helper()
		Eventually(t, "the peer learns the owner", func() bool { return strings.Contains(sh(t, "ip -n peer neigh show "+addr), ownMAC) })
	}
}

func TestAddressIsUsableAnnouncedKeptAndRemoved(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		d.Do(driver.Probe, s, driver.Absent)
		corrected := mislead(t, s)
		d.Do(driver.Start, s, driver.Running)
		if got := shown(t, s); !strings.Contains(got, s.IP.Address) || strings.Contains(got, "tentative") {
			t.Errorf("after the start: %q", got)
		}
		corrected()
		mislead(t, s)()
		for _, damage := range []string{"ip addr del " + s.IP.Address + " dev eth0", "ip link set eth0 down; ip link set eth0 up"} {
			sh(t, damage)
			Eventually(t, "it is back after "+damage, func() bool { got := shown(t, s); return got != "" && !strings.Contains(got, "tentative") })
			mislead(t, s)()
		}
		d.Do(driver.Stop, s, driver.Absent)
		if shown(t, s) != "" || d.Got(wire.Ended) {
			t.Errorf("after the stop: %q", shown(t, s))
		}
	})
}

func TestAddressEndsAtTheDeadlineAndWithAKilledGuard(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		d.Do(driver.Start, s, driver.Running)
		d.Extend(0)
		Eventually(t, "the deadline removes it", func() bool { return shown(t, s) == "" })
		d.Do(driver.Stop, s, driver.Absent)

		for _, killGuard := range []bool{true, false} {
			d.Arm()
			d.Do(driver.Start, s, driver.Running)
			Eventually(t, "the journal has it", func() bool {
				journal, _ := os.ReadFile(d.Options.Socket + ".guard/journal")
				return strings.Contains(string(journal), s.Name)
			})
			_ = syscall.Kill(d.Hello.PID, syscall.SIGSTOP)
			if killGuard {
				if err := d.KillGuard(context.Background()); err != nil || shown(t, s) != "" {
					t.Errorf("after KillGuard: %v, %q", err, shown(t, s))
				}
			}
			d.Connect()
			if shown(t, s) != "" {
				t.Errorf("a new guard left %q", shown(t, s))
			}
		}
	})
}

func TestKernelExpiresTheAddressOnlyAfterTheLease(t *testing.T) {
	eachFamily(t, func(t *testing.T, d *Daemon, s config.Service) {
		d.Do(driver.Start, s, driver.Running)
		deadline := d.Extend(4 * time.Second)
		Eventually(t, "the lifetime follows the lease", func() bool { return regexp.MustCompile(`valid_lft \dsec`).MatchString(shown(t, s)) })
		// Frozen, since the sentinel would remove the address of a guard that was killed.
		_ = syscall.Kill(d.Hello.PID, syscall.SIGSTOP)
		Eventually(t, "the kernel removes it", func() bool { return shown(t, s) == "" })
		if early := deadline.Sub(clock.Now()); early > 0 {
			t.Errorf("it expired %s before the deadline", early)
		}
	})
}

func TestRemovalSparesTheSubnetsOtherAddresses(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	sh(t, "for c in all eth0; do echo 0 >/proc/sys/net/ipv4/conf/$c/promote_secondaries; done")
	d, s := armed(t), address("192.0.2.2/24")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "ip addr add 192.0.2.1/24 dev eth0")
	d.Do(driver.Stop, s, driver.Absent)
	if shown(t, address("192.0.2.1/24")) == "" {
		t.Error("the node's own address went with it")
	}
}

func TestAddressThatFailedDuplicateDetectionIsRenewed(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	d, s := armed(t), address("2001:db8::9/64")
	sh(t, "ip addr add 2001:db8::9/64 dev eth0")
	Eventually(t, "the duplicate is detected", func() bool { return strings.Contains(shown(t, s), "dadfailed") })
	if r := d.Try(driver.Probe, s); r.OK() || r.Presence != driver.Running {
		t.Errorf("the probe says %+v", r)
	}
	d.Do(driver.Start, s, driver.Running)
	if got := shown(t, s); got == "" || strings.Contains(got, "tentative") {
		t.Errorf("got %q", got)
	}
}

func TestLeftoverIsFoundAndMissingInterfaceNamed(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	d, s := armed(t), address("192.0.2.2/24")
	sh(t, "ip addr add 192.0.2.2/32 dev eth0 valid_lft 30 preferred_lft 30")
	d.Do(driver.Probe, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
	if shown(t, s) != "" {
		t.Error("the leftover is still there")
	}
	d.Do(driver.Start, s, driver.Running)
	sh(t, "ip link del eth0")
	if r := d.Event(wire.Ended).Result; !strings.Contains(r.Reason, `no interface "eth0"`) || guard.Preflight(s) == nil {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
}

func TestAddressIsKeptAcrossAnUpgrade(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	d, s := New(t), address("192.0.2.2/24")
	upgrade := d.StartOldGuard()
	d.Arm()
	d.Do(driver.Start, s, driver.Running)
	upgrade()
	if shown(t, s) == "" {
		t.Error("the upgrade removed it")
	}
	// A flush would look again, and fail if the address were back already.
	sh(t, "ip addr del 192.0.2.2/24 dev eth0")
	Eventually(t, "it is back", func() bool { return shown(t, s) != "" })
}

// holder starts a guard that holds an address on an interface under an epoch, with a long lease.
func holder(t *testing.T, s config.Service, link, clusterID string, epoch uint64) *Daemon {
	d := Start(t)
	d.Call(wire.Request{Op: wire.Configure, Settings: &wire.Settings{Node: link, ClusterID: clusterID}})
	d.Epoch = epoch - 1
	d.Arm()
	s.IP = &config.IP{Address: s.IP.Address, Interface: link, Announce: time.Hour}
	d.Call(d.Request(driver.Start, s)) // a successor's answer can come so soon that it cuts the start short
	return d
}

func TestAHolderWhoseRenewalIsLateAsksForItsSuccessor(t *testing.T) {
	for _, cidr := range []string{"192.0.2.2/24", "2001:db8::2/64"} {
		t.Run(cidr[:3], func(t *testing.T) {
			if !isolated(t) {
				return
			}
			sh(t, "ip link add eth0 type veth peer name eth1; ip link set eth0 up; ip link set eth1 up")
			s := address(cidr)
			// Neither knows its cluster yet, so their first announcements have no seal. The next are far apart.
			old, next := holder(t, s, "eth0", "", 5), holder(t, s, "eth1", "", 6)
			time.Sleep(3300 * time.Millisecond)
			next.Call(wire.Request{Op: wire.Configure, Settings: &wire.Settings{ClusterID: "ours"}})
			old.Call(wire.Request{Op: wire.Configure, Settings: &wire.Settings{ClusterID: "ours", Renew: 50 * time.Millisecond}})
			old.Call(wire.Request{Op: wire.Extend, Grant: ha.Grant{Session: old.Session(), Deadline: clock.Now().Add(2 * time.Second)}})
			if why := old.Event(wire.Lapsed).Refused; !strings.Contains(why, "under epoch 6") {
				t.Errorf("the lease has run to its end, and lapsed because %q", why)
			}
		})
	}
}

func TestAHolderYieldsOnlyToALaterEpochOfItsOwnCluster(t *testing.T) {
	for _, cidr := range []string{"192.0.2.2/24", "2001:db8::2/64"} {
		t.Run(cidr[:3], func(t *testing.T) {
			if !isolated(t) {
				return
			}
			sh(t, "ip link add eth0 type veth peer name eth1; ip link set eth0 up; ip link set eth1 up")
			s := address(cidr)
			old := holder(t, s, "eth0", "ours", 5)
			holder(t, s, "eth1", "theirs", 9).Do(driver.Stop, s, driver.Absent)
			holder(t, s, "eth1", "ours", 4).Event(wire.Lapsed) // it is answered, and yields itself
			Eventually(t, "the predecessor's address is gone", func() bool { return !strings.Contains(sh(t, "ip addr show eth1"), cidr) })
			old.Extend(time.Minute)

			holder(t, s, "eth1", "ours", 6)
			if why := old.Event(wire.Lapsed).Refused; !strings.Contains(why, "under epoch 6") {
				t.Errorf("the lease has lapsed because %q", why)
			}
			Eventually(t, "the address is gone", func() bool { return shown(t, s) == "" })
		})
	}
}
