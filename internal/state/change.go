package state

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/ha"
)

// Change is a transaction that a decider wants, with the events that explain
// it. The methods of a Table fill it.
type Change struct {
	txn    ha.Txn
	Events []Event
}

// Log adds an event that is stored if and only if the change is.
func (c *Change) Log(kind EventKind, subject, reason string) {
	c.Events = append(c.Events, Event{Kind: kind, Subject: subject, Reason: reason})
}

// Len counts the change's writes, events included.
func (c *Change) Len() int { return len(c.txn.Then) + len(c.Events) }

// MaxWrites is the most that one change may write, events included.
const MaxWrites = ha.MaxTxnOps - 1

// Origin is where and when a change is made.
type Origin struct {
	Node  string
	Wall  time.Time
	Clock Checkpoint
	// Serial keeps the change's events apart from others of the same instant.
	Serial uint64
}

// Txn gives the change its final form.
func (c *Change) Txn(o Origin) ha.Txn {
	final := Change{txn: ha.Txn{If: c.txn.If, Then: slices.Clone(c.txn.Then)}}
	events := Table[Event]{prefix: eventPrefix}
	for i, e := range c.Events {
		if e.ID == "" {
			e = e.Stamp(o)
			e.ID += fmt.Sprintf("-%03d", i)
		}
		events.Put(&final, e.ID, e)
	}
	clocks := Table[Checkpoint]{prefix: clockPrefix}
	clocks.Put(&final, o.Node, o.Clock)
	return final.txn
}

func (c *Change) require(cond ha.Cond) {
	if !slices.Contains(c.txn.If, cond) {
		c.txn.If = append(c.txn.If, cond)
	}
}

// write keeps the last write of each key, since a transaction names a key once.
func (c *Change) write(op ha.Op) {
	if i := slices.IndexFunc(c.txn.Then, func(o ha.Op) bool { return o.Key == op.Key }); i >= 0 {
		c.txn.Then[i] = op
		return
	}
	c.txn.Then = append(c.txn.Then, op)
}
