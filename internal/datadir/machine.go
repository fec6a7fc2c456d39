package datadir

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
)

// firmwareFiles are where firmware gives a machine's own ID. /etc/machine-id would not do, since it is copied with the disk.
var firmwareFiles = []string{"/sys/class/dmi/id/product_uuid", "/sys/firmware/devicetree/base/serial-number"}

// maxCards bounds an identity, which many records carry.
const maxCards = 8

func firmwareID() string {
	for _, file := range firmwareFiles {
		if serial, err := os.ReadFile(file); err == nil { //nolint:gosec // a fixed list
			return digest(serial)
		}
	}
	return ""
}

func networkCards() string {
	// A list that a change has interrupted still names cards of this machine.
	links, _ := netlink.LinkList()
	return cardsOf(links)
}

// cardsOf goes by the addresses that the cards were made with. Any other may be random at each boot,
// or alike on every machine. Only a container, which has no card, goes by those that it was given.
func cardsOf(links []netlink.Link) string {
	var permanent, given []net.HardwareAddr
	for _, link := range links {
		switch attrs := link.Attrs(); {
		case attrs.EncapType != "ether":
		case link.Type() == "device":
			permanent = append(permanent, attrs.PermHWAddr)
		case link.Type() == "veth", link.Type() == "macvlan":
			given = append(given, attrs.HardwareAddr)
		}
	}
	addresses := permanent
	if len(permanent) == 0 {
		addresses = given
	}
	addresses = slices.DeleteFunc(addresses, func(a net.HardwareAddr) bool { return len(a) == 0 })
	slices.SortFunc(addresses, makersFirst)
	var cards []string
	for _, address := range addresses[:min(len(addresses), maxCards)] {
		cards = append(cards, digest(address))
	}
	return strings.Join(cards, " ")
}

// makersFirst puts locally administered addresses last, since virtual functions come and go with them.
func makersFirst(a, b net.HardwareAddr) int {
	const local = 0x02
	return cmp.Or(cmp.Compare(a[0]&local, b[0]&local), bytes.Compare(a, b))
}

// digest keeps a serial number out of the store, which a witness can read.
func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
