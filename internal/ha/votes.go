package ha

import "slices"

// OutlastsLeavers reports whether the voters that answer, and are not leaving, are a majority of all voters.
func OutlastsLeavers(members []MemberStatus, leaving []string) bool {
	lead := 0
	for _, m := range members {
		switch {
		case !m.Voter:
		case m.Reachable && !slices.Contains(leaving, m.Name):
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}

// NextToRest returns the index of the member that must lose its vote next, so that the quorum outlasts
// the leavers. It is -1 if none must, or if that would not help.
//
// A change is committed by a majority of the voters that it leaves. So the absent go first, while the
// leavers can still help with that. Then come the leavers in their order, since an earlier one may
// have seen no need to wait, and the last one does wait.
func NextToRest(members []MemberStatus, leaving []string) int {
	find := func(matches func(MemberStatus) bool) int {
		return slices.IndexFunc(members, func(m MemberStatus) bool { return m.Voter && matches(m) })
	}
	leaver := find(func(m MemberStatus) bool { return m.Reachable && slices.Contains(leaving, m.Name) })
	stayer := find(func(m MemberStatus) bool { return m.Reachable && !slices.Contains(leaving, m.Name) })
	if leaver < 0 || stayer < 0 || OutlastsLeavers(members, leaving) {
		return -1
	}
	if absent := find(func(m MemberStatus) bool { return !m.Reachable }); absent >= 0 {
		return absent
	}
	for _, name := range leaving {
		if i := find(func(m MemberStatus) bool { return m.Name == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// MayVote reports whether the member with an index may get its vote. One that is leaving may only if the quorum would outlast it.
func MayVote(members []MemberStatus, leaving []string, index int) bool {
	after := slices.Clone(members)
	after[index].Voter = true
	return !slices.Contains(leaving, members[index].Name) || OutlastsLeavers(after, leaving)
}
