package kv

import (
	"cmp"
	"fmt"
	"slices"

	"smd/internal/ha"
)

type image struct {
	Index     uint64
	Rev       ha.Revision
	LastLease ha.LeaseID
	Entries   []ha.Entry
	Leases    []ha.Lease
	Receipts  []receipt
	Forgotten uint64
}

// Snapshot is a state at one moment, which later commands do not change.
type Snapshot struct{ image image }

// Snapshot is quick, since it shares the values.
func (s *State) Snapshot() Snapshot {
	im := image{
		Index: s.index, Rev: s.rev, LastLease: s.lastLease,
		Entries: s.List(""), Leases: s.Leases(), Forgotten: s.receipts.forgotten,
	}
	for _, request := range s.receipts.order {
		im.Receipts = append(im.Receipts, s.receipts.byRequest[request])
	}
	return Snapshot{im}
}

// Encode gives the same bytes for the same state.
func (s Snapshot) Encode() []byte { return encode(s.image) }

// Load reads an encoded snapshot.
func Load(data []byte) (*State, error) {
	im, err := decode[image](data)
	if err != nil {
		return nil, err
	}
	return im.state()
}

func (im image) state() (*State, error) {
	s := New()
	s.index = im.Index
	s.rev = im.Rev
	s.lastLease = im.LastLease
	s.receipts.forgotten = im.Forgotten
	for _, l := range im.Leases {
		if l.ID <= 0 || l.ID > im.LastLease {
			return nil, fmt.Errorf("%w: lease %d was never granted", ha.ErrInvalid, l.ID)
		}
		s.addLease(l.ID, l.TTL)
	}
	for _, e := range im.Entries {
		_, leased := s.leases[e.Lease]
		if _, twice := s.entries[e.Key]; twice || e.Key == "" || (e.Lease != 0 && !leased) {
			return nil, fmt.Errorf("%w: key %.100q is empty, repeated or under an unknown lease", ha.ErrInvalid, e.Key)
		}
		s.put(e)
	}
	for _, r := range im.Receipts {
		if r.Request == 0 || r.Outcome < 0 || r.Outcome >= len(outcomes) {
			return nil, fmt.Errorf("%w: a receipt is damaged", ha.ErrInvalid)
		}
		s.receipts.keep(r)
	}
	return s, nil
}

// jump is more revisions and leases than a lost part of the log can have used.
const jump = 1 << 32

// Rewritten returns a state with other entries, for a store that is recovered
// or restored. It keeps the leases, and skips every revision and lease ID
// that the lost members may have given out.
func (s *State) Rewritten(entries []ha.Entry) (*State, error) {
	im := image{Index: s.index, Rev: s.rev, LastLease: s.lastLease, Leases: s.Leases(), Entries: slices.Clone(entries)}
	for _, e := range entries {
		im.Rev = max(im.Rev, e.Rev)
	}
	im.Rev += jump
	if im.LastLease != 0 {
		im.LastLease += jump
	}
	for i, e := range im.Entries {
		if e.Rev <= 0 {
			im.Entries[i].Rev = im.Rev
		}
	}
	slices.SortFunc(im.Entries, func(a, b ha.Entry) int { return cmp.Compare(a.Key, b.Key) })
	return im.state()
}
