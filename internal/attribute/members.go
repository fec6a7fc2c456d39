package attribute

import (
	"smd/internal/config"
	"smd/internal/state"
)

// Role is how a service stands on a node, in Pacemaker's words.
type Role string

// The roles. A promotable service is never merely Started.
const (
	Stopped    Role = "Stopped"
	Started    Role = "Started"
	Unpromoted Role = "Unpromoted"
	Promoted   Role = "Promoted"
)

// Member is a controller as an agent sees it.
type Member struct {
	Name   string
	Online bool
	Role   Role
}

// Members lists the controllers, each with its role in a service. A witness runs nothing, so agents never hear of it.
func (c Cluster) Members(s *config.Service) []Member {
	var members []Member
	for _, node := range c.Config.NodesFor(s) {
		m := Member{Name: node, Role: Stopped}
		// A node whose daemon restarts keeps its services, so it counts as online.
		m.Online = node == c.Node || c.View.Sessions.Rev(node) != 0
		if m.Online {
			m.Role = c.role(node, s)
		}
		members = append(members, m)
	}
	return members
}

func (c Cluster) role(node string, s *config.Service) Role {
	reported := c.View.Services.Value(state.OnNode(node, s.Name)).State
	switch {
	case !s.Promotable() && reported == state.EnabledActive:
		return Started
	case !s.Promotable():
		return Stopped
	case c.promoted(node, s):
		return Promoted
	case reported == state.EnabledStandby, reported == state.EnabledGoActive, reported == state.EnabledActive, reported == state.EnabledGoStandby:
		return Unpromoted
	}
	return Stopped
}

// promoted goes by the record that the notifications come from, since agents expect the two to agree.
func (c Cluster) promoted(node string, s *config.Service) bool {
	replica := c.View.Replicas.Value(s.Name)
	return replica.Stage == state.Promoted && replica.Primary == node &&
		c.View.Active(s.Domain) == node && c.View.Domains.Value(s.Domain).Epoch == replica.Epoch
}
