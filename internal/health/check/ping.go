package check

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"smd/internal/driver"
)

// echoes are spread over one attempt, so that one lost packet is not a bad answer.
const echoes = 3

// family is ICMP for one version of IP.
type family struct {
	raw, unprivileged, any string
	request, reply         icmp.Type
}

var (
	icmp4 = family{"ip4:icmp", "udp4", "0.0.0.0", ipv4.ICMPTypeEcho, ipv4.ICMPTypeEchoReply}
	icmp6 = family{"ip6:ipv6-icmp", "udp6", "::", ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply}
)

func ping(ctx context.Context, host string, timeout time.Duration) driver.Result {
	addresses, err := net.DefaultResolver.LookupIPAddr(ctx, host)
	if err != nil {
		return failure(err, "no such host")
	}
	f := icmp6
	if addresses[0].IP.To4() != nil {
		f = icmp4
	}
	conn, to, err := f.open(addresses[0])
	if errors.Is(err, os.ErrPermission) {
		return answer(driver.Unsure, "smd may not ping; give it CAP_NET_RAW, or put its group in net.ipv4.ping_group_range")
	} else if err != nil {
		return failure(err, "cannot open an ICMP socket")
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// A raw socket sees every ping's replies, so the payload tells ours apart.
	token := []byte(rand.Text())
	for seq := range echoes {
		err = f.echo(conn, to, &icmp.Echo{Seq: seq, Data: token}, time.Now().Add(timeout/echoes+time.Millisecond))
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	if err != nil {
		return failure(err, "no reply")
	}
	return answer(driver.Healthy, "answered a ping")
}

func (f family) open(to net.IPAddr) (*icmp.PacketConn, net.Addr, error) {
	conn, err := icmp.ListenPacket(f.raw, f.any)
	if !errors.Is(err, os.ErrPermission) {
		return conn, &to, err
	}
	conn, err = icmp.ListenPacket(f.unprivileged, f.any)
	return conn, &net.UDPAddr{IP: to.IP, Zone: to.Zone}, err
}

// echo sends one request, and waits for the reply to it or to an earlier one.
func (f family) echo(conn *icmp.PacketConn, to net.Addr, request *icmp.Echo, deadline time.Time) error {
	packet, err := (&icmp.Message{Type: f.request, Body: request}).Marshal(nil)
	if err != nil {
		return err
	}
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := conn.WriteTo(packet, to); err != nil {
		return err
	}
	for buffer := make([]byte, 256); ; {
		n, _, err := conn.ReadFrom(buffer)
		if err != nil {
			return err
		}
		m, err := icmp.ParseMessage(f.request.Protocol(), buffer[:n])
		if err != nil || m.Type != f.reply {
			continue
		}
		if reply, ok := m.Body.(*icmp.Echo); ok && bytes.Equal(reply.Data, request.Data) {
			return nil
		}
	}
}
