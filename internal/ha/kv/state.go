package kv

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"smd/internal/ha"
)

// ErrStale means that a command came too late to be applied safely. This copy changed nothing.
var ErrStale = errors.New("the command is out of date")

// Result is what a command did.
type Result struct {
	Err error
	// Rev is the store's revision after the command.
	Rev ha.Revision
	// Lease is the one granted.
	Lease ha.Lease
	// Ended lists the leases that ended.
	Ended []ha.LeaseID
	// Update is what watches see. Its Rev is zero if no key changed.
	Update ha.Update
	// Repeat says that an earlier copy of the command did the work.
	Repeat bool
}

type lease struct {
	ttl  time.Duration
	keys map[string]struct{}
}

// State is the keys and leases after some part of the log. It keeps the
// values that it is given and hands them out again: nobody may change them.
type State struct {
	index     uint64
	rev       ha.Revision
	lastLease ha.LeaseID
	entries   map[string]ha.Entry
	keys      []string // sorted
	leases    map[ha.LeaseID]lease
	receipts  receipts
	halted    bool
	// sum adds up the hashes of the entries and the leases.
	sum uint64
}

// New returns an empty state.
func New() *State {
	return &State{entries: map[string]ha.Entry{}, leases: map[ha.LeaseID]lease{}}
}

// Index is the position in the log of the last command applied.
func (s *State) Index() uint64 { return s.index }

// Rev is the revision of the last change.
func (s *State) Rev() ha.Revision { return s.rev }

// Halted says that the state met a command of a newer version. It then
// applies nothing more: to skip the command would be to differ from its peers.
func (s *State) Halted() bool { return s.halted }

// Get reads a key. The entry's Rev is zero if it does not exist.
func (s *State) Get(key string) ha.Entry {
	e := s.entries[key]
	e.Key = key
	return e
}

// List reads the keys under a prefix, sorted.
func (s *State) List(prefix string) []ha.Entry {
	var list []ha.Entry
	for _, key := range s.under(prefix) {
		list = append(list, s.entries[key])
	}
	return list
}

func (s *State) under(prefix string) []string {
	from, _ := slices.BinarySearch(s.keys, prefix)
	to := from
	for to < len(s.keys) && strings.HasPrefix(s.keys[to], prefix) {
		to++
	}
	return s.keys[from:to]
}

// Leases lists the leases that have not ended, sorted.
func (s *State) Leases() []ha.Lease {
	var list []ha.Lease
	for _, id := range slices.Sorted(maps.Keys(s.leases)) {
		list = append(list, ha.Lease{ID: id, TTL: s.leases[id].ttl})
	}
	return list
}

// Apply carries out the log's entry at index, which was written in term.
// It ignores an index that it has passed, so entries may come by two ways.
func (s *State) Apply(index, term uint64, data []byte) Result {
	if index <= s.index {
		return Result{Err: ErrStale, Rev: s.rev}
	}
	c, err := Decode(data)
	s.halted = s.halted || errors.Is(err, ErrTooNew)
	if s.halted {
		return Result{Err: ErrTooNew, Rev: s.rev}
	}
	s.index = index
	if err != nil {
		return Result{Err: err, Rev: s.rev}
	}
	if r, ok := s.receipts.find(c.Request); ok {
		return r
	}
	if (c.Term != 0 && c.Term != term) || (c.Request != 0 && c.Since < s.receipts.forgotten) {
		return Result{Err: ErrStale, Rev: s.rev}
	}
	r := s.Do(c)
	s.receipts.add(c.Request, index, r)
	return r
}

// Do carries out a command with no log around it: Term and Request mean nothing here.
func (s *State) Do(c Command) Result {
	r := Result{Err: c.Check()}
	switch {
	case r.Err != nil:
	case c.Kind == Barrier && s.lastLease == 0:
		s.lastLease = ha.LeaseID(c.Seed) << 32
	case c.Kind == Commit:
		r.Update, r.Err = s.commit(c.Txn)
	case c.Kind == Grant:
		s.lastLease++
		s.addLease(s.lastLease, c.TTL)
		r.Lease = ha.Lease{ID: s.lastLease, TTL: c.TTL}
	case c.Kind == End:
		r.Update, r.Ended = s.end(c.Leases)
	}
	if len(r.Update.Put)+len(r.Update.Deleted) > 0 {
		s.rev++
		r.Update.Rev = s.rev
	}
	r.Rev = s.rev
	return r
}

func (s *State) commit(txn ha.Txn) (u ha.Update, err error) {
	for _, c := range txn.If {
		if !s.holds(c) {
			return u, ha.ErrConflict
		}
	}
	for _, op := range txn.Then {
		if _, ok := s.leases[op.Lease]; !ok && op.Lease != 0 && !op.Delete {
			return u, ha.ErrLeaseEnded
		}
	}
	for _, op := range txn.Then {
		if !op.Delete {
			e := ha.Entry{Key: op.Key, Value: op.Value, Rev: s.rev + 1, Lease: op.Lease}
			s.put(e)
			u.Put = append(u.Put, e)
		} else if s.remove(op.Key) {
			u.Deleted = append(u.Deleted, op.Key)
		}
	}
	slices.SortFunc(u.Put, func(a, b ha.Entry) int { return cmp.Compare(a.Key, b.Key) })
	slices.Sort(u.Deleted)
	return u, nil
}

func (s *State) holds(c ha.Cond) bool {
	if !c.Prefix {
		return s.entries[c.Key].Rev == c.Rev
	}
	return !slices.ContainsFunc(s.under(c.Key), func(key string) bool { return s.entries[key].Rev > c.Rev })
}

func (s *State) end(ids []ha.LeaseID) (u ha.Update, ended []ha.LeaseID) {
	for _, id := range ids {
		l, ok := s.leases[id]
		if !ok {
			continue
		}
		for key := range l.keys {
			s.remove(key)
			u.Deleted = append(u.Deleted, key)
		}
		s.sum -= hashLease(id, l)
		delete(s.leases, id)
		ended = append(ended, id)
	}
	slices.Sort(u.Deleted)
	return u, ended
}

func (s *State) addLease(id ha.LeaseID, ttl time.Duration) {
	s.leases[id] = lease{ttl: ttl, keys: map[string]struct{}{}}
	s.sum += hashLease(id, s.leases[id])
}

func (s *State) put(e ha.Entry) {
	if i, found := slices.BinarySearch(s.keys, e.Key); found {
		s.sum -= hashEntry(s.entries[e.Key])
	} else {
		s.keys = slices.Insert(s.keys, i, e.Key)
	}
	s.sum += hashEntry(e)
	delete(s.leases[s.entries[e.Key].Lease].keys, e.Key)
	if e.Lease != 0 {
		s.leases[e.Lease].keys[e.Key] = struct{}{}
	}
	s.entries[e.Key] = e
}

func (s *State) remove(key string) bool {
	i, found := slices.BinarySearch(s.keys, key)
	if found {
		s.sum -= hashEntry(s.entries[key])
		s.keys = slices.Delete(s.keys, i, i+1)
		delete(s.leases[s.entries[key].Lease].keys, key)
		delete(s.entries, key)
	}
	return found
}
