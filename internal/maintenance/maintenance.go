// Package maintenance decides about jobs, locks and hooks. It is pure.
//
// The change that starts a job fails if any lock or swact was written after the
// view that admitted it. So a lock sees every job that started before it, and a
// job that comes later sees the lock and must wait.
package maintenance

import (
	"strings"
	"time"
	"unicode/utf8"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/text/plain"
)

const (
	// MaxText bounds a reason, an owner or a progress line, in bytes.
	MaxText = 512
	// MaxWait bounds every deadline that a caller can ask for.
	MaxWait = 30 * 24 * time.Hour
	// batchSize is how many jobs one change writes.
	batchSize = 25
)

// Cluster is what every decision starts from.
type Cluster struct {
	Config *config.Config
	View   *state.View
	Now    state.Time
}

// Caller is who asks.
type Caller struct {
	Name string
	// Job is the token of the job that the caller runs in, if it does.
	Job string
}

func (c Cluster) domain(d config.Domain) swact.Cluster {
	return swact.Cluster{Config: c.Config, View: c.View, Now: c.Now, Domain: d}
}

// hasLease reports whether a node holds a lease. Its daemon may be restarting.
func (c Cluster) hasLease(node string) bool { return c.View.Sessions.Rev(node) != 0 }

func (c Cluster) checkNode(name string) error {
	if _, ok := c.Config.Node(name); !ok {
		return state.Refuse(state.NoSuch, "there is no node %.80q; the nodes are %s", name, strings.Join(c.Config.NodeNames(), ", "))
	}
	return nil
}

// age is the time since t, in whole seconds.
func (c Cluster) age(t state.Time) time.Duration { return max(0, c.Now.Sub(t)).Round(time.Second) }

// CleanText makes a caller's text one plain line, or refuses one that is too long.
func CleanText(what string, text *string) error {
	if len(*text) > MaxText {
		return state.Refuse(state.Invalid, "the %s has %d bytes, and may have %d", what, len(*text), MaxText)
	}
	if !utf8.ValidString(*text) {
		return state.Refuse(state.Invalid, "the %s is not UTF-8", what)
	}
	*text = strings.TrimSpace(plain.Line(*text))
	return nil
}

func checkRange(what string, d, least, most time.Duration) error {
	if d < least || d > most {
		return state.Refuse(state.Invalid, "the %s is %s, but must be between %s and %s", what, d, least, most)
	}
	return nil
}

// inBrackets returns text in brackets, to follow a sentence. It returns "" for no text.
func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
