package raftstore

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
)

// identity says whose a data directory is. It lies in the same file as the
// log and the vote, so a node cannot forget those and keep its ID.
type identity struct {
	Cluster string
	// ID is the node's name, a slash, and a random part.
	ID raft.ServerID
	// ClusterID is random. It is empty until the node forms or joins a cluster.
	ClusterID string
	// Parent is the ClusterID from which this node shrank, and Generation counts the shrinks.
	Parent     string
	Generation uint64
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

func newIdentity(cluster, node string) identity {
	return identity{Cluster: cluster, ID: raft.ServerID(node + "/" + randomID())}
}

// inNewCluster returns the identity in a new cluster, which no old member can enter.
func (id identity) inNewCluster() identity {
	return identity{Cluster: id.Cluster, ID: id.ID, ClusterID: randomID()}
}

func nameOf(id raft.ServerID) string {
	return string(id[:max(strings.LastIndexByte(string(id), '/'), 0)])
}

// addressOf is a member's address in Raft's configuration: its ID, which makes
// it unique, then the addresses at which the leader has reached it.
func addressOf(id raft.ServerID, members []ha.Member) raft.ServerAddress {
	parts := []string{string(id)}
	if i := slices.IndexFunc(members, func(m ha.Member) bool { return m.Name == nameOf(id) }); i >= 0 {
		parts = append(parts, members[i].Addresses...)
	}
	return raft.ServerAddress(strings.Join(parts, " "))
}

func addressesOf(s raft.Server) []string {
	return strings.Fields(strings.TrimPrefix(string(s.Address), string(s.ID)))
}

func membersOf(servers []raft.Server) []ha.Member {
	members := make([]ha.Member, len(servers))
	for i, s := range servers {
		members[i] = ha.Member{Name: nameOf(s.ID), Addresses: addressesOf(s)}
	}
	return members
}

func votersOf(servers []raft.Server) []raft.ServerID {
	var voters []raft.ServerID
	for _, s := range servers {
		if s.Suffrage == raft.Voter {
			voters = append(voters, s.ID)
		}
	}
	return voters
}

func hasServer(servers []raft.Server, id raft.ServerID) bool {
	return slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id })
}

func majority(voters int) int { return voters/2 + 1 }
