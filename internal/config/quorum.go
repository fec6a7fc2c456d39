package config

import (
	"fmt"
	"time"

	"smd/internal/text/say"
)

// Silence is how long nobody must answer for the addresses of a domain whose quorum is optional, before a node takes them.
func (t Timing) Silence() time.Duration { return max(t.Lease/8, 40*ms) }

// checkOptionalQuorum refuses whatever would be harmed by two holders, or would keep the link from deciding.
func (r *reader) checkOptionalQuorum() {
	for _, d := range r.cfg.Domains {
		line := r.declared[declaration{"domain", d.Name}]
		switch {
		case !d.QuorumOptional:
		case d.ApartFrom != nil:
			r.file.Errorf(line, "the domain %s has quorum: optional, and without quorum nothing could keep it apart from %s; "+
				"give the two their own order of nodes instead of apart_from", d.Name, d.ApartFrom[0])
		case r.cfg.Pair():
			r.file.Errorf(line, "two controllers that can fence each other go on without quorum already; leave quorum out of the domain %s", d.Name)
		}
	}
	for s := range r.cfg.Services() {
		line := r.declared[declaration{"service", s.Name}]
		switch d, _ := r.cfg.Domain(s.Domain); {
		case !d.QuorumOptional:
		case s.IP == nil:
			r.file.Errorf(line, "%s is no address, and the domain %s has quorum: optional, so it could run on two nodes at once; "+
				"move it to an all-active group, which an address may need, or to another domain", s.Name, d.Name)
		case s.IP.IgnoreConflicts:
			r.file.Errorf(line, "%s has ignore_conflicts, for a network that answers for it, but quorum: optional takes an address only if nobody does; leave one of the two out", s.Name)
		}
	}
}

// optionalQuorums says what each such domain gives, and gives up.
func (c *Config) optionalQuorums() (lines []string) {
	for _, d := range c.Domains {
		if d.QuorumOptional {
			lines = append(lines, fmt.Sprintf("The domain %s needs no quorum: another node takes its addresses about %s after their holder dies. "+
				"It is outside the promise of one active, since each side of a split link holds them.", d.Name, say.Duration(c.Timing.Lease+c.Timing.Silence())))
		}
	}
	return lines
}

// needsQuorum reports whether some active/standby service stops without one.
func (c *Config) needsQuorum() bool {
	optional := false
	for s := range c.Services() {
		d, _ := c.Domain(s.Domain)
		if s.Domain != "" && !d.QuorumOptional {
			return true
		}
		optional = optional || d.QuorumOptional
	}
	return !optional
}

// Quorum is the word for QuorumOptional in the file.
func (d Domain) Quorum() string {
	if d.QuorumOptional {
		return "optional"
	}
	return "required"
}
