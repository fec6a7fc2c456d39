// Package kv is the store's state machine and the leader's table of leases.
// It knows no policy, reads no clock and starts no goroutine.
package kv

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"

	"smd/internal/ha"
)

// Version is the first byte of a command and of a snapshot. Anything that
// changes what a command does needs a new version.
const Version = 1

// MaxTTL is the length of the longest lease.
const MaxTTL = 366 * 24 * time.Hour

// ErrTooNew means that a newer smd wrote a command or a snapshot.
var ErrTooNew = errors.New("a newer version of smd wrote the store's data: upgrade this node")

// Kind says what a command does.
type Kind uint8

// The kinds of command.
const (
	// Barrier changes no key. A new leader commits one to learn that it has everything.
	Barrier Kind = iota + 1
	Commit
	Grant
	End
)

// Command is one entry of the log.
type Command struct {
	Kind Kind          `cbor:"1,keyasint"`
	Txn  ha.Txn        `cbor:"2,keyasint,omitempty"`
	TTL  time.Duration `cbor:"3,keyasint,omitempty"`
	// Leases are those to end.
	Leases []ha.LeaseID `cbor:"4,keyasint,omitempty"`
	// Term, if not zero, voids the command in any other term: what a leader
	// knew of renewals is worthless once another has led.
	Term uint64 `cbor:"5,keyasint,omitempty"`
	// Request, if not zero, makes copies of the command take effect once.
	// Since is an index that was committed before the first copy was sent.
	Request uint64 `cbor:"6,keyasint,omitempty"`
	Since   uint64 `cbor:"7,keyasint,omitempty"`
	// Seed, in a store's first Barrier, sets where lease IDs start, so that
	// a lease of an earlier store is not taken for one of this.
	Seed uint16 `cbor:"8,keyasint,omitempty"`
}

var decoder, _ = cbor.DecOptions{ // the options are constant and valid
	UTF8:              cbor.UTF8DecodeInvalid,
	MaxArrayElements:  math.MaxInt32,
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
}.DecMode()

func encode[T Command | image](v T) []byte {
	data, _ := cbor.Marshal(v) // both types hold only what CBOR can encode
	return append([]byte{Version}, data...)
}

func decode[T Command | image](data []byte) (v T, err error) {
	switch {
	case len(data) == 0 || data[0] == 0:
		return v, fmt.Errorf("%w: no version", ha.ErrInvalid)
	case data[0] > Version:
		return v, ErrTooNew
	}
	if err := decoder.Unmarshal(data[1:], &v); err != nil {
		return v, fmt.Errorf("%w: %w", ha.ErrInvalid, err)
	}
	return v, nil
}

// Encode gives the command's form in the log.
func (c Command) Encode() []byte { return encode(c) }

// Decode reads and checks a command. Its error is ErrTooNew or ha.ErrInvalid.
func Decode(data []byte) (Command, error) {
	c, err := decode[Command](data)
	if err != nil {
		return Command{}, err
	}
	return c, c.Check()
}

// Check returns ha.ErrInvalid if the command breaks the contract or a limit.
func (c Command) Check() error {
	switch c.Kind {
	case Barrier, End:
		return nil
	case Commit:
		return checkTxn(c.Txn)
	case Grant:
		if c.TTL <= 0 || c.TTL > MaxTTL {
			return fmt.Errorf("%w: a lease must be longer than zero and at most a year, not %s", ha.ErrInvalid, c.TTL)
		}
		return nil
	}
	return fmt.Errorf("%w: there is no command %d", ha.ErrInvalid, c.Kind)
}

func checkTxn(txn ha.Txn) error {
	if len(txn.If) > ha.MaxTxnOps || len(txn.Then) > ha.MaxTxnOps {
		return fmt.Errorf("%w: %d conditions and %d changes, and the limit of each is %d",
			ha.ErrInvalid, len(txn.If), len(txn.Then), ha.MaxTxnOps)
	}
	size := 0
	for _, c := range txn.If {
		if (c.Key == "" && !c.Prefix) || c.Rev < 0 {
			return fmt.Errorf("%w: a condition has no key or a negative revision", ha.ErrInvalid)
		}
		size += len(c.Key)
	}
	seen := make(map[string]bool, len(txn.Then))
	for _, op := range txn.Then {
		switch {
		case op.Key == "" || op.Lease < 0:
			return fmt.Errorf("%w: a change has no key or a negative lease", ha.ErrInvalid)
		case seen[op.Key]:
			return fmt.Errorf("%w: key %.100q is changed twice", ha.ErrInvalid, op.Key)
		}
		seen[op.Key] = true
		size += len(op.Key) + len(op.Value)
	}
	if size > ha.MaxTxnBytes {
		return fmt.Errorf("%w: a transaction of %d bytes is above the limit of %d", ha.ErrInvalid, size, ha.MaxTxnBytes)
	}
	return nil
}
