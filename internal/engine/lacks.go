package engine

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"smd/internal/config"
	"smd/internal/state"
)

// A Lack is something that a service needs, and this node does not have.
type Lack struct {
	Service, Reason string
	// File is its path, if it is a program that is missing. Probe is a command that looks for it.
	File, Probe string
	// Cure, if set, is a command that removes what is in the way.
	Cure string
}

// lacks is the result of the last look at what the services need.
type lacks struct {
	all []Lack
	// byDomain says what the node does not have of each domain.
	byDomain map[string]string
}

// SetLacks brings the result of a look at what the services need.
func (e *Engine) SetLacks(found []Lack) {
	e.queue(func() {
		next := lacks{all: found, byDomain: map[string]string{}}
		for _, lack := range slices.Backward(found) {
			if s, ok := e.configs.whole.Service(lack.Service); ok {
				next.byDomain[s.Domain] = fmt.Sprintf("it lacks what %s needs", s.Name)
			}
		}
		e.stale = e.stale || !slices.Equal(found, e.lacks.all)
		e.lacks = next
	})
}

func (e *Engine) lackProblems() []state.Alarm {
	if len(e.lacks.all) == 0 {
		return nil
	}
	first := e.lacks.all[0]
	a := state.AlarmCannotRun.Raise(e.Node, fmt.Sprintf("%s lacks what %s needs: %s", e.Node, first.Service, first.Reason))
	if more := len(e.lacks.all) - 1; more > 0 {
		a.Reason += fmt.Sprintf(" (and %d more)", more)
	}
	a.Next = first.Probe + "   # on " + e.Node + "; install it there, and this clears by itself"
	if first.Cure != "" {
		a.Next = first.Cure + "   # on " + e.Node + ", unless the machine needs it"
	}
	if peer, ok := e.peerThatHas(first); ok {
		command := shellescape.QuoteCommand([]string{"scp", "-p", remotePath(peer, first.File), first.File})
		a.Next = fmt.Sprintf("%s   # on %s, to copy it from %s; if a package brings it, install that instead", command, e.Node, peer.Name)
	}
	return []state.Alarm{a}
}

// peerThatHas finds a node that runs the service, and so has the program that is missing here.
func (e *Engine) peerThatHas(lack Lack) (config.Node, bool) {
	for _, n := range e.configs.whole.Nodes {
		report, _ := e.view.Report(n.Name)
		runs := e.view.Services.Value(state.OnNode(n.Name, lack.Service)).State == state.EnabledActive
		if lack.File != "" && n.Name != e.Node && runs && e.view.Online(n.Name) && !report.HasProblem(n.Name, state.AlarmCannotRun) {
			return n, true
		}
	}
	return config.Node{}, false
}

// remotePath names a file on a node as scp does, which wants brackets around an IPv6 address.
func remotePath(n config.Node, path string) string {
	if strings.Contains(n.Host(), ":") {
		return "[" + n.Host() + "]:" + path
	}
	return n.Host() + ":" + path
}
