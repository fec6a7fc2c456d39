package schema

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// Check says why an editor would mark a YAML file, if it would.
func (s *Schema) Check(text string) error {
	var document any
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	return checker{s}.check(s, document)
}

type checker struct{ root *Schema }

func (c checker) check(s *Schema, value any) error {
	if s.Ref != "" {
		return c.check(c.root.Definitions[strings.TrimPrefix(s.Ref, refPrefix)], value)
	}
	err := c.checkForms(s, value)
	kind := "null"
	switch value := value.(type) {
	case bool:
		kind = "boolean"
	case string:
		kind = "string"
		if !regexp.MustCompile(s.Pattern).MatchString(value) {
			return fmt.Errorf("%q does not match %s", value, s.Pattern)
		}
	case uint64:
		return errors.Join(err, checkNumber(s, float64(value)))
	case int64:
		return errors.Join(err, checkNumber(s, float64(value)))
	case float64:
		return errors.Join(err, checkNumber(s, value))
	case []any:
		kind = "array"
		err = errors.Join(err, c.checkList(s, value))
	case map[string]any:
		kind = "object"
		err = errors.Join(err, c.checkMap(s, value))
	}
	word, _ := value.(string)
	if s.Type != nil && !slices.Contains(s.Type, kind) || s.Enum != nil && !slices.Contains(s.Enum, word) {
		return fmt.Errorf("this %s is not one of %v", kind, slices.Concat(s.Type, s.Enum))
	}
	return err
}

func (c checker) checkForms(s *Schema, value any) error {
	failures := func(forms []*Schema) (errs []error) {
		for _, form := range forms {
			if err := c.check(form, value); err != nil {
				errs = append(errs, err)
			}
		}
		return errs
	}
	if errs := failures(s.AnyOf); len(errs) == len(s.AnyOf) && errs != nil {
		return errs[0]
	}
	if s.OneOf != nil && len(failures(s.OneOf)) != len(s.OneOf)-1 {
		return errors.New("it has not exactly one of its kinds")
	}
	if s.Not != nil && c.check(s.Not, value) == nil {
		return errors.New("it has no value")
	}
	return errors.Join(failures(s.AllOf)...)
}

func checkNumber(s *Schema, n float64) error {
	allowed := s.Type == nil || slices.Contains(s.Type, "number") || slices.Contains(s.Type, "integer") && n == math.Trunc(n)
	if !allowed || s.Enum != nil || s.Minimum != nil && n < float64(*s.Minimum) || s.Maximum != nil && n > float64(*s.Maximum) {
		return fmt.Errorf("the number %v is not allowed", n)
	}
	return nil
}

func (c checker) checkList(s *Schema, items []any) (err error) {
	if len(items) < s.MinItems {
		return errors.New("the list is empty")
	}
	for _, item := range items {
		if s.Items != nil {
			err = errors.Join(err, c.check(s.Items, item))
		}
	}
	return err
}

func (c checker) checkMap(s *Schema, fields map[string]any) (err error) {
	for _, key := range s.Required {
		if _, set := fields[key]; !set {
			return fmt.Errorf("%s is missing", key)
		}
	}
	for key, value := range fields {
		property := s.Properties[key]
		for pattern, other := range s.PatternProperties {
			if regexp.MustCompile(pattern).MatchString(key) {
				property = other
			}
		}
		if property == nil && s.AdditionalProperties != nil {
			return fmt.Errorf("%s is unknown", key)
		} else if property == nil {
			continue
		}
		if failure := c.check(property, value); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", key, failure))
		}
	}
	return err
}
