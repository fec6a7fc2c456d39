package yamlfile

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"smd/internal/text/say"
)

// Value is one place in a file. It can be unset: its key is absent, or has no value.
type Value struct {
	file *File
	node *node
	key  string
	line int
	// place is set only while the file is observed.
	place string
}

// Set reports whether the file gives a value.
func (v Value) Set() bool { return v.node != nil && v.node.kind != null }

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return v.Set() && v.node.kind == mapping }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return v.Set() && v.node.kind == list }

// IsText reports whether the value is a single value.
func (v Value) IsText() bool { return v.Set() && v.node.kind == scalar }

// Len counts the items of a list.
func (v Value) Len() int {
	if !v.IsList() {
		return 0
	}
	return len(v.node.items)
}

// Unset returns the same place without its value.
func (v Value) Unset() Value { return Value{file: v.file, key: v.key, line: v.line, place: v.place} }

// Key is the key that the value, or the list that holds it, stands under.
func (v Value) Key() string { return v.key }

// Line is the value's line, or the line of its map if it is absent.
func (v Value) Line() int { return v.line }

// Errorf records a problem on the value's line.
func (v Value) Errorf(format string, args ...any) { v.file.Errorf(v.line, format, args...) }

// is reports whether the value is set and of that kind. Another kind is a problem.
func (v Value) is(want kind) bool {
	if v.Set() && v.node.kind != want {
		v.Errorf("%s must be %s, not %s", v.key, want, v.node.kind)
	}
	return v.Set() && v.node.kind == want
}

// Text returns a single value as it is written, be it a word, a number or a boolean.
func (v Value) Text(def string) string {
	v.observe(Reading{Shape: AsText, Default: def})
	if !v.is(scalar) {
		return def
	}
	if strings.ContainsRune(v.node.text, 0) {
		v.Errorf("%s must not hold a NUL character", v.key)
	}
	return v.node.text
}

// MaxName bounds the length of a name.
const MaxName = 63

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// ValidName reports whether a name is safe in store keys, paths, labels and commands.
func ValidName(name string) bool { return len(name) <= MaxName && namePattern.MatchString(name) }

// Name returns a text that must be a valid name, or "" if it is unset.
func (v Value) Name() string {
	v.observe(Reading{Shape: AsName})
	name := v.Text("")
	if v.IsText() && !ValidName(name) {
		v.Errorf(`%s is not a valid name: use up to %d letters, digits, "-", "_" and ".", and start with a letter or digit`, say.Quote(name), MaxName)
	}
	return name
}

// OneOf returns a value that must be one of the choices.
func OneOf[T ~string](v Value, def T, choices ...T) T {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	v.observe(Reading{Shape: AsChoice, Words: words, Default: string(def)})
	if !v.is(scalar) {
		return def
	}
	if i := slices.Index(words, v.node.text); i >= 0 {
		return choices[i]
	}
	v.Errorf("%s must be %s, not %s%s", v.key, say.Or(words), say.Quote(v.node.text), say.Suggest(v.node.text, words))
	return def
}

// Bool reads true or false, yes or no, on or off.
func (v Value) Bool(def bool) bool {
	v.observe(Reading{Shape: AsBool, Default: strconv.FormatBool(def)})
	if !v.is(scalar) {
		return def
	}
	switch strings.ToLower(v.node.text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	v.Errorf("%s must be true or false, not %s", v.key, say.Quote(v.node.text))
	return def
}

// Int reads a decimal number from least to most.
func (v Value) Int(def, least, most int) int {
	if v.observed() {
		v.observe(Reading{Shape: AsInt, Default: shownIf(def >= least, strconv.Itoa(def)), Least: least, Most: most})
	}
	if !v.is(scalar) {
		return def
	}
	n, err := strconv.Atoi(v.node.text)
	if err != nil || n < least || n > most {
		v.Errorf("%s must be a whole number from %d to %d, not %s", v.key, least, most, say.Quote(v.node.text))
		return def
	}
	return n
}

// MaxDuration bounds every duration, so that sums and doublings cannot overflow.
const MaxDuration = 365 * 24 * time.Hour

// Duration reads a duration of at least a millisecond, such as 1m30s.
func (v Value) Duration(def time.Duration) time.Duration {
	return v.DurationIn(def, time.Millisecond, MaxDuration)
}

// DurationIn reads a duration from least to most.
func (v Value) DurationIn(def, least, most time.Duration) time.Duration {
	if v.observed() {
		v.observe(Reading{Shape: AsDuration, Default: shownIf(def >= least, say.Duration(def))})
	}
	if !v.is(scalar) {
		return def
	}
	d, err := time.ParseDuration(strings.ReplaceAll(v.node.text, " ", ""))
	switch {
	case err != nil:
		v.Errorf("%s must be a duration with a unit, such as 500ms, 30s, 2m or 1h, not %s", v.key, say.Quote(v.node.text))
	case d < least:
		v.Errorf("%s is %s, but must be at least %s", v.key, say.Duration(d), say.Duration(least))
	case d > most:
		v.Errorf("%s is %s, but must be at most %s", v.key, say.Duration(d), say.Duration(most))
	default:
		return d
	}
	return def
}

// maxSize bounds a size, far below an overflow.
const maxSize = 1 << 50

// SizePattern matches a size.
const SizePattern = `^([0-9]+(?:\.[0-9]+)?) ?([KkMGT])(i?B?)$`

var sizePattern = regexp.MustCompile(SizePattern)

// Size reads a number of bytes, such as 512MiB. As for systemd, 512M is the same. 512MB is decimal.
func (v Value) Size(def, least int64) int64 {
	v.observe(Reading{Shape: AsSize})
	if !v.is(scalar) {
		return def
	}
	parts := sizePattern.FindStringSubmatch(v.node.text)
	if parts == nil {
		v.Errorf("%s must be a size with a unit, such as 512MiB or 2GiB, not %s", v.key, say.Quote(v.node.text))
		return def
	}
	size, _ := strconv.ParseFloat(parts[1], 64) // one that is out of range is infinite
	base := 1024.0
	if parts[3] == "B" {
		base = 1000
	}
	size *= math.Pow(base, float64(1+strings.Index("KMGT", strings.ToUpper(parts[2]))))
	if size < float64(least) || size > maxSize {
		v.Errorf("%s must be from %s to %s, not %s", v.key, say.Size(least), say.Size(maxSize), say.Quote(v.node.text))
		return def
	}
	return int64(size)
}

// List returns the items of a list of at most limit. An item without a value is a problem.
func (v Value) List(limit int) []Value {
	v.observe(Reading{Shape: AsList})
	return v.items(limit)
}

func (v Value) items(limit int) []Value {
	if !v.is(list) {
		return nil
	}
	if len(v.node.items) > limit {
		v.Errorf("%s has %d items, more than the limit of %d", v.key, len(v.node.items), limit)
		return nil
	}
	var items []Value
	for _, n := range v.node.items {
		if n.kind == null {
			v.file.Errorf(n.line, "an item of %s is empty; remove it, or put quotes around it if it is text", v.key)
			continue
		}
		items = append(items, v.inner(n, v.key, n.line))
	}
	return items
}

// OneOrMore is List, but takes a single value as a list of one.
func (v Value) OneOrMore(limit int) []Value {
	v.observe(Reading{Shape: AsItem})
	if v.IsText() {
		return []Value{v.inner(v.node, v.key, v.line)}
	}
	return v.List(limit)
}

// MaxArgs bounds the words of a command.
const MaxArgs = 1000

// Args returns the words of a command, which must be a list that starts with a program.
func (v Value) Args() []Value {
	v.observe(Reading{Shape: AsList, Least: 1})
	if v.IsText() {
		v.Errorf(`%s must be a list, such as [/usr/bin/program, --flag]; for a shell, write [/bin/sh, -c, "..."]`, v.key)
		return nil
	}
	if v.IsList() && (len(v.node.items) == 0 || v.node.items[0].kind == scalar && v.node.items[0].text == "") {
		v.Errorf("%s must start with a program", v.key)
	}
	return v.items(MaxArgs)
}

// Entries returns the values of a map whose keys the user chooses.
func (v Value) Entries() []Value {
	v.observe(Reading{Shape: AsTable})
	return v.entries()
}

func (v Value) entries() []Value {
	if !v.is(mapping) {
		return nil
	}
	values := make([]Value, len(v.node.entries))
	for i, e := range v.node.entries {
		values[i] = v.inner(e.value, e.key, e.line)
	}
	return values
}

// Map is a map with known keys.
type Map struct {
	Value
	what string
	// serial is that of its Reading.
	serial int
	values map[string]Value
	// meant holds the keys that a misspelt one stands for, so that one slip is one problem.
	meant map[string]bool
}

// Map reads a map that may have only the given keys, and any that starts with
// "x-": those hold anchors. what names it in messages, as in "a service".
// An unset value gives an empty map.
func (v Value) Map(what string, keys ...string) Map {
	m := Map{Value: v, what: what, values: map[string]Value{}, meant: map[string]bool{}}
	if v.observed() && v.IsMap() {
		v.file.maps++
		m.serial = v.file.maps
	}
	v.observe(Reading{Shape: AsMap, Map: what, Serial: m.serial, Words: keys})
	if v.Set() && !v.IsMap() {
		v.Errorf("%s must be a map with keys such as %s, not %s", what, say.Or(keys[:min(len(keys), 3)]), v.node.kind)
		return m
	}
	for _, e := range v.entries() {
		if slices.Contains(keys, e.key) {
			m.values[e.key] = e
		} else if !strings.HasPrefix(e.key, "x-") && !v.file.Full() {
			m.unknown(e, keys)
		}
	}
	return m
}

func (m Map) unknown(e Value, keys []string) {
	hint := "; its keys are " + strings.Join(keys, ", ")
	if near := say.Nearest(e.key, keys); near != "" {
		m.meant[near] = true
		hint = fmt.Sprintf("; did you mean %q?", near)
	}
	e.Errorf("unknown key %s in %s%s", say.Quote(e.key), m.what, hint)
}

// Get returns the value of a key, which may be unset.
func (m Map) Get(key string) Value {
	v, ok := m.values[key]
	if !ok {
		v = Value{file: m.file, key: key, line: m.line}
	}
	if m.observed() {
		v.place = KeyPlace(m.what, key)
	}
	return v
}

// Require is Get for a key that must have a value.
func (m Map) Require(key string) Value {
	m.observe(Reading{Shape: AsRequired, Serial: m.serial, Words: []string{key}})
	v := m.Get(key)
	if !v.Set() && m.IsMap() && !m.meant[key] {
		v.Errorf("%s needs a value for %q", m.what, key)
	}
	return v
}

// ExactlyOne returns the one of the keys that is set, or "". noun says what they are, as in "driver".
func (m Map) ExactlyOne(noun string, keys ...string) string {
	m.observe(Reading{Shape: AsExactlyOne, Serial: m.serial, Words: keys})
	var set []string
	misspelt := false
	for _, key := range keys {
		misspelt = misspelt || m.meant[key]
		if m.Get(key).Set() {
			set = append(set, key)
		}
	}
	if len(set) == 0 {
		if m.IsMap() && !misspelt {
			m.Errorf("%s needs a %s: %s", m.what, noun, say.Or(keys))
		}
		return ""
	}
	if len(set) > 1 {
		m.Get(set[1]).Errorf("%s has one %s, but this one has %s", m.what, noun, strings.Join(set, " and "))
	}
	return set[0]
}
