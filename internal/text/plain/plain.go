// Package plain makes text from users and services safe to show on a terminal.
package plain

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escape matches a CSI sequence, a string such as OSC with its end, or a short sequence.
var escape = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]`)

// Text drops escape sequences and control characters, but for newline and tab.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, Unsafe) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if Unsafe(r) {
			return -1
		}
		return r
	}, escape.ReplaceAllString(s, ""))
}

// Line is Text on one line, so that it cannot pass for a line of smd's own.
func Line(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Text(s), "\n", " "), "\t", " ")
}

// Unsafe reports whether a character could command a terminal, or reorder the text around it.
func Unsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return (r < ' ' && r != '\n' && r != '\t') || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
