package replica

import (
	"maps"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/state"
)

// Set is the copies of one service, as the store knows them.
type Set struct {
	Config  *config.Config
	View    *state.View
	Service *config.Service
}

// All returns a Set for each promotable service.
func All(cfg *config.Config, v *state.View) []Set {
	var sets []Set
	for _, s := range cfg.Promotables() {
		sets = append(sets, Set{Config: cfg, View: v, Service: s})
	}
	return sets
}

// InDomain returns a Set for each promotable service of a domain.
func InDomain(cfg *config.Config, v *state.View, domain string) []Set {
	var sets []Set
	for _, s := range All(cfg, v) {
		if s.Service.Domain == domain {
			sets = append(sets, s)
		}
	}
	return sets
}

// Record is the service's stored record, which is empty before the first choice.
func (s Set) Record() state.Replica { return s.View.Replicas.Value(s.Service.Name) }

// Nodes names the controllers that have a copy.
func (s Set) Nodes() []string { return s.Config.NodesFor(s.Service) }

func (s Set) domain() state.Domain { return s.View.Domains.Value(s.Service.Domain) }

// active includes a holder that a pause may keep running without a lease, so that the other copies go on following it.
func (s Set) active() string {
	if d := s.domain(); d.Paused && !s.View.KnownOff(s.Service.Domain) {
		return d.Holder
	}
	return s.View.Active(s.Service.Domain)
}

// Stage is that of the promotion in the present epoch. Without an active, a copy has yet to be chosen.
func (s Set) Stage() state.PromotionStage {
	if rec := s.Record(); s.active() != "" && rec.Epoch == s.domain().Epoch {
		return rec.Stage
	}
	return state.Choosing
}

// Primary names the node whose copy is promoted or about to be, if there is one.
func (s Set) Primary() string {
	if s.Stage() == state.Choosing {
		return ""
	}
	return s.Record().Primary
}

// Question is what a reading must answer to count for the next choice. A claim leaves it as it is.
func (s Set) Question() state.Question {
	epoch := s.domain().Epoch
	switch rec := s.Record(); {
	case s.active() == "":
		return state.Question{Epoch: epoch + 1}
	case rec.Epoch == epoch:
		return state.Question{Epoch: epoch, Round: rec.Round}
	}
	return state.Question{Epoch: epoch}
}

// Stale says why a node's copy may lack acknowledged writes. It is empty for a current one.
func (s Set) Stale(node string) string {
	rec := s.Record()
	entry, known := rec.Copies[node]
	session, live := s.View.Sessions.Get(node)
	switch {
	case s.View.Replicas.Unreadable(s.Service.Name):
		return "the record of the copies cannot be read"
	case !entry.Marked && s.untracked():
		return ""
	case !known && rec.Used:
		return "it has not been in step yet"
	case entry.Stale != "":
		return entry.Stale
	case live && !session.Continues(entry.Identity):
		return "the node is another machine now, or has another data directory"
	}
	return ""
}

// Reading returns what a node has stored of its copy in its present session.
func (s Set) Reading(node string) (state.Reading, bool) {
	session, live := s.View.Sessions.Get(node)
	r, stored := s.View.Readings.Get(state.OnNode(node, s.Service.Name))
	if !live || !stored || r.Session != session.ID {
		return state.Reading{}, false
	}
	return r, true
}

// Live is Reading with the position and the lags that the node has told of since.
func (s Set) Live(node string, told state.Reading) (state.Reading, bool) {
	r, ok := s.Reading(node)
	if ok && told.Session == r.Session && told.Uptime >= r.Uptime && told.Followed == r.Followed && told.Role == r.Role {
		r.Position = told.Position
		r.Lags = told.Lags
	}
	return r, ok
}

// Scored reports whether a node's copy needs a promotion score.
func (s Set) Scored(node string) bool {
	r, _ := s.Reading(node)
	return s.Service.Traits().Score != "" && s.View.Scored(s.Service, s.Nodes()) &&
		(!r.ScoreUnknown || s.View.Attributes.Rev(state.ScoreKey(node, s.Service)) != 0)
}

// stopped reports whether an operator keeps every copy down, so that none can be measured.
func (s Set) stopped() bool { return s.View.Controls.Value(s.Service.Name).StoppedBy != "" }

func running(role state.CopyRole) bool { return role == state.CopyStandby || role == state.CopyPrimary }

// lastPromoted passes over a promotion that failed. An agent holds no election for the copy that it takes for the last primary.
func lastPromoted(rec state.Replica) string {
	if rec.Served {
		return rec.Primary
	}
	return rec.Previous
}

// Copies describes the set to a driver.
func (s Set) Copies() driver.Copies {
	rec := s.Record()
	c := driver.Copies{
		Nodes:      s.Nodes(),
		Primary:    s.Primary(),
		Promotion:  rec.Promotion,
		Promoted:   s.Stage() == state.Promoted,
		Previous:   rec.Previous,
		HandedOver: rec.HandedOver,
	}
	if c.Primary == "" {
		c.Previous = lastPromoted(rec)
		c.HandedOver = s.handedOver()
	}
	if node, known := s.Config.Node(c.Primary); known {
		c.PrimaryHost = node.Host()
	}
	for _, node := range c.Nodes {
		if r, _ := s.Reading(node); running(r.Role) {
			c.Running = append(c.Running, node)
		}
		if s.Stale(node) == "" {
			c.Current = append(c.Current, node)
		}
	}
	return c
}

// move returns the swact that ends the last epoch or has begun the present one, unless it has failed.
func (s Set) move() (state.Swact, bool) {
	m := s.View.Swacts.Value(s.Service.Domain)
	switch {
	case m.Epoch != s.domain().Epoch:
		return m, false
	case s.active() == "":
		return m, m.Phase == state.Stopping
	}
	return m, (m.Phase == state.Starting || m.Phase == state.Done) && s.Record().Epoch != m.Epoch
}

// handedOver reports whether a planned swact has demoted the last primary.
func (s Set) handedOver() bool {
	m, moving := s.move()
	rec := s.Record()
	return moving && m.Cause == state.Planned && m.From == rec.Primary && rec.Stage == state.Promoted && s.domain().Holder != m.From
}

// editable returns a record with a map of its own.
func editable(rec state.Replica) state.Replica {
	copies := map[string]state.Copy{}
	maps.Copy(copies, rec.Copies)
	rec.Copies = copies
	return rec
}

func (s Set) currentCopy(node string, now state.Time) state.Copy {
	return state.Copy{Identity: s.View.Sessions.Value(node).Identity, Since: now}
}
