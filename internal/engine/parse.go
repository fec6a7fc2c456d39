package engine

import (
	"slices"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
)

// Parsed is a config's text made ready for one node. A large one takes longer
// to parse than the loop may pause, so the shell does it and calls ConfigParsed.
type Parsed struct {
	source       string
	whole, local *config.Config
	err          error
}

// Prepare makes a config ready for a node.
func Prepare(node string, cfg *config.Config) *Parsed {
	p := &Parsed{source: cfg.Source, whole: cfg, local: cfg}
	if slices.Contains(cfg.Controllers(), node) {
		p.local = cfg.ForNode(node)
	}
	return p
}

// After returns the config as an update leaves it: p itself, unless the update has another.
// If that is expected, which may be nil, it is not parsed again.
func (p *Parsed) After(node string, u ha.Update, expected *config.Config) *Parsed {
	empty := state.NewView()
	i := slices.IndexFunc(u.Put, func(e ha.Entry) bool { return e.Key == empty.Configs.Key(state.Current) })
	if i < 0 {
		return p
	}
	stored, ok := empty.Apply(ha.Update{Put: u.Put[i : i+1]}).Configs.Get(state.Current)
	switch {
	case !ok || stored.Source == p.source:
		return p
	case expected != nil && expected.Source == stored.Source:
		return Prepare(node, expected)
	}
	return p.orParse(node, stored.Source)
}

func (p *Parsed) orParse(node, source string) *Parsed {
	if source == p.source {
		return p
	}
	cfg, err := config.ParseStored("the stored config", []byte(source))
	if err != nil {
		return &Parsed{source: source, err: err}
	}
	return Prepare(node, cfg)
}

// ConfigParsed brings the config that the next update holds, so that the engine need not parse it.
func (e *Engine) ConfigParsed(p *Parsed) { e.queue(func() { e.configs.parsed = p }) }
