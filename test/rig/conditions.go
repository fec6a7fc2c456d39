package rig

// Raised is the condition that there is an alarm of a kind.
func Raised(kind string) func(Status) bool {
	return func(s Status) bool { return len(s.AlarmsOf(kind)) > 0 }
}

// Cleared is the condition that there is no alarm of a kind.
func Cleared(kind string) func(Status) bool {
	return func(s Status) bool { return len(s.AlarmsOf(kind)) == 0 }
}

// Online is the condition that the node which is asked has quorum, and that n has a lease.
func Online(n *Node) func(Status) bool {
	return func(s Status) bool { return s.Quorum && s.Member(n).Online }
}

// Offline is the condition that the node which is asked has quorum, and that n has no lease.
func Offline(n *Node) func(Status) bool {
	return func(s Status) bool { return s.Quorum && !s.Member(n).Online }
}

// AllIsWell is the condition that smd itself calls the cluster healthy.
func AllIsWell(s Status) bool { return s.Healthy }
