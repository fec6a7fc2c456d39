package ip

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"smd/internal/driver/host"
)

// A seal ends each announcement, as padding for ARP and as an option for IPv6, and proves which epoch the sender holds.
// A machine that was paused with its clock has no quicker way to learn that it has a successor.
//
// It is the mark, six bytes of the epoch, and eight of an HMAC.
const (
	sealMark = "smd1"
	sealSize = 18
)

// lowestRank is that of a node that has given the address up. Whoever holds it then announces it.
const lowestRank = 1

// asSealed puts the rank in place of the epoch, where the link decides. That must work before two
// nodes have met, so the key is no secret. Whoever could forge such a seal could take the address anyway.
func asSealed(t host.Tenure) host.Tenure {
	if t.Rank != 0 {
		t.ClusterID = "rank"
		t.Epoch = t.Rank
	}
	return t
}

// seal is empty unless the node holds an epoch in a known cluster.
func seal(t host.Tenure) []byte {
	if t.ClusterID == "" || t.Epoch == 0 {
		return nil
	}
	epoch := binary.BigEndian.AppendUint64(nil, t.Epoch)[2:]
	proof := hmac.New(sha256.New, []byte(t.ClusterID))
	proof.Write(slices.Concat(epoch, []byte(t.Domain)))
	return slices.Concat([]byte(sealMark), epoch, proof.Sum(nil))[:sealSize]
}

// sealedEpoch returns the epoch that a seal proves in the tenure's cluster and domain, or zero.
func sealedEpoch(t host.Tenure, heard []byte) uint64 {
	if len(heard) != sealSize || !bytes.HasPrefix(heard, []byte(sealMark)) {
		return 0
	}
	t.Epoch = binary.BigEndian.Uint64(slices.Concat([]byte{0, 0}, heard[len(sealMark):][:6]))
	if !hmac.Equal(heard, seal(t)) {
		return 0
	}
	return t.Epoch
}
