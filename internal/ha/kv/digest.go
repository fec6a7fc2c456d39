package kv

import (
	"crypto/sha256"
	"encoding/binary"

	"smd/internal/ha"
)

// Digest is the same for two states with the same keys, leases and revision. It is
// worked out from the content alone, so a snapshot need not carry it. Replicas of
// different versions of smd compare it, so its definition must not change.
func (s *State) Digest() uint64 {
	return s.sum + hash("", nil, int64(s.rev), int64(s.lastLease))
}

func hashEntry(e ha.Entry) uint64 { return hash(e.Key, e.Value, int64(e.Rev), int64(e.Lease)) }

func hashLease(id ha.LeaseID, l lease) uint64 {
	return hash("", []byte("lease"), int64(id), int64(l.ttl))
}

func hash(key string, value []byte, a, b int64) uint64 {
	head := make([]byte, 0, 24+len(key))
	for _, number := range []int64{a, b, int64(len(key))} {
		head = binary.AppendVarint(head, number)
	}
	h := sha256.New()
	h.Write(append(head, key...))
	h.Write(value)
	return binary.BigEndian.Uint64(h.Sum(nil))
}
