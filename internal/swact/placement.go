package swact

import (
	"cmp"
	"slices"

	"smd/internal/config"
)

// This file has what one domain's choice of a node owes to the other domains.

// fitPatience bounds the search for room, which is part of every decision.
const fitPatience = 500

// crowdedOut names a domain in need of a node that would have no node left if this one, which must be apart from it, had the node.
func (c Cluster) crowdedOut(node string) string {
	var homeless []config.Domain
	choices := map[string][]string{}
	var first string
	for _, name := range c.Domain.ApartFrom {
		other := c.of(name)
		if active := c.View.Active(name); active != "" && other.Domain.Allows(active) {
			continue
		}
		nodes := other.nodesWithout(c.Domain.Name)
		if len(nodes) == 0 {
			continue // no choice of this domain's would help it
		}
		if slices.Contains(nodes, node) {
			first = cmp.Or(first, name)
		}
		homeless = append(homeless, other.Domain)
		choices[name] = slices.DeleteFunc(nodes, func(n string) bool { return n == node })
	}
	if first == "" || config.Fit(homeless, choices, fitPatience) {
		return ""
	}
	return first
}

// nodesWithout names the nodes that could take the domain if another domain were not in the way.
func (c Cluster) nodesWithout(other string) []string {
	apart := slices.DeleteFunc(slices.Clone(c.Domain.ApartFrom), func(name string) bool { return name == other })
	return slices.DeleteFunc(c.nodes(), func(node string) bool { return c.standingApartFrom(apart, node).Barred != "" })
}

// Confined reports whether the rules leave the domain no node but its active, however well the others are.
func (c Cluster) Confined() bool {
	return !slices.ContainsFunc(c.Ranking(c.View.Active(c.Domain.Name)), func(s Standing) bool { return !s.RuledOut() })
}

// awaitsOtherDomain holds a claim back while a domain that chooses first is about to be claimed. So two that are
// free at once do not both choose by a count or a rule that the other's claim overturns.
func (d *decider) awaitsOtherDomain() bool {
	move, moving := d.moving()
	spreads := d.Config.Spreads(d.Domain) && (!moving || move.To == "")
	if !spreads && d.Domain.ApartFrom == nil {
		return false
	}
	var first string
	lastStep := max(cmp.Or(d.FreeSince, d.Now), d.Joined.Add(d.Config.Timing.PreferPrevious))
	earlier := true
	for _, spec := range d.Config.Domains {
		earlier = earlier && spec.Name != d.Domain.Name
		apart := slices.Contains(d.Domain.ApartFrom, spec.Name)
		independent := !d.Config.Spreads(spec) && spec.ApartFrom == nil
		other := d.Cluster
		other.Domain = spec
		switch choosesFirst := (earlier && apart) || (spreads && (earlier || independent)); {
		case !choosesFirst:
		case d.View.Active(spec.Name) != "":
			lastStep = max(lastStep, other.record().Since)
		case first == "" && other.aboutToBeClaimed():
			first = spec.Name
		}
	}
	// One that makes no headway holds the others up for no longer than a wedged node does.
	until := lastStep.Add(d.Config.Timing.Lease)
	if first == "" || d.Now >= until {
		return false
	}
	d.Why = "domain " + first + " chooses its node first"
	d.wakeAt(until)
	return true
}

func (c Cluster) aboutToBeClaimed() bool {
	_, obstructed := c.Obstacle()
	return !obstructed && len(c.claimants()) > 0
}

// listedBefore reports whether the config has this domain before another.
func (c Cluster) listedBefore(other string) bool {
	i := slices.IndexFunc(c.Config.Domains, func(d config.Domain) bool { return d.Name == other || d.Name == c.Domain.Name })
	return c.Config.Domains[i].Name == c.Domain.Name
}
