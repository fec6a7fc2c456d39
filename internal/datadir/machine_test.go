package datadir

import (
	"net"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"

	"smd/internal/state"
)

func card(address ...byte) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{EncapType: "ether", PermHWAddr: address, HardwareAddr: net.HardwareAddr{2, 0xff}}}
}

func virtual(address ...byte) netlink.Link {
	return &netlink.Veth{LinkAttrs: netlink.LinkAttrs{EncapType: "ether", HardwareAddr: address}}
}

func TestAMachineIsKnownByAnyOfItsCards(t *testing.T) {
	type links = []netlink.Link
	var functions links
	for i := range byte(4 * maxCards) {
		functions = append(functions, card(2, i))
	}
	tunnel := &netlink.Sittun{LinkAttrs: netlink.LinkAttrs{EncapType: "sit", PermHWAddr: net.HardwareAddr{10, 0, 0, 1}}}
	for name, test := range map[string]struct {
		before, after links
		same          bool
	}{
		"one card is replaced":               {links{card(0, 1), card(0, 2)}, links{card(0, 3), card(0, 2)}, true},
		"virtual functions have appeared":    {links{card(0xb4, 1)}, slices.Concat(functions, links{card(0xb4, 1)}), true},
		"no card is up yet":                  {links{card(0, 1)}, nil, true},
		"the card has no address of its own": {links{card(), virtual(2, 1)}, links{card(), virtual(2, 2)}, true},
		"a container has restarted":          {links{virtual(2, 1)}, links{virtual(2, 1)}, true},
		"another container":                  {links{virtual(2, 1)}, links{virtual(2, 2)}, false},
		"another machine":                    {links{card(0, 1), virtual(0xee, 0xee), tunnel}, links{card(0, 2), virtual(0xee, 0xee), tunnel}, false},
	} {
		before := state.Identity{Boot: "first", Cards: cardsOf(test.before)}
		after := state.Identity{Boot: "second", Cards: cardsOf(test.after)}
		if got := after.Continues(before); got != test.same {
			t.Errorf("%s: it passes for the same machine: %t", name, got)
		}
	}
}

func TestNewCardsWithinOneBootMakeNoOtherMachine(t *testing.T) {
	before := state.Identity{Boot: "first", Cards: cardsOf([]netlink.Link{card(0, 1)})}
	after := state.Identity{Boot: "first", Cards: cardsOf([]netlink.Link{card(0, 2)})}
	if !after.Continues(before) {
		t.Error("a restart of the daemon after a hot swap counts as another node")
	}
}
