package plain

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLineKeepsOnlyText(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 日本語":                     "naïve 日本語",
		"\x1b[1;31mred\x1b[0m":          "red",
		"a\x1b]0;title\x07b":            "ab",
		"a\x1b]52;c;aGk=\x1b\\b":        "ab",
		"a\u009b2Jb":                    "ab",
		"a\x1bcb":                       "ab",
		"ok\rfake\nline\x08":            "okfake line",
		"left\u202eright":               "leftright",
		"bad\xffbyte":                   "bad\ufffdbyte",
		"open\x1b]0;to the end of line": "open0;to the end of line",
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("\x1b\x1b[0m[31m\xc2\x1b[m\x9b")
	f.Fuzz(func(t *testing.T, in string) {
		if out := Text(in); !utf8.ValidString(out) || strings.ContainsAny(out, "\x1b\r\a\b\u009b") || Text(out) != out {
			t.Fatalf("Text(%q) = %q", in, out)
		}
	})
}
