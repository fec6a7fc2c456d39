package sim

import (
	"fmt"

	"smd/internal/engine"
)

// clusterID changes whenever one node of a pair goes on alone, as the real store's does.
func (s *store) clusterID() string { return fmt.Sprint("generation", s.generation) }

// tellClusterID gives the store's ID to each machine that the leader can reach.
func (s *store) tellClusterID() {
	for _, n := range s.w.machines() {
		if s.leader != nil && s.w.linked(s.leader, n) && n.clusterID != s.clusterID() {
			n.clusterID = s.clusterID()
			n.daemon.engine.SetRaftID(n.clusterID)
			n.daemon.poke()
		}
	}
}

func (d *daemon) keepIntroducing() {
	d.node.w.after(engine.AskInterval, func() {
		if d.node.daemon == d {
			d.lookAtLinks()
			d.introduce()
			d.keepIntroducing()
		}
	})
}

func (d *daemon) lookAtLinks() {
	n, w := d.node, d.node.w
	var links engine.Links
	for _, peer := range w.Nodes {
		spec, member := w.Config.Node(peer.Name)
		if !member || peer.Name == n.Name {
			continue
		}
		link := engine.Link{Node: peer.Name, Address: spec.Addresses[0]}
		switch {
		case w.linked(n, peer):
			link.State = engine.LinkUp
		case peer.on && peer.daemon == nil && !w.net.cut[[2]*Node{n, peer}] && !w.net.cut[[2]*Node{peer, n}]:
			link.State = engine.LinkRefused
		}
		links = append(links, link)
	}
	if !d.frozen {
		d.engine.SetLinks(links)
	}
}

// introduce exchanges introductions with each other node that answers.
func (d *daemon) introduce() {
	n, w := d.node, d.node.w
	for _, peer := range w.Nodes {
		if peer.Name == n.Name {
			continue
		}
		w.after(w.about(wireDelay), func() {
			if n.daemon != d || d.frozen {
				return
			}
			if w.linked(n, peer) {
				peer.daemon.engine.PeerIntroduced(n.Name, d.introduction)
				peer.daemon.poke()
				d.engine.PeerIntroduced(peer.Name, peer.daemon.introduction)
			}
			d.engine.PeerAsked(peer.Name, d.introduction.Lineage.ID)
			d.poke()
		})
	}
}
