package yamlfile

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// fewEnoughMarks bounds the tokens of the text before the library has made any.
func (f *File) fewEnoughMarks() bool {
	marks, number := 0, 0
	for line := range strings.Lines(f.Source) {
		number++
		if strings.TrimSpace(line) != "" {
			marks++
		}
		for _, mark := range []string{",", ":", "[", "{"} {
			marks += strings.Count(line, mark)
		}
		// A line can open many lists, and its first dash is counted with it.
		marks += max(strings.Count(line, "- ")-1, 0)
		if marks > MaxMarks {
			f.Errorf(number, "by here the file has more than the limit of %d lines, commas, colons and brackets together; "+
				"use anchors for what repeats, and keep data in files of its own", MaxMarks)
			return false
		}
	}
	return true
}

// fewEnoughEmpty bounds the values that the library has to put in itself.
func (f *File) fewEnoughEmpty(tokens token.Tokens) bool {
	empty := 0
	var open []token.Type // the brackets
	var previous, beforeThat *token.Token
	for _, t := range tokens {
		if t.Type == token.CommentType {
			continue
		}
		if previous != nil && beforeThat != nil && lacksValue(beforeThat, previous, t, open) {
			empty++
		}
		if empty > MaxEmpty {
			f.Errorf(t.Position.Line, "by here more than the limit of %d keys and items have no value; remove them", MaxEmpty)
			return false
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t.Type)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(len(open)-1, 0)]
		default:
		}
		beforeThat = previous
		previous = t
	}
	return true
}

// lacksValue reports whether a value is left out between the last two of three tokens.
func lacksValue(first, second, third *token.Token, open []token.Type) bool {
	if len(open) > 0 {
		endsEntry := third.Type == token.CollectEntryType || third.Type == token.MappingEndType
		loneKey := open[len(open)-1] == token.MappingStartType && (first.Type == token.CollectEntryType || first.Type == token.MappingStartType)
		return endsEntry && (second.Type == token.MappingValueType || loneKey)
	}
	switch {
	case third.Position.Line == second.Position.Line:
		return false
	case second.Type == token.SequenceEntryType:
		return third.Position.Column <= second.Position.Column
	case second.Type == token.MappingValueType && third.Type == token.SequenceEntryType:
		// A list may stand at its key's own column.
		return third.Position.Column < first.Position.Column
	}
	return second.Type == token.MappingValueType && third.Position.Column <= first.Position.Column
}
