package replica

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
)

// Verdict says whether one node's copy may be promoted.
type Verdict struct {
	// Bar says why it may not.
	Bar string
	// Stale says that the bar is lasting, and Measuring that it ends with the copy's answer.
	Stale, Measuring bool
	// Down says why a current copy does not run. Its node may still hold the domain, for the other services' sake.
	Down string
	// Better counts the copies that are newer or have a higher score, and Worse explains the first.
	Better int
	Worse  string
}

// Promotable reports whether nothing keeps the copy from being promoted.
func (v Verdict) Promotable() bool { return v.Bar == "" && v.Down == "" }

// measure is a copy's answer to the present Question.
type measure struct {
	answered bool
	// down says why the copy cannot be measured, and unfit why its agent rules it out.
	down, unfit string
	position    uint64
	score       int
}

func (m measure) taken() bool { return m.answered && m.down == "" }

// unfitConditions are SM's words for a copy that lacks data. Its others only say that the stream is lost.
var unfitConditions = []string{"data-inconsistent", "data-outdated", "data-syncing"}

func (s Set) measure(node string) measure {
	r, _ := s.Reading(node)
	if r.Answers != s.Question() || r.Role == state.CopyStarting || r.Unrecorded {
		return measure{}
	}
	m := measure{answered: true, position: r.Position.Value}
	score, set := s.View.Score(node, s.Service)
	m.score = score
	switch {
	case r.Role == state.CopyDown:
		m.down = cmp.Or(r.Trouble, "it is not running")
	case s.Service.Positioned() && !r.Position.Known:
		m.down = cmp.Or(r.Position.Trouble, "its position is not known")
	case slices.Contains(unfitConditions, r.Condition):
		m.unfit = "its agent says " + r.Condition
	case s.Scored(node) && !set:
		m.unfit = "its agent gives it no promotion score"
	case score < 0:
		m.unfit = "its agent gives it a negative promotion score"
	}
	return m
}

// measurable reports whether anything tells one current copy from another.
func (s Set) measurable() bool {
	return s.Service.Positioned() || slices.ContainsFunc(s.Nodes(), s.Scored)
}

// currentOthers lists the other controllers whose copies are current.
func (s Set) currentOthers(node string) []string {
	return slices.DeleteFunc(s.Nodes(), func(other string) bool {
		return other == node || s.Stale(other) != ""
	})
}

// acceptedBy names the operator who wants a node's copy promoted whatever it lacks, if one does.
func (s Set) acceptedBy(node string) string {
	m, moving := s.move()
	// The word counts from the request on, so that the node is not barred while the active stops.
	if (moving || m.Open() && m.Phase != state.Starting) && m.AcceptsLoss == node {
		return m.By
	}
	return ""
}

// Judge says whether a node's copy may be promoted next. While another is promoted, it need only be current.
func (s Set) Judge(node string) Verdict {
	if s.acceptedBy(node) != "" {
		return Verdict{}
	}
	return s.judge(node)
}

func (s Set) judge(node string) Verdict {
	name := s.Service.Name
	if why := s.Stale(node); why != "" {
		return Verdict{Bar: fmt.Sprintf("its copy of %s is stale: %s", name, why), Stale: true}
	}
	// A planned swact must not go to a copy that its agent rules out, though the record has yet to say so.
	// That holds from its start on, since its service is a standby before its first probe has answered.
	r, _ := s.Reading(node)
	up := running(r.Role) || r.Role == state.CopyStarting
	if score, set := s.View.Score(node, s.Service); s.Stage() == state.Promoted && node != s.Primary() && up && s.Scored(node) && (!set || score < 0) {
		return Verdict{Bar: fmt.Sprintf("its copy of %s cannot be promoted: its agent gives it no promotion score, or a negative one", name)}
	}
	if s.Stage() != state.Choosing || s.stopped() || s.older(node) {
		return Verdict{}
	}
	own := s.measure(node)
	switch {
	case !own.answered:
		return Verdict{Bar: fmt.Sprintf("its copy of %s has yet to be measured", name), Measuring: true}
	case own.down != "":
		return Verdict{Down: fmt.Sprintf("its copy of %s is down: %s", name, own.down)}
	case own.unfit != "":
		return Verdict{Bar: fmt.Sprintf("its copy of %s cannot be promoted: %s", name, own.unfit)}
	case s.unproven(node) != "":
		return Verdict{Bar: s.unproven(node)}
	}
	var v Verdict
	for _, other := range s.currentOthers(node) {
		m := s.measure(other)
		newer := fmt.Sprintf("its copy of %s is behind that of %s, at %d against %d", name, other, own.position, m.position)
		switch {
		case !m.taken() && !s.mayPassOver(other):
			v.Bar = fmt.Sprintf("%s may have newer data of %s, and has not said", other, name)
		case !m.taken():
		case m.position > own.position && !s.Service.Synchronous():
			return Verdict{Bar: newer}
		case m.position > own.position:
			v.Better++
			v.Worse = cmp.Or(v.Worse, newer)
		case m.position == own.position && m.score > own.score && m.unfit == "":
			v.Better++
			v.Worse = cmp.Or(v.Worse, fmt.Sprintf("its copy of %s has a lower score than that of %s, %d against %d", name, other, own.score, m.score))
		}
	}
	return v
}

// mayPassOver reports whether a current copy that gives no answer can be done without. With a
// primary that waits for any one standby, the silent one may be the only one that has a write.
func (s Set) mayPassOver(node string) bool {
	last := s.Record().Primary
	switch {
	case last == "":
		return true // no copy has taken a write under smd
	case node == last:
		return true // this is what a failover is
	case s.Service.Synchronous():
		return true // every current copy has every acknowledged write
	case !s.measurable():
		return true // its answer would say nothing
	}
	// Every write went through the last primary.
	return s.Stale(last) == "" && s.measure(last).taken()
}

// Awaited is a copy that a choice should wait for, though it need not.
type Awaited struct {
	Why string
	// For is how long, from when the question was put.
	For time.Duration
}

// Awaits says what a node should wait for before it takes the domain or promotes its copy.
func (s Set) Awaits(node string) (a Awaited) {
	m, moving := s.move()
	target := ""
	if moving {
		target = m.To
	}
	own := s.measure(node)
	switch {
	case s.Stage() != state.Choosing || s.stopped() || s.acceptedBy(node) != "":
		return a
	case own.taken() && node == target && (s.Service.Synchronous() || !s.measurable()):
		return a
	}
	lease := s.Config.Timing.Lease
	for _, other := range s.Nodes() {
		theirs := s.measure(other)
		why := fmt.Sprintf("waiting for %s to measure its copy of %s", other, s.Service.Name)
		var wait time.Duration
		switch {
		case other == node || !s.View.Online(other) || s.older(other) || s.Stale(other) != "":
		case !theirs.answered && own.taken() && other != target && (s.Service.Synchronous() || node == s.Record().Primary):
			wait = lease
		case !theirs.answered:
			// It may be starting, as the last primary is after its demotion.
			wait = max(lease, s.Service.StartTimeout)
		case other == target && theirs.taken() && !s.judge(other).Promotable():
			why = fmt.Sprintf("waiting for the copy of %s on %s to catch up", s.Service.Name, other)
			wait = lease
		}
		if wait > a.For {
			a = Awaited{Why: why, For: wait}
		}
	}
	return a
}

// Blocked says why no copy can be promoted, and both ways on. It is empty if one can be, or soon may.
func (s Set) Blocked() string {
	if s.Stage() != state.Choosing {
		return ""
	}
	var reasons, missing []string
	barred := false
	for _, node := range s.Nodes() {
		v := s.Judge(node)
		online := s.View.Online(node)
		switch {
		case online && (v.Promotable() || v.Measuring || v.Down != "" && node == s.Record().Primary && !s.runs(node)):
			return ""
		case !v.Stale && !s.measure(node).taken():
			missing = append(missing, node)
		}
		if online {
			barred = barred || v.Bar != "" || s.runs(node)
			reasons = append(reasons, fmt.Sprintf("on %s, %s", node, cmp.Or(v.Bar, v.Down)))
		}
	}
	if !barred {
		return ""
	}
	way := "mend a copy"
	if len(missing) > 0 {
		way = "bring back the copy on " + say.Or(missing)
	}
	return fmt.Sprintf("no copy of %s can be promoted: %s; %s", s.Service.Name, strings.Join(reasons, "; "), s.WaysOn(way))
}

// WaysOn adds the way that loses data to one that does not.
func (s Set) WaysOn(way string) string {
	return fmt.Sprintf("%s, or give up what the others lack with 'smd swact%s --to NODE --accept-data-loss'", way, s.domainFlag())
}

func (s Set) domainFlag() string {
	if len(s.Config.Domains) == 1 {
		return ""
	}
	return " --domain " + s.Service.Domain
}
