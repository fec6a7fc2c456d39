package edit

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// extent finds where a key and its value lie in the text. The parser gives only where the key begins.
func extent(source string, pair *ast.MappingValueNode, flow bool) (from, to int) {
	at := pair.Key.GetToken().Position
	lines := strings.SplitAfter(source, "\n")
	for _, line := range lines[:min(at.Line-1, len(lines)-1)] {
		from += len(line)
	}
	line := []rune(lines[min(at.Line, len(lines))-1])
	from += len(string(line[:min(at.Column-1, len(line))]))
	if flow {
		return from, from + itemLength(source[from:], ",}")
	}
	to = from + itemLength(source[from:], "\n")
	// A block's value goes on through the lines that are indented further.
	for next := to; ; {
		rest := strings.IndexByte(source[next:], '\n')
		if rest < 0 {
			return from, to
		}
		next += rest + 1
		text, _, _ := strings.Cut(source[next:], "\n")
		switch words := strings.TrimLeft(text, " "); {
		case words == "" || words[0] == '#':
		case len(text)-len(words) < at.Column:
			return from, to
		default:
			to = next + len(text)
		}
	}
}

// itemLength runs up to a comment, or to one of ends outside brackets and quotes.
func itemLength(text, ends string) int {
	depth := 0
	quote := byte(0)
	i := 0
scan:
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case (c == '"' || c == '\'') && (i == 0 || strings.IndexByte(" {[,:'", text[i-1]) >= 0):
			quote = c
		case depth == 0 && (strings.IndexByte(ends, c) >= 0 || (c == '#' && i > 0 && text[i-1] == ' ')):
			break scan
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return len(strings.TrimRight(text[:min(i, len(text))], " \n"))
}
