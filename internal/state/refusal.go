package state

import "fmt"

// RefusalKind tells refusals apart, for exit codes and HTTP statuses.
type RefusalKind int

// The kinds of refusal.
const (
	// NotNow is a request that the cluster's state does not allow.
	NotNow RefusalKind = iota
	// NoSuch is a name that the cluster does not know.
	NoSuch
	// Invalid is a request that no state would allow.
	Invalid
	// Unavailable is a change that the store could not take. Nothing was changed.
	Unavailable
	// OutcomeUnknown is a change that may or may not have been stored.
	OutcomeUnknown
)

// Refusal is a decider's answer to a command that it will not carry out.
type Refusal struct {
	Kind RefusalKind
	Why  string
}

func (r *Refusal) Error() string { return r.Why }

// Refuse makes a Refusal.
func Refuse(kind RefusalKind, format string, args ...any) error {
	return &Refusal{Kind: kind, Why: fmt.Sprintf(format, args...)}
}
