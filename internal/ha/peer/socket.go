package peer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A connection is dead when data or a keep-alive goes unanswered this long.
// Without a limit, TCP's backoff would keep a healed link silent for minutes.
const (
	streamDeadTimeout = 5 * time.Second
	meshDeadTimeout   = time.Second
)

func setDeadTimeout(conn net.Conn, timeout time.Duration) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	// These fail only on a connection that is closed already.
	_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 5})
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = setOption(raw, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	}
}

// leastRoundTrip is the shortest that the kernel has seen on a connection, or zero if it has seen none.
func leastRoundTrip(conn net.Conn) (least time.Duration) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // fails only on a connection that is closed already
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil && info.Min_rtt != math.MaxUint32 {
			least = time.Duration(info.Min_rtt) * time.Microsecond
		}
	})
	return least
}

func setOption(raw syscall.RawConn, level, option, value int) error {
	var inner error
	err := raw.Control(func(fd uintptr) { inner = unix.SetsockoptInt(int(fd), level, option, value) })
	return errors.Join(err, inner)
}

// bindAddress is where to listen for an address. A host name means every
// interface, since a host often resolves its own name to loopback.
func bindAddress(address string) string {
	host, port, err := net.SplitHostPort(address)
	if _, notIP := netip.ParseAddr(host); err != nil || notIP == nil {
		return address
	}
	if host == "localhost" {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return ":" + port
}

// checkLocal catches a daemon that was started under another node's name.
func checkLocal(self string, addresses []string) error {
	if len(addresses) == 0 {
		return fmt.Errorf("node %s has no address in the config", self)
	}
	for _, address := range addresses {
		host, _, err := net.SplitHostPort(bindAddress(address))
		if err != nil {
			return err
		}
		probe, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", net.JoinHostPort(host, "0"))
		if err == nil {
			return probe.Close()
		}
	}
	return fmt.Errorf("this machine does not have the address of node %s (%s): check --node and the config",
		self, strings.Join(addresses, ", "))
}

// bind makes the open ports match the node's addresses.
func (n *Network) bind() error {
	var want []string
	for _, address := range n.ownAddresses() {
		want = append(want, bindAddress(address))
	}
	want = slices.DeleteFunc(slices.Clone(want), func(address string) bool {
		host, port, _ := net.SplitHostPort(address)
		return host != "" && slices.Contains(want, ":"+port)
	})
	var errs error
	for address, port := range n.ports {
		if !slices.Contains(want, address) {
			errs = errors.Join(errs, port.Close())
			delete(n.ports, address)
		}
	}
	// Free binding lets a link come up after the daemon has.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return setOption(raw, unix.IPPROTO_IP, unix.IP_FREEBIND, 1)
	}}
	config.SetMultipathTCP(false)
	for _, address := range want {
		if n.ports[address] != nil {
			continue
		}
		port, err := config.Listen(n.ctx, "tcp", address)
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("cannot open the port for peers: %w", err))
			continue
		}
		n.ports[address] = port
		go n.accept(port)
	}
	return errs
}

// CanListen says why this machine could not take peers at an address.
func CanListen(address string) error {
	port, err := new(net.ListenConfig).Listen(context.Background(), "tcp", bindAddress(address))
	if err != nil {
		return err
	}
	return port.Close()
}
