package state

import "fmt"

// Objection is the kind of a Refusal.
type Objection int

// The objections.
const (
	// NotNow is a request that the cluster's state does not allow.
	NotNow Objection = iota
	// NoSuch is a name that the cluster does not know.
	NoSuch
	// Senseless is a request that no state would allow.
	Senseless
)

// Refusal is a decider's answer to a command that it will not carry out.
type Refusal struct {
	Objection Objection
	Why       string
}

func (r *Refusal) Error() string { return r.Why }

// Refuse makes a Refusal.
func Refuse(o Objection, format string, args ...any) error {
	return &Refusal{Objection: o, Why: fmt.Sprintf(format, args...)}
}
