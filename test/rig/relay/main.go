// Relay holds back the IPv4 packets that arrive on a tun device, its file 3, and sends them on through a raw socket, its file 4.
//
// Its argument is the start of a path. With a destination's address added, that names a file which holds the delay.
// It is a program of its own so that a busy test does not stall it, which would cut the network.
package main

import (
	"log"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	tunFD = 3
	rawFD = 4
)

type delayed struct {
	packet []byte
	due    time.Time
}

func main() {
	log.SetFlags(log.Lmicroseconds)
	tun := os.NewFile(tunFD, "tun")
	queues := map[netip.Addr]chan delayed{}
	for {
		packet := make([]byte, 1500)
		size, err := tun.Read(packet)
		if err != nil {
			log.Fatal(err)
		}
		if packet[0]>>4 != 4 {
			continue
		}
		to := netip.AddrFrom4([4]byte(packet[16:20]))
		if queues[to] == nil {
			queues[to] = make(chan delayed, 4096)
			go sendOn(to, queues[to])
		}
		text, _ := os.ReadFile(os.Args[1] + to.String()) // without the file there is no delay
		lag, _ := time.ParseDuration(string(text))
		queues[to] <- delayed{packet[:size], time.Now().Add(lag)}
	}
}

func sendOn(to netip.Addr, queue <-chan delayed) {
	notable := 100 * time.Millisecond
	for d := range queue {
		time.Sleep(time.Until(d.due))
		// A failure's report must tell a stall here from a fault of smd.
		if late := time.Since(d.due); late > notable {
			notable = 2 * late
			log.Printf("a packet to %s is %s late", to, late.Round(time.Millisecond))
		}
		// A packet that cannot be sent is lost, as on any network.
		_ = unix.Sendto(rawFD, d.packet, unix.MSG_DONTWAIT, &unix.SockaddrInet4{Addr: to.As4()})
	}
}
