package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/text/say"
)

// A condition is one thing that must hold before the cluster is called well.
// It returns what is wrong, or nothing. The sentence goes to the status page,
// so it must not hold an agent's words or a program's output.
type condition func(f Facts, s api.Status) string

// conditions is all that "all is well" means. The first one that fails gives the summary.
//
// A fault that needs an operator should be an alarm, which also names the next
// command. Add a condition here for a state that passes by itself.
var conditions = []condition{noAlarms, upToDate, nodesAtWork, domainsSettled, locksSettled, servicesAsWanted, noMarks, copiesInStep, failoversWouldWork}

// summarize answers "is everything fine, and if not, why" in one sentence.
func (f Facts) summarize(s api.Status) (healthy bool, summary string) {
	for _, check := range conditions {
		if wrong := check(f, s); wrong != "" {
			return false, wrong
		}
	}
	var actives []string
	for _, d := range s.Domains {
		if !slices.Contains(actives, d.Active) {
			actives = append(actives, d.Active)
		}
	}
	if len(actives) == 0 {
		return true, "all is well"
	}
	return true, "all is well; active: " + strings.Join(actives, ", ")
}

func noAlarms(_ Facts, s api.Status) string {
	if len(s.Alarms) == 0 {
		return ""
	}
	// An alarm counts even if the node that raised it gave no reason.
	first := cmp.Or(s.Alarms[0].Brief, s.Alarms[0].Kind+" "+s.Alarms[0].Subject)
	if len(s.Alarms) == 1 {
		return first
	}
	return fmt.Sprintf("%s (%d alarms in all)", first, len(s.Alarms))
}

func upToDate(f Facts, _ api.Status) string {
	if !f.Leased || !f.Fresh {
		return f.Node + " holds no lease, so what it knows may be old"
	}
	return ""
}

// nodesAtWork covers a daemon that restarts. Meanwhile nothing there is restarted, and its death would be noticed late.
func nodesAtWork(f Facts, s api.Status) string {
	for _, n := range s.Nodes {
		if !f.View.AtWork(n.Name) || slices.Contains(f.Returning, n.Name) {
			return "the daemon of " + n.Name + " is starting or ending"
		}
	}
	return ""
}

func domainsSettled(_ Facts, s api.Status) string {
	for _, d := range s.Domains {
		if !Settled(d) {
			return cmp.Or(d.Reason, "domain "+d.Name+" has no settled active")
		}
	}
	return ""
}

func locksSettled(_ Facts, s api.Status) string {
	for _, n := range s.Nodes {
		if n.Lock != nil && n.Lock.Phase != "" {
			return n.Reason
		}
	}
	return ""
}

func servicesAsWanted(_ Facts, s api.Status) string {
	for _, service := range s.Services {
		if !AsWanted(service) || service.Status != "" {
			return fmt.Sprintf("%s on %s: %s", service.Name, service.Node, service.Reason)
		}
	}
	return ""
}

// noMarks covers the time in which a service has failed on the active too, and may yet spend its budget there.
func noMarks(_ Facts, s api.Status) string {
	for _, service := range s.Services {
		if service.Marked {
			return fmt.Sprintf("%s has spent its restart budget on %s; once that is mended, run 'smd service reset %[1]s'", service.Name, service.Node)
		}
	}
	return ""
}

// copiesInStep covers the time in which a copy is still current, but has yet to follow or to be marked.
func copiesInStep(_ Facts, s api.Status) string {
	for _, service := range s.Services {
		if c := service.Copy; c != nil && c.Reason != "" {
			return fmt.Sprintf("the copy of %s on %s is not in step: %s", c.Service, c.Node, c.Reason)
		}
	}
	return ""
}

// failoversWouldWork makes sure of what the alarms should have told already.
func failoversWouldWork(f Facts, s api.Status) string {
	for i, d := range s.Domains {
		if len(d.Standbys) == 0 && f.Config.DomainTolerates(f.Config.Domains[i]) > 0 {
			return "domain " + d.Name + " has " + JudgeFailover(d).Word
		}
	}
	return ""
}

// Headline is the summary for a screen that lists the alarms below it.
func Headline(s api.Status) Verdict {
	v := Verdict{Tone: Warn, Word: s.Summary}
	if len(s.Alarms) > 0 {
		v.Word = "needs attention: " + say.Count(len(s.Alarms), "alarm")
	}
	critical := len(keep(s.Alarms, func(a api.Alarm) bool { return AlarmTone(a) == Bad }))
	if critical > 0 {
		v.Word += fmt.Sprintf(", %d critical", critical)
	}
	switch {
	case s.Healthy:
		v.Tone = OK
	case !s.Quorum || critical > 0:
		v.Tone = Bad
	}
	return v
}
