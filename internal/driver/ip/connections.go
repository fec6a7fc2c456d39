package ip

import (
	"encoding/binary"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// The layout of struct inet_diag_sockid, which follows four bytes in each answer and eight in each request.
const (
	socketIDSize   = 48
	socketIDSource = 4
	socketIDRemote = 20
)

// connected has a bit for each TCP state in which a client may wait: established, half open, and half closed.
const connected = 1<<unix.BPF_TCP_ESTABLISHED | 1<<unix.BPF_TCP_SYN_RECV | 1<<unix.BPF_TCP_CLOSE_WAIT

// resetConnections ends the TCP connections to the addresses, while these are still there to send the resets from.
// A client of a program that outlives the move would otherwise wait for ever. It is a courtesy, so errors are dropped.
func (s *Service) resetConnections() {
	held := map[netip.Addr]bool{}
	families := map[uint8]bool{}
	for _, a := range s.addresses {
		if !a.maintained || a.service.Domain == "" || !a.refuseNewConnections() {
			continue
		}
		held[a.prefix.Addr()] = true
		// An IPv6 socket can serve an IPv4 address too.
		families[unix.AF_INET6] = true
		if a.prefix.Addr().Is4() {
			families[unix.AF_INET] = true
		}
	}
	for family := range families {
		sockets, _ := askAboutSockets(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, family, make([]byte, socketIDSize))
		for _, socket := range sockets {
			id := socket[4:][:socketIDSize]
			if held[addressIn(id[socketIDSource:], family)] || held[addressIn(id[socketIDRemote:], family)] {
				_, _ = askAboutSockets(nl.SOCK_DESTROY, unix.NLM_F_ACK, family, id)
			}
		}
	}
}

// refuseNewConnections takes away the route by which the kernel delivers to the address. A client that
// connects again as soon as it is reset would otherwise be accepted here once more. It reports whether the
// node still has the address: once that has moved, a connection to it may be a good one to the next holder.
func (a *Address) refuseNewConnections() (held bool) {
	a.end()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.link == nil || a.removed {
		return false
	}
	addr := a.prefix.Addr()
	route := &netlink.Route{
		LinkIndex: a.link.Attrs().Index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_NOWHERE,
		Dst: network(netip.PrefixFrom(addr, addr.BitLen())),
	}
	_ = netlink.RouteDel(route)
	return true
}

func addressIn(field []byte, family uint8) netip.Addr {
	if family == unix.AF_INET {
		return netip.AddrFrom4([4]byte(field))
	}
	return netip.AddrFrom16([16]byte(field)).Unmap()
}

// askAboutSockets sends a struct inet_diag_req_v2. The library's own calls cannot end an IPv6 socket.
func askAboutSockets(verb, flags int, family uint8, id []byte) ([][]byte, error) {
	request := nl.NewNetlinkRequest(verb, flags)
	request.AddRawData(binary.NativeEndian.AppendUint32([]byte{family, unix.IPPROTO_TCP, 0, 0}, connected))
	request.AddRawData(id)
	return request.Execute(unix.NETLINK_INET_DIAG, 0)
}
