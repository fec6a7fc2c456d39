package attribute

import (
	"fmt"
	"strings"

	"smd/internal/state"
)

// The sizes, in bytes. A value has room for the name of every node.
const (
	MaxName  = 128
	MaxValue = 1024
)

// An alphabet bounds a text. Agents paste values into shell commands, SQL, printf formats
// and arithmetic, so none has a quote, a backslash, a bracket, a line end or any of $ ; & % * < >.
type alphabet struct {
	holds       func(text string) bool
	description string
}

var (
	names  = lettersDigitsAnd("_.:@-", MaxName)
	scores = alphabet{
		holds:       func(text string) bool { _, ok := state.ParseScore(text); return ok && len(text) <= MaxValue },
		description: "a whole number, INFINITY or -INFINITY",
	}
	// pgsqlms keeps a list of nodes, and puts each word of it into a shell command. So there is a space here, but no bar.
	privateValues = lettersDigitsAnd("_.:@/+-#, ", MaxValue)
	// pgsql and mysql part fields by a bar, and mysql puts one unquoted into SQL. So there is a bar here, but no space.
	values = lettersDigitsAnd("_.:@/+-|", MaxValue).orExactly("normal (master)") // from pgsql's check_wal_receiver
)

func lettersDigitsAnd(signs string, limit int) alphabet {
	foreign := func(r rune) bool {
		letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		digit := r >= '0' && r <= '9'
		return !letter && !digit && !strings.ContainsRune(signs, r)
	}
	return alphabet{
		holds:       func(text string) bool { return len(text) <= limit && !strings.ContainsFunc(text, foreign) },
		description: fmt.Sprintf("up to %d letters, digits and signs out of %q", limit, signs),
	}
}

func (a alphabet) orExactly(phrase string) alphabet {
	holds := a.holds
	a.holds = func(text string) bool { return text == phrase || holds(text) }
	return a
}
