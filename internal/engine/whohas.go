package engine

import (
	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/services"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// asking is the node's questions to the link about who has a domain's addresses.
type asking struct {
	heard swact.Link
	// ticket is the round under way. Without one, the next is at due.
	ticket uint64
	due    clock.Instant
}

// askLink keeps asking for as long as the decider wants, and then forgets the answers.
func (e *Engine) askLink(spec config.Domain, d *domain, wanted bool) {
	a := &d.asking
	if !wanted {
		*a = asking{}
		return
	}
	if a.ticket != 0 || e.waitsUntil(a.due) {
		return
	}
	a.ticket = e.serial()
	run := services.CheckRun{Ticket: a.ticket, Check: config.Check{Timeout: e.configs.whole.Timing.Silence()}, WhoHas: []config.Service{}}
	for s := range e.configs.local.Services() {
		if s.Domain == spec.Name {
			run.WhoHas = append(run.WhoHas, *s)
		}
	}
	e.out.Checks = append(e.out.Checks, run)
}

func (e *Engine) linkAnswered(run services.CheckRun, r driver.Result) {
	for _, d := range e.domains {
		a := &d.asking
		if a.ticket != run.Ticket {
			continue
		}
		e.stale = true
		if r.Presence == driver.Absent {
			*a = asking{heard: swact.Link{Silences: a.heard.Silences + 1}}
		} else {
			*a = asking{heard: swact.Link{AnsweredBy: r.Rival, Trouble: r.Reason}, due: e.now.Add(2 * run.Check.Timeout)}
		}
	}
}
