package status

import "slices"

// Tone is how a thing should look to an operator. The CLI and the page each give it a colour.
type Tone string

// The tones. The page uses the words as CSS classes.
const (
	// Off is something that is rightly not at work, or of which nothing is known.
	Off Tone = "off"
	// Old is something that was last heard of before the quorum was lost.
	Old Tone = "old"
	OK  Tone = "ok"
	// Waiting is something that is on its way, or held up by another's fault.
	Waiting Tone = "waiting"
	Warn    Tone = "warn"
	Bad     Tone = "bad"
	// Move is a domain's move, which is neither good nor bad.
	Move Tone = "move"
)

// byConcern orders the tones that a service can have, from the least concern to the most.
var byConcern = []Tone{Off, Old, OK, Waiting, Warn, Bad}

func (t Tone) concern() int { return slices.Index(byConcern, t) }

// A Verdict is a word or two about a thing, and its tone.
type Verdict struct {
	Tone Tone
	Word string
}
