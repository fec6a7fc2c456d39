package state

import (
	"strconv"
	"strings"

	"smd/internal/config"
)

// Attribute is a value that an agent keeps for a node or for the cluster, as it would in Pacemaker.
type Attribute struct {
	// Value is empty for a promotion score that is not set. Such a record stays, to show that the service has scores.
	Value string `json:",omitempty"`
	// By is the node whose agent wrote it, and Service the service with which it goes.
	By      string
	Service string `json:",omitempty"`
	// UntilReboot says that the value holds only for Boot, the one that its node was in.
	UntilReboot bool   `json:",omitempty"`
	Boot        string `json:",omitempty"`
}

// WholeCluster stands for the node in the key of an attribute that has none. No node can have that name.
const WholeCluster = "@cluster"

// Infinity is the highest promotion score.
const Infinity = 1000000

// scorePrefix keeps scores apart from other attributes, whose names have no slash.
const scorePrefix = "score/"

// Attribute returns the value under a key, or "" if there is none or its node has rebooted since.
func (v *View) Attribute(key string) string {
	a := v.Attributes.Value(key)
	node, _, _ := strings.Cut(key, "/")
	if session, live := v.Sessions.Get(node); a.UntilReboot && live && session.Boot != a.Boot {
		return ""
	}
	return a.Value
}

// AttributeService names the service with which the attribute under a key goes.
func (v *View) AttributeService(key string) string {
	if _, service, isScore := strings.Cut(key, "/"+scorePrefix); isScore {
		return service
	}
	return v.Attributes.Value(key).Service
}

// Scored reports whether the agent of a service gives promotion scores.
func (v *View) Scored(s *config.Service, controllers []string) bool {
	for _, node := range controllers {
		if v.Attributes.Rev(ScoreKey(node, s)) != 0 {
			return true
		}
	}
	return false
}

// ScoreKey names the attribute that holds a node's promotion score for a service.
func ScoreKey(node string, s *config.Service) string { return OnNode(node, scorePrefix+s.Name) }

// Score returns a node's promotion score for a service, if it has one.
func (v *View) Score(node string, s *config.Service) (score int, set bool) {
	return ParseScore(v.Attribute(ScoreKey(node, s)))
}

// ParseScore reads a whole number, or INFINITY with or without a sign.
func ParseScore(text string) (score int, ok bool) {
	switch text {
	case "INFINITY", "+INFINITY":
		return Infinity, true
	case "-INFINITY":
		return -Infinity, true
	}
	score, err := strconv.Atoi(text)
	if err != nil {
		return 0, false
	}
	return min(max(score, -Infinity), Infinity), true
}
