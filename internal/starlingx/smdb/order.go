package smdb

import "fmt"

// pair says that, on the way up or down, one service waits for another.
type pair struct{ waiter, awaited string }

// link turns SM's two orders into dependencies. A start edge whose mirror is a
// stop edge is a need; any other edge orders its own direction alone.
func (im *importer) link() {
	var starts, stops []pair
	isStart, isStop := map[pair]bool{}, map[pair]bool{}
	for _, r := range im.db.dependencies {
		p := pair{r["SERVICE_NAME"], r["DEPENDENT"]}
		switch up := r["ACTION"] == enable || r["ACTION"] == goActive; {
		case !im.usable(r, up):
		case up && !isStart[p]:
			starts = append(starts, p)
			isStart[p] = true
		case !up && !isStop[p]:
			stops = append(stops, p)
			isStop[p] = true
		}
	}
	for _, p := range starts {
		s := im.byName[p.waiter]
		switch {
		case !isStop[pair{p.awaited, p.waiter}]:
			s.StartAfter = append(s.StartAfter, p.awaited)
			im.notCarried.add("holding back a start for good: start_after lets a service start when the other has failed", "")
		case s.Domain == "" && im.byName[p.awaited].Domain != "":
			s.After = append(s.After, p.awaited) // on the standby it runs without the other
		default:
			s.Needs = append(s.Needs, p.awaited)
		}
	}
	for _, p := range stops {
		if s := im.byName[p.waiter]; !isStart[pair{p.awaited, p.waiter}] {
			s.StopAfter = append(s.StopAfter, p.awaited)
		}
	}
}

// usable reports whether a row becomes an edge, and notes how smd differs on it.
func (im *importer) usable(r row, up bool) bool {
	s, other := im.byName[r["SERVICE_NAME"]], im.byName[r["DEPENDENT"]]
	if s == nil || other == nil {
		return false // SM too counts it as met, as both do one on a service that is not provisioned
	}
	edge := fmt.Sprintf("%s %s after %s", s.Name, r["ACTION"], other.Name)
	down := r["ACTION"] == disable || r["ACTION"] == goStandby
	state := r["DEPENDENT_STATE"]
	orders := up && state == "enabled-active" || down && (state == "disabled" || state == "enabled-standby")
	switch {
	case r["DEPENDENCY_TYPE"] != "action":
		im.notCarried.add("dependencies on a state; add needs where one service must stop while another is down", s.Name+" on "+other.Name)
	case !orders:
		im.notCarried.add("dependencies that are neither a start order nor a stop order", edge+" is "+state)
	case s.Domain != "" && other.Domain != "" && s.Domain != other.Domain:
		im.notCarried.add("dependencies that cross domains", edge)
	default:
		if r["ACTION"] == enable && s.Promotable() && other.Domain != "" {
			im.notCarried.add("a promotable service's start waiting for an active-standby one; its promotion now waits instead", edge)
		}
		if up && s.Domain == "" && other.Domain != "" {
			im.notCarried.add("an all-active service waiting for an active-standby one at boot; it now starts before its node is active", edge)
		}
		return true
	}
	return false
}
