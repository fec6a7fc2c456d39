package yamlfile

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	utf16 "golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	_ "smd/internal/testenv/seeded"
)

// flat writes a file's values on one line, or else its problems.
func flat(text string) string {
	f, err := Parse("f", []byte(text))
	if err == nil {
		err = f.Err()
	}
	if err != nil {
		return err.Error()
	}
	return flatten(f.Root())
}

func flatten(v Value) string {
	var parts []string
	switch {
	case v.IsMap():
		for _, e := range v.Entries() {
			parts = append(parts, e.Key()+"="+flatten(e))
		}
	case v.IsList():
		for _, item := range v.List(MaxSize) {
			parts = append(parts, flatten(item))
		}
	default:
		return v.Text("(unset)")
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestValuesKeepTheirText(t *testing.T) {
	for text, want := range map[string]string{
		"[0755, 1.10, 1e3, 0x1F, 1_000, True, no, .inf, +1, !!str 12, 99999999999999999999999]": "(0755 1.10 1e3 0x1F 1_000 True no .inf +1 12 99999999999999999999999)",
		"a:\nb: ~\nc: ''":                                 "(a=(unset) b=(unset) c=)",
		"a: |\n  x\n  y\nb: >-\n  x\n  y":                 "(a=x\ny\n b=x y)",
		"{a: 10.0.0.1:80, b: http://h:1/p, on: -c}":       "(a=10.0.0.1:80 b=http://h:1/p on=-c)",
		"a: [--flag, -c, a:b, fd00::1/64]":                "(a=(--flag -c a:b fd00::1/64))",
		"a: [x,\n  y, # why\n]":                           "(a=(x y))",
		"%YAML 1.2\n---\na: 1\n...\n":                     "(a=1)",
		"# hello\n---\na: 1 # one\n---\n":                 "(a=1)",
		"a:\t1\nb: 'x\ty'\nc: [1,\t2]\t\n\t\nd: 2\t# two": "(a=1 b=x\ty c=(1 2) d=2)",
		"x: &x {a: 1, b: 2}\ny: {b: 3, <<: *x}":           "(x=(a=1 b=2) y=(b=3 a=1))",
		"x: &x {a: 1}\ny: &y {a: 2}\nz:\n  <<: [*y, *x]":  "(x=(a=1) y=(a=2) z=(a=2))",
		"x: &x [1]\ny:\n- *x\n- &z 2\n- *z":               "(x=(1) y=((1) 2 2))",
	} {
		if got := flat(text); got != want {
			t.Errorf("%q\ngot  %q\nwant %q", text, got, want)
		}
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "a: größe\nb: |\n  x\n  y\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		for _, enc := range []encoding.Encoding{
			utf16.UTF8, utf16.UTF8BOM,
			utf16.UTF16(utf16.LittleEndian, utf16.UseBOM), utf16.UTF16(utf16.BigEndian, utf16.UseBOM),
		} {
			saved, _ := enc.NewEncoder().String(strings.ReplaceAll(text, "\n", ending))
			if f, err := Parse("f", []byte(saved)); err != nil || f.Source != text {
				t.Errorf("%v with %q: %v", enc, ending, err)
			}
		}
	}
}

func TestBadFilesAreRefusedWithLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	keys := ""
	stairs := ""
	for i := 1; i < 100; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
		stairs += strings.Repeat(" ", i) + "a:\n"
	}
	for i := range MaxKeys + 1 {
		keys += fmt.Sprintf("k%d: 1\n", i)
	}
	for text, want := range map[string]string{
		"":                             "f:1: the file is empty",
		"# nothing\n":                  "f:1: the file is empty",
		"a: 1\nb: gr\xf6\xdfe":         "f:2: this line is not UTF-8",
		"a: 1\nb: \x1b[2J":             "f:2: this line holds a control character",
		"a:\n\tb: 1":                   "f:2: this is not valid YAML: indent with spaces, not tabs",
		"a:\n\u00a0\u00a0b: 1":         "f:2: this line is indented with no-break spaces",
		"a: 1\nb: “x”":                 "f:2: \"“x”\" is in typographic quotes",
		"a: x\ty":                      "holds a tab",
		"a:\u00a01\n\nb: 2":            "line 1 has a no-break space",
		"a: 1\nb: [x":                  "f:2: this is not valid YAML",
		"a: 1\nb: {c: ${node.x}}":      `put quotes around a value with "${"`,
		"a: 1\nb: [${node.x}]":         `put quotes around a value with "${"`,
		"a: 1\na: 2":                   `f:2: the key "a" is already set on line 1`,
		"a: 1\n---\nb: 2":              "f:3: a second YAML document",
		"a: &a [*a]":                   `f:1: no anchor named "a"`,
		"a: !secret x":                 `the YAML tag "!secret"`,
		"a: &a 1\nb: {<<: *a}":         `f:2: "<<" merges maps`,
		bomb:                           "with its aliases written out",
		keys:                           "f:1001: this map has more than the limit of 1000 keys",
		stairs:                         "f:33: this is nested deeper",
		strings.Repeat("[", 10000):     "nested deeper",
		strings.Repeat("- ", 10000):    "nested deeper",
		strings.Repeat("#", MaxSize+1): "larger than the limit of 1 MiB",
	} {
		if got := flat(text); !strings.Contains(got, want) {
			t.Errorf("%.40q\ngot  %.300q\nwant %q", text, got, want)
		}
	}
}

func TestQuotedTextSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ReplaceAll(rapid.String().Draw(t, "text"), "\x00", "")
		if got := flat("a: " + strconv.Quote(text) + "\nb: [" + strconv.Quote(text) + ", x]"); got != "(a="+text+" b=("+text+" x))" {
			t.Fatalf("got %q", got)
		}
	})
}
