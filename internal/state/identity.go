package state

import (
	"cmp"
	"slices"
	"strings"
)

// Identity tells a node from another that has the same name, such as a spare or a clone.
type Identity struct {
	// NodeID is the random ID of the node's data directory. A copy of the directory has the same.
	NodeID string
	// Machine is the hardware's own ID, if it has one. A disk that is copied to another machine does not bring it along.
	Machine string `json:",omitempty"`
	// Cards names the machine's network cards, with spaces between. They tell machines apart whose firmware has no ID, or the same.
	Cards string `json:",omitempty"`
	// Boot is the kernel's ID of this boot, and Dir tells the data directory from a copy within that boot.
	Boot string `json:",omitempty"`
	Dir  string `json:",omitempty"`
}

// UnknownIdentity is continued by no node, so only an operator can say that its machine is off.
var UnknownIdentity = Identity{NodeID: "unknown"}

// Continues reports whether the node is the one that had an earlier identity, and so can know
// what is left of that one's services. Either it has rebooted since, or it is in the same boot
// with the same directory, which has only one guard at a time. A part that either side lacks,
// as a record of an older smd does, is not held against it.
func (now Identity) Continues(earlier Identity) bool {
	return agree(now.NodeID, earlier.NodeID) && now.SameMachine(earlier) &&
		(now.Boot != earlier.Boot || agree(now.Dir, earlier.Dir))
}

// SameMachine reports whether nothing shows that two identities are of different machines.
// One card in common is enough, since cards fail and are replaced.
func (now Identity) SameMachine(earlier Identity) bool {
	switch {
	case !agree(now.Machine, earlier.Machine):
		return false
	case now.Boot == earlier.Boot, agree(now.Cards, earlier.Cards):
		return true
	}
	had := strings.Fields(earlier.Cards)
	return slices.ContainsFunc(strings.Fields(now.Cards), func(card string) bool { return slices.Contains(had, card) })
}

func agree(a, b string) bool { return a == "" || b == "" || a == b }

// HeldBy reports whether a node's session is held by the one that had an identity.
func (v *View) HeldBy(node string, earlier Identity) bool {
	s, live := v.Sessions.Get(node)
	return live && s.Continues(earlier)
}

// LastIdentity is that of the last node that had a name. It is zero if the view does not show it.
func (v *View) LastIdentity(node string) Identity {
	return cmp.Or(v.Sessions.Value(node).Identity, v.Reports.Value(node).Identity)
}
