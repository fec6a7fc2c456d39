package command

import (
	"smd/internal/attribute"
	"smd/internal/engine"
	"smd/internal/state"
)

// AttributeAnswer is an attribute's value after a call.
type AttributeAnswer struct {
	Value string
	// Unsupported says why nothing was stored: a member is too old to know attributes.
	Unsupported error
}

// Attribute carries out an agent's call against the present, and returns once the store has what it changed.
func (r Runner) Attribute(call attribute.Call) (AttributeAnswer, error) {
	var answer AttributeAnswer
	_, err := r.Change(func(s *engine.Snapshot, _ state.Time, c *state.Change) (err error) {
		answer.Value, err = s.Attributes().Do(call, c)
		answer.Unsupported = s.Stored.Supported(s.Config, c)
		if answer.Unsupported != nil {
			*c = state.Change{}
		}
		return err
	})
	return answer, err
}
