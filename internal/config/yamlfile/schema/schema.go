package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config/yamlfile"
)

// Schema is the part of JSON Schema, draft 7, that Derive uses.
type Schema struct {
	Draft   string          `json:"$schema,omitempty"`
	Title   string          `json:"title,omitempty"`
	Ref     string          `json:"$ref,omitempty"`
	Type    []string        `json:"type,omitempty"`
	Enum    []string        `json:"enum,omitempty"`
	Pattern string          `json:"pattern,omitempty"`
	Minimum *int            `json:"minimum,omitempty"`
	Maximum *int            `json:"maximum,omitempty"`
	Default json.RawMessage `json:"default,omitempty"`

	Items    *Schema `json:"items,omitempty"`
	MinItems int     `json:"minItems,omitempty"`

	Required          []string           `json:"required,omitempty"`
	Properties        map[string]*Schema `json:"properties,omitempty"`
	PatternProperties map[string]*Schema `json:"patternProperties,omitempty"`
	// AdditionalProperties is false for a map with known keys, and otherwise absent.
	AdditionalProperties *bool `json:"additionalProperties,omitempty"`

	AllOf       []*Schema          `json:"allOf,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	OneOf       []*Schema          `json:"oneOf,omitempty"`
	Not         *Schema            `json:"not,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

const refPrefix = "#/definitions/"

// scalars holds the shapes that have no settings. A YAML editor takes 0755 or true for what they look like, and the reader for text.
var scalars = map[yamlfile.Shape]*Schema{
	yamlfile.AsText:     {Type: []string{"string", "number", "boolean"}},
	yamlfile.AsName:     {Type: []string{"string", "number", "boolean"}, Pattern: fmt.Sprintf(`^[A-Za-z0-9][A-Za-z0-9._-]{0,%d}$`, yamlfile.MaxName-1)},
	yamlfile.AsBool:     {Type: []string{"boolean", "string"}, Pattern: `^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$`},
	yamlfile.AsDuration: {Type: []string{"string", "integer"}, Pattern: `^\+?(0|( *([0-9]+\.?[0-9]*|\.[0-9]+) *(ns|us|µs|ms|s|m|h))+) *$`, Minimum: new(0), Maximum: new(0)},
	yamlfile.AsSize:     {Type: []string{"string"}, Pattern: yamlfile.SizePattern},
}

// Derive returns the schema of what read accepts. It lets more pass than read does, and never less.
func Derive(title string, read func(*yamlfile.File)) (*Schema, error) {
	s, err := surveyOf(read)
	if err != nil {
		return nil, err
	}
	root := &Schema{Draft: "http://json-schema.org/draft-07/schema#", Title: title, AllOf: s.forms(""), Definitions: map[string]*Schema{}}
	for shape, definition := range scalars {
		root.Definitions[string(shape)] = definition
	}
	for _, name := range slices.Sorted(maps.Keys(s.maps)) {
		definition, failure := s.object(name)
		root.Definitions[definitionOf(name)] = definition
		err = errors.Join(err, failure)
	}
	return root, err
}

// JSON is the schema as a file.
func (s *Schema) JSON() string {
	data, _ := json.MarshalIndent(s, "", " ") // it holds plain data only
	return string(data) + "\n"
}

func definitionOf(name string) string {
	for _, article := range []string{"a ", "an ", "the "} {
		name = strings.TrimPrefix(name, article)
	}
	return strings.ReplaceAll(name, " ", "-") + "-map"
}

func (s *survey) object(name string) (_ *Schema, err error) {
	m := s.maps[name]
	object := &Schema{
		Type: []string{"object"}, Required: slices.Sorted(maps.Keys(m.required)), Properties: map[string]*Schema{},
		PatternProperties: map[string]*Schema{"^x-": {}}, AdditionalProperties: new(false),
	}
	null := &Schema{Type: []string{"null"}}
	for _, key := range m.keys {
		place := yamlfile.KeyPlace(name, key)
		forms := s.forms(place)
		if len(forms) == 0 {
			err = errors.Join(err, fmt.Errorf("no file has made the reader read %s of %s", key, name))
		}
		if !m.required[key] {
			forms = append(forms, null) // a key without a value is unset
		}
		object.Properties[key] = &Schema{AnyOf: forms, Default: s.defaultOf(place)}
	}
	var choices []*Schema
	for _, key := range m.oneOf {
		choices = append(choices, &Schema{Required: []string{key}, Properties: map[string]*Schema{key: {Not: null}}})
	}
	switch {
	case m.oneOfOptional:
	case m.oneOfVaries:
		slices.SortFunc(choices, func(a, b *Schema) int { return slices.Compare(a.Required, b.Required) })
		object.AnyOf = choices
	default:
		object.OneOf = choices
	}
	return object, err
}

// readings leaves out plain text where the reader also wants something more exact of it.
func (s *survey) readings(place string) []yamlfile.Reading {
	known := slices.Clone(s.places[place])
	if slices.ContainsFunc(known, func(r yamlfile.Reading) bool { return r.Shape == yamlfile.AsName }) {
		known = slices.DeleteFunc(known, func(r yamlfile.Reading) bool { return r.Shape == yamlfile.AsText })
	}
	slices.SortFunc(known, func(a, b yamlfile.Reading) int { return strings.Compare(string(a.Shape)+a.Map, string(b.Shape)+b.Map) })
	return known
}

// forms lists what may stand in a place.
func (s *survey) forms(place string) (forms []*Schema) {
	item := func() *Schema {
		inner := s.forms(yamlfile.ItemPlace(place))
		if len(inner) == 1 {
			return inner[0]
		}
		return &Schema{AnyOf: inner}
	}
	for _, r := range s.readings(place) {
		form := &Schema{Ref: refPrefix + string(r.Shape)}
		switch r.Shape {
		case yamlfile.AsMap:
			form.Ref = refPrefix + definitionOf(r.Map)
		case yamlfile.AsChoice:
			form = &Schema{Enum: r.Words}
		case yamlfile.AsInt:
			form = &Schema{Type: []string{"integer", "string"}, Pattern: `^[+-]?[0-9]+$`, Minimum: new(r.Least), Maximum: new(r.Most)}
		case yamlfile.AsList:
			form = &Schema{Type: []string{"array"}, Items: item(), MinItems: r.Least}
		case yamlfile.AsItem:
			form = item()
		case yamlfile.AsTable:
			form = &Schema{Type: []string{"object"}, PatternProperties: map[string]*Schema{"": item()}}
		default:
		}
		forms = append(forms, form)
	}
	return forms
}

func (s *survey) defaultOf(place string) json.RawMessage {
	for _, r := range s.readings(place) {
		switch {
		case r.Default == "":
		case r.Shape == yamlfile.AsInt || r.Shape == yamlfile.AsBool:
			return json.RawMessage(r.Default)
		default:
			return encode(r.Default)
		}
	}
	return nil
}
