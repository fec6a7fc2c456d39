// Package yamlfile reads a YAML file strictly, and collects every problem in it
// with its line.
//
// A reader walks the file from Root. Each accessor records a problem and returns
// its default when the value is wrong, so the walk never stops early:
//
//	f, err := yamlfile.Parse(name, data)
//	top := f.Root().Map("a plan", "name", "timeout")
//	plan := Plan{Name: top.Require("name").Name(), Timeout: top.Get("timeout").Duration(time.Minute)}
//	return plan, f.Err()
package yamlfile

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
)

// The limits of a file.
const (
	// MaxSize bounds the text, in bytes.
	MaxSize = 1 << 20
	// MaxDepth bounds the nesting of maps and lists.
	MaxDepth = 32
	// MaxKeys bounds the keys of one map.
	MaxKeys = 1000
	// MaxMarks bounds the lines that are not blank, together with the commas, colons and opening brackets.
	// The library takes up to a kilobyte of memory for each, and must not be given more to find out.
	MaxMarks = 250_000
	// MaxEmpty bounds the keys and items without a value. For each, the library moves all that follows.
	MaxEmpty = 10_000
	// MaxExpanded bounds the size in bytes once every alias is written out.
	MaxExpanded = 8 * MaxSize
	// MaxProblems bounds the problems that are listed.
	MaxProblems = 200
)

// Problem is one thing that is wrong with a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems is the error for a bad file. It prints one problem on each line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// File is a parsed file, and the problems found in it so far.
type File struct {
	// Source is the text in UTF-8, without a BOM and with plain line ends.
	Source string

	name     string
	accepted bool
	root     *node
	problems Problems
	seen     map[Problem]bool
	// observer is nil except when a schema is made. maps counts those that it has been told of.
	observer func(Reading)
	maps     int
}

// Read returns a file's bytes, reading no more than Parse needs to refuse it.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f)
}

// ReadAll is Read for a file that is open.
func ReadAll(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxEncoded+1)) }

// Parse reads the YAML in data. Its error, of type Problems, means that there
// is nothing to walk. name appears in messages.
func Parse(name string, data []byte) (*File, error) {
	return (&File{name: name}).load(data)
}

// ParseAccepted is Parse without MaxMarks and MaxEmpty, for a text that an smd without those limits may have accepted.
func ParseAccepted(name string, data []byte) (*File, error) {
	return (&File{name: name, accepted: true}).load(data)
}

func (f *File) load(data []byte) (*File, error) {
	f.seen = map[Problem]bool{}
	if f.decode(data) {
		f.root = f.parse()
	}
	if f.root == nil {
		return nil, f.Err()
	}
	return f, nil
}

// Root is the file's top value.
func (f *File) Root() Value { return Value{file: f, node: f.root, key: "the file", line: f.root.line} }

// Errorf records a problem. A repeat, as an alias causes, is dropped.
func (f *File) Errorf(line int, format string, args ...any) {
	p := Problem{f.name, max(line, 1), printable(fmt.Sprintf(format, args...))}
	if !f.seen[p] && !f.Full() {
		f.seen[p] = true
		f.problems = append(f.problems, p)
	}
}

// Full reports whether further problems are dropped, so that costly hints can be skipped.
func (f *File) Full() bool { return len(f.problems) > MaxProblems }

// Err returns the Problems in the order of their lines, or nil.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	ps := slices.Clone(f.problems)
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if f.Full() {
		ps[MaxProblems].Message = fmt.Sprintf("more than %d problems; fix these to see the rest", MaxProblems)
	}
	return ps
}

// printable keeps a message on one line, and the file's text from steering a terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}
