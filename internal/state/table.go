package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"smd/internal/ha"
)

// formatVersion is the version of every record. It grows only with a change
// that an older smd would misread; a new field does not need one.
const formatVersion = 1

// edition grows with a change that an older smd can ignore, but for which the
// records that it wrote need a migration. They are migrated as they are read.
const edition = 1

type envelope[T any] struct {
	Version int `json:"v"`
	Edition int `json:"e,omitempty"`
	Record  T   `json:"r"`
}

type row[T any] struct {
	value  T
	rev    ha.Revision
	err    error
	digest Digest
}

// Digest is the SHA-256 of a record as it is stored.
type Digest [sha256.Size]byte

// Table is the records of one kind, by name. The records are shared: copy a
// map or a slice in one before changing it.
type Table[T any] struct {
	prefix string
	rows   map[string]*row[T]
	// names holds the keys of rows in order, since every step reads through several tables.
	names   []string
	changed ha.Revision
}

// Get returns a record, and whether it exists and can be read.
func (t *Table[T]) Get(name string) (T, bool) {
	if r := t.rows[name]; r != nil && r.err == nil {
		return r.value, true
	}
	var none T
	return none, false
}

// Value returns a record, or the zero record.
func (t *Table[T]) Value(name string) T {
	value, _ := t.Get(name)
	return value
}

// Rev is the revision of a record's last change, or zero if it does not exist.
func (t *Table[T]) Rev(name string) ha.Revision {
	if r := t.rows[name]; r != nil {
		return r.rev
	}
	return 0
}

// Digest identifies a record's content, and is zero if it does not exist. Unlike
// a revision, it does not rest on the word of the store's leader.
func (t *Table[T]) Digest(name string) Digest {
	if r := t.rows[name]; r != nil {
		return r.digest
	}
	return Digest{}
}

// Unreadable reports whether a record exists but cannot be read. A decider
// must not take such a record for a missing one.
func (t *Table[T]) Unreadable(name string) bool {
	r := t.rows[name]
	return r != nil && r.err != nil
}

// Len counts the records.
func (t *Table[T]) Len() int { return len(t.rows) }

// Changed is the revision of the update that last touched the table.
func (t *Table[T]) Changed() ha.Revision { return t.changed }

// All yields the readable records, sorted by name.
func (t *Table[T]) All() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range t.names {
			if r := t.rows[name]; r.err == nil && !yield(name, r.value) {
				return
			}
		}
	}
}

// Key is a record's key in the store.
func (t *Table[T]) Key(name string) string { return t.prefix + name }

// RequireUnchanged makes the change fail if the record is written or deleted first, or is
// created if it is missing now.
func (t *Table[T]) RequireUnchanged(c *Change, name string) {
	c.require(ha.Cond{Key: t.Key(name), Rev: t.Rev(name)})
}

// RequireNoWrites makes the change fail if any record of the table is added or rewritten
// first. A deletion does not fail it.
func (t *Table[T]) RequireNoWrites(c *Change) {
	c.require(ha.Cond{Key: t.prefix, Rev: t.changed, Prefix: true})
}

// Put writes a record whatever it holds now. It suits a record with one writer.
func (t *Table[T]) Put(c *Change, name string, value T) { t.PutLeased(c, name, value, 0) }

// PutLeased writes a record that is deleted when the lease ends.
func (t *Table[T]) PutLeased(c *Change, name string, value T, lease ha.LeaseID) {
	data, err := json.Marshal(envelope[T]{Version: formatVersion, Edition: edition, Record: value})
	if err != nil {
		panic(fmt.Sprintf("cannot encode %s: %v", t.Key(name), err))
	}
	c.write(ha.Op{Key: t.Key(name), Value: data, Lease: lease})
}

// Swap writes a record, and makes the change fail if someone else writes it first.
func (t *Table[T]) Swap(c *Change, name string, value T) {
	t.RequireUnchanged(c, name)
	t.Put(c, name, value)
}

// Delete removes a record whatever it holds now.
func (t *Table[T]) Delete(c *Change, name string) {
	c.write(ha.Op{Key: t.Key(name), Delete: true})
}

// table is what a View needs of a Table, whatever its record.
type table interface {
	reset(prefix string, rev ha.Revision)
	unshare(rev ha.Revision)
	set(name string, e ha.Entry) error
	remove(name string)
}

func (t *Table[T]) reset(prefix string, rev ha.Revision) {
	*t = Table[T]{prefix: prefix, changed: rev}
}

// unshare copies the rows, so that an update does not reach the older views that share them.
func (t *Table[T]) unshare(rev ha.Revision) {
	t.changed = rev
	t.names = slices.Clone(t.names)
	t.rows = maps.Clone(t.rows)
	if t.rows == nil {
		t.rows = map[string]*row[T]{}
	}
}

func (t *Table[T]) set(name string, e ha.Entry) error {
	var in envelope[T]
	err := json.Unmarshal(e.Value, &in)
	if in.Version > formatVersion {
		err = fmt.Errorf("a newer smd wrote it, in format %d", in.Version)
	} else if err == nil && in.Version < 1 {
		err = fmt.Errorf("it has no format version")
	}
	if record, ok := any(&in.Record).(wordSplitter); ok && in.Edition < 1 {
		record.splitWords()
	}
	t.setRow(name, &row[T]{value: in.Record, rev: e.Rev, err: err, digest: sha256.Sum256(e.Value)})
	return err
}

func (t *Table[T]) setRow(name string, r *row[T]) {
	if at, found := slices.BinarySearch(t.names, name); !found {
		t.names = slices.Insert(t.names, at, name)
	}
	t.rows[name] = r
}

func (t *Table[T]) remove(name string) {
	if at, found := slices.BinarySearch(t.names, name); found {
		t.names = slices.Delete(t.names, at, at+1)
	}
	delete(t.rows, name)
}
