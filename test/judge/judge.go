// Package judge decides, from evidence gathered outside smd, whether something
// that must exist once existed twice. It reads no clock and does no I/O.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/sys/clock"
)

// Span is a time in which a service provably ran, or an address was held, on a node.
type Span struct {
	What, Node string
	// Epoch is the SMD_EPOCH that a service was given, or zero.
	Epoch    uint64
	From, To clock.Instant
	// Everywhere marks an all-active service, which only must not run twice on one node.
	Everywhere bool
}

// Pause is a time in which a node was paused or off, so that nothing on it could act.
type Pause struct {
	Node     string
	From, To clock.Instant
}

// Answer is a server's reply to one connection of the client.
type Answer struct {
	Node           string
	Epoch          uint64
	Sent, Received clock.Instant
}

// Overlap is two spans of one thing at the same time.
type Overlap struct {
	First, Second Span
	Length        time.Duration
}

func (o Overlap) String() string {
	return fmt.Sprintf("%s was on %s (epoch %d) and on %s (epoch %d) for %s, from %.3f s after boot",
		o.First.What, o.First.Node, o.First.Epoch, o.Second.Node, o.Second.Epoch, o.Length, time.Duration(o.Second.From).Seconds())
}

// Overlaps finds every pair of spans that were awake at the same time.
func Overlaps(spans []Span, pauses []Pause) []Overlap {
	var found []Overlap
	awake := byStart(withoutPauses(spans, pauses))
	for i, a := range awake {
		for _, b := range awake[i+1:] {
			if b.From >= a.To {
				break
			}
			if a.What == b.What && (!a.Everywhere || a.Node == b.Node) {
				found = append(found, Overlap{a, b, min(a.To, b.To).Sub(b.From)})
			}
		}
	}
	return found
}

// BadEpochs finds the starts whose epoch would be no good as a fencing token:
// one lower than an earlier start's, or the same as another node's.
func BadEpochs(spans []Span, pauses []Pause) []string {
	var found []string
	newest := map[string]Span{}
	for _, s := range byStart(spans) {
		if s.Everywhere || s.Epoch == 0 || paused(pauses, s.Node, s.From) {
			continue
		}
		if last := newest[s.What]; s.Epoch < last.Epoch || s.Epoch == last.Epoch && s.Node != last.Node {
			found = append(found, fmt.Sprintf("%s started on %s with epoch %d, after it had run on %s with epoch %d",
				s.What, s.Node, s.Epoch, last.Node, last.Epoch))
			continue
		}
		newest[s.What] = s
	}
	return found
}

// StaleAnswers finds answers from an old epoch to connections that were opened
// after a newer epoch had answered. The answers are in the order received.
func StaleAnswers(answers []Answer, pauses []Pause) []Answer {
	var stale, firsts []Answer
	for _, a := range answers {
		newer := slices.IndexFunc(firsts, func(f Answer) bool { return f.Epoch > a.Epoch })
		if newer >= 0 && firsts[newer].Received < a.Sent && !paused(pauses, a.Node, a.Sent) {
			stale = append(stale, a)
		}
		if len(firsts) == 0 || a.Epoch > firsts[len(firsts)-1].Epoch {
			firsts = append(firsts, a)
		}
	}
	return stale
}

// Outage is the longest time between from and to without an answer. It is
// counted from the last answer before from. The answers are in the order received.
func Outage(answers []Answer, from, to clock.Instant) time.Duration {
	var longest time.Duration
	last := from
	for _, a := range answers {
		if a.Received > to {
			break
		}
		if a.Received > from {
			longest = max(longest, a.Received.Sub(last))
		}
		last = a.Received
	}
	return max(longest, to.Sub(last))
}

func byStart(spans []Span) []Span {
	return slices.SortedStableFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.From, b.From) })
}

func paused(pauses []Pause, node string, at clock.Instant) bool {
	return slices.ContainsFunc(pauses, func(p Pause) bool { return p.Node == node && p.From <= at && at <= p.To })
}

func withoutPauses(spans []Span, pauses []Pause) []Span {
	for _, p := range pauses {
		var rest []Span
		for _, s := range spans {
			if s.Node != p.Node || s.To < p.From || s.From > p.To {
				rest = append(rest, s)
				continue
			}
			if before := s; s.From < p.From {
				before.To = p.From
				rest = append(rest, before)
			}
			if after := s; s.To > p.To {
				after.From = p.To
				rest = append(rest, after)
			}
		}
		spans = rest
	}
	return spans
}
