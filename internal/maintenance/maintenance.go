// Package maintenance decides about jobs, locks and hooks. It is pure.
//
// A job's start depends on no lock or swact having changed. So whoever sees a
// lock also sees every job that was admitted before it, and no later job gets past it.
package maintenance

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"smd/internal/config"
	"smd/internal/plain"
	"smd/internal/state"
	"smd/internal/swact"
)

const (
	// MaxText bounds a reason, an owner or a progress line, in bytes.
	MaxText = 512
	// MaxWait bounds every deadline that a caller can ask for.
	MaxWait = 30 * 24 * time.Hour
	// batch is how many jobs one change writes.
	batch = 25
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

// present reports whether a node holds a lease. Its daemon may be restarting.
func (c Cluster) present(node string) bool { return c.View.Sessions.Rev(node) != 0 }

func (c Cluster) checkNode(name string) error {
	if _, ok := c.Config.Node(name); !ok {
		return state.Refuse(state.NoSuch, "there is no node %.80q; the nodes are %s", name, strings.Join(c.Config.NodeNames(), ", "))
	}
	return nil
}

// age is the time since t, as coarsely as a person wants it.
func (c Cluster) age(t state.Time) time.Duration { return max(0, c.Now.Sub(t)).Round(time.Second) }

// tidy makes a caller's text one plain line, or refuses one that is too long.
func tidy(what string, text *string) error {
	if len(*text) > MaxText {
		return state.Refuse(state.Senseless, "the %s has %d bytes, and may have %d", what, len(*text), MaxText)
	}
	if !utf8.ValidString(*text) {
		return state.Refuse(state.Senseless, "the %s is not UTF-8", what)
	}
	*text = strings.TrimSpace(plain.Line(*text))
	return nil
}

func within(what string, d, least, most time.Duration) error {
	if d < least || d > most {
		return state.Refuse(state.Senseless, "the %s is %s, but must be between %s and %s", what, d, least, most)
	}
	return nil
}

// aside puts text in brackets after a sentence, if there is any.
func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
