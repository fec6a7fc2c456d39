// Package schema makes a JSON Schema from the reader of a YAML file. Only tests use it.
//
// It gives the reader random files, and notes what that asks of each place. Each file
// is made from the places known so far, so a new key or map needs no word here.
package schema

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"smd/internal/config/yamlfile"
)

const (
	// quietFiles is how many files in a row must show nothing new.
	quietFiles = 2000
	maxDepth   = 12
)

// survey is what a reader has been seen to ask.
type survey struct {
	// places holds each different reading of a place.
	places map[string][]yamlfile.Reading
	maps   map[string]*knownMap
	random *rand.Rand
	learnt bool
	// path holds the places that lead to the map that the present file is mostly about.
	path map[string]bool
}

// knownMap is a map with known keys.
type knownMap struct {
	keys []string
	// place is where it was first found.
	place string
	// required holds the keys that were required every time. It is nil until a file has had the map.
	required map[string]bool
	// oneOf holds every key that was among those of which one must be set. oneOfVaries says
	// that those were not always the same, and oneOfOptional that there were not always any.
	oneOf                      []string
	oneOfVaries, oneOfOptional bool
}

// demands is what the reader has asked of one map of one file.
type demands struct {
	name     string
	required map[string]bool
	oneOf    []string
}

func surveyOf(read func(*yamlfile.File)) (*survey, error) {
	s := &survey{places: map[string][]yamlfile.Reading{}, maps: map[string]*knownMap{}, random: rand.New(rand.NewPCG(1, 1))}
	for quiet := 0; quiet < quietFiles; quiet++ {
		s.choosePath()
		file, err := yamlfile.Parse("a random file", s.value("", 0))
		if err != nil {
			return nil, err
		}
		s.learnt = false
		seen := map[int]*demands{}
		file.Observe(func(r yamlfile.Reading) { s.note(r, seen) })
		read(file)
		for _, d := range seen {
			s.maps[d.name].meet(d)
		}
		if s.learnt {
			quiet = 0
		}
	}
	return s, nil
}

func (s *survey) note(r yamlfile.Reading, seen map[int]*demands) {
	switch {
	case r.Shape == yamlfile.AsRequired && r.Serial != 0:
		seen[r.Serial].required[r.Words[0]] = true
	case r.Shape == yamlfile.AsExactlyOne && r.Serial != 0:
		seen[r.Serial].oneOf = r.Words
	case r.Shape == yamlfile.AsMap && r.Serial != 0:
		seen[r.Serial] = &demands{name: r.Map, required: map[string]bool{}}
	}
	if r.Shape == yamlfile.AsRequired || r.Shape == yamlfile.AsExactlyOne {
		return
	}
	if r.Shape == yamlfile.AsMap {
		if s.maps[r.Map] == nil {
			s.maps[r.Map] = &knownMap{place: r.Place}
		}
		s.maps[r.Map].keys = union(s.maps[r.Map].keys, r.Words)
	}
	known := s.places[r.Place]
	i := slices.IndexFunc(known, func(k yamlfile.Reading) bool { return k.Shape == r.Shape && k.Map == r.Map })
	if i < 0 {
		s.places[r.Place] = append(known, r)
		s.learnt = true
		return
	}
	k := &known[i]
	k.Least = min(k.Least, r.Least)
	k.Most = max(k.Most, r.Most)
	k.Words = union(k.Words, r.Words)
	if k.Default != r.Default {
		k.Default = "" // it depends on another key
	}
}

func (m *knownMap) meet(d *demands) {
	if m.required == nil {
		m.required = d.required
		m.oneOf = d.oneOf
	}
	maps.DeleteFunc(m.required, func(key string, _ bool) bool { return !d.required[key] })
	m.oneOfOptional = m.oneOfOptional || d.oneOf == nil
	m.oneOfVaries = m.oneOfVaries || !slices.Equal(m.oneOf, d.oneOf)
	m.oneOf = union(m.oneOf, d.oneOf)
}

func union(a, b []string) []string {
	for _, word := range b {
		if !slices.Contains(a, word) {
			a = append(slices.Clip(a), word)
		}
	}
	return a
}

// choosePath gives a map that lies deep as many tries as the root.
func (s *survey) choosePath() {
	s.path = map[string]bool{"": true}
	if len(s.maps) == 0 {
		return
	}
	for place := s.maps[pick(s, slices.Sorted(maps.Keys(s.maps)))].place; place != ""; {
		s.path[place] = true
		outer, isItem := strings.CutSuffix(place, yamlfile.ItemPlace(""))
		if !isItem {
			name, _, _ := strings.Cut(place, "/")
			outer = s.maps[name].place
		}
		place = outer
	}
}

// probes has a value of each kind, for the readers that look before they ask.
var probes = []string{`true`, `false`, `"x"`, `["x"]`, `{}`}

// value returns random JSON for a place, mostly in a shape that the reader has asked for.
func (s *survey) value(place string, depth int) json.RawMessage {
	known := s.places[place]
	if place == "" && len(known) == 0 {
		return json.RawMessage("{}")
	}
	if len(known) == 0 || depth > maxDepth || !s.path[place] && s.random.IntN(3) == 0 {
		return json.RawMessage(pick(s, probes))
	}
	switch r := pick(s, known); r.Shape {
	case yamlfile.AsMap:
		fields, density := map[string]json.RawMessage{}, s.random.Float64()
		for _, key := range s.maps[r.Map].keys {
			if inner := yamlfile.KeyPlace(r.Map, key); s.path[inner] || s.random.Float64() < density*density {
				fields[key] = s.value(inner, depth+1)
			}
		}
		return encode(fields)
	case yamlfile.AsTable:
		return encode(map[string]json.RawMessage{"x": s.value(yamlfile.ItemPlace(place), depth+1)})
	case yamlfile.AsList:
		items := make([]json.RawMessage, 1+s.random.IntN(4)/3)
		for i := range items {
			items[i] = s.value(yamlfile.ItemPlace(place), depth+1)
		}
		return encode(items)
	case yamlfile.AsChoice:
		return encode(pick(s, r.Words))
	case yamlfile.AsDuration:
		return encode(pick(s, []string{"1s", "1m"}))
	default:
		return json.RawMessage(pick(s, probes[:3]))
	}
}

func pick[T any](s *survey, from []T) T { return from[s.random.IntN(len(from))] }

func encode[T string | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	data, _ := json.Marshal(value) // it is JSON already
	return data
}
