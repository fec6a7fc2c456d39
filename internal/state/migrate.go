package state

import (
	"regexp"
	"strings"
)

// Before edition 1, an agent's own words were part of the reason that told of
// them, in curly quotes. Reasons go to the status page, and the words must not.

// wordSplitter is a record that may hold such a reason.
type wordSplitter interface{ splitWords() }

// A reason that was cut short can lack its closing quote.
var quotedWords = regexp.MustCompile(`: “([^”]*)”?`)

// takeWords removes the quoted words from some reasons, and returns them.
func takeWords(reasons ...*string) string {
	var words []string
	for _, reason := range reasons {
		for _, match := range quotedWords.FindAllStringSubmatch(*reason, -1) {
			words = append(words, match[1])
		}
		*reason = quotedWords.ReplaceAllString(*reason, "")
	}
	return strings.Join(words, "; ")
}

func (e *Event) splitWords()         { e.Said = takeWords(&e.Reason) }
func (a *Alarm) splitWords()         { a.Said = takeWords(&a.Reason) }
func (r *ServiceReport) splitWords() { r.Said = takeWords(&r.Reason) }
func (f *Fence) splitWords()         { f.Said = takeWords(&f.Outcome) }

// The reasons below only repeat another record's, which keeps the words, as its event does.

func (e *LedgerEntry) splitWords() {
	e.Last.Said = takeWords(&e.Last.Reason)
	takeWords(&e.Quarantine)
}

func (d *Domain) splitWords() { takeWords(&d.Stuck) }
func (s *Swact) splitWords()  { takeWords(&s.Reason) }
func (l *Lock) splitWords()   { takeWords(&l.Failure, &l.Warning) }

func (r *Report) splitWords() {
	for i := range r.Problems {
		r.Problems[i].splitWords()
	}
	for domain, f := range r.Domains {
		takeWords(&f.Unclean)
		r.Domains[domain] = f
	}
}

func (s *Strategy) splitWords() {
	takeWords(&s.Reason, &s.Cause)
	for i := range s.Steps {
		takeWords(&s.Steps[i].Do.Reason, &s.Steps[i].Undo.Reason)
	}
}
