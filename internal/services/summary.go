package services

import (
	"cmp"
	"fmt"

	"smd/internal/config"
)

// Summary is how the exclusive services of one domain stand on this node.
type Summary struct {
	// Epoch is the one under which they should run, if they should.
	Epoch    uint64
	Services int
	// Probing says that some have not been looked for yet.
	Probing bool
	// Present names one that is on the node or on its way.
	Present string
	// Stuck describes a stop that failed.
	Stuck string
	// Busy says that an action is under way.
	Busy bool
	// Pending says that some are neither up nor stalled, and Missing names a critical one that is not up.
	Pending bool
	Missing string
	// Spent names the services that are down with a stored mark, and have been tried in this epoch.
	Spent []string
	// Behind says why this node, as a standby, is not in step.
	Behind string
}

// Stopped reports whether nothing is on the node.
func (s Summary) Stopped() bool { return !s.Probing && s.Present == "" }

// Summary returns how a domain stood at the last step.
func (s *Supervisor) Summary(domain string) Summary {
	if s.summaries == nil {
		return Summary{Probing: true}
	}
	return s.summaries[domain]
}

// Whole is the summary of everything on the node, all-active services included.
func (s *Supervisor) Whole() Summary {
	if s.summaries == nil {
		return Summary{Probing: true}
	}
	return s.whole
}

func (s *Supervisor) summarize() {
	s.summaries, s.whole = map[string]Summary{}, Summary{}
	var everywhere []string
	for _, svc := range s.services {
		s.noteWord(svc)
		for _, v := range svc.vertices() {
			s.whole.add(svc, v)
		}
		domain, role := svc.spec.Domain, s.role(svc)
		if domain == "" {
			if s.spent(svc) {
				everywhere = append(everywhere, svc.spec.Name)
			}
			continue
		}
		sum := s.summaries[domain]
		if sum.add(svc, svc.top); role.Run {
			sum.Epoch = role.Epoch
		}
		if s.spent(svc) {
			sum.Spent = append(sum.Spent, svc.spec.Name)
		}
		sum.Behind = cmp.Or(sum.Behind, behind(svc))
		s.summaries[domain] = sum
	}
	// A domain's services can need an all-active one.
	for domain, sum := range s.summaries {
		sum.Spent = append(sum.Spent, everywhere...)
		s.summaries[domain] = sum
	}
}

func (sum *Summary) add(svc *service, v *vertex) {
	sum.Services++
	sum.Probing = sum.Probing || v.Phase < Down
	sum.Stuck = cmp.Or(sum.Stuck, v.stuck)
	sum.Busy = sum.Busy || v.ticket != 0
	if (v.present() || v.confirming()) && sum.Present == "" {
		sum.Present = svc.spec.Name
	}
	if v.Phase == Up && v.Doom == "" {
		return
	}
	sum.Pending = sum.Pending || !v.decision.Stalled
	if v.intent.Run && svc.spec.Impact == config.Critical && sum.Missing == "" {
		sum.Missing = svc.spec.Name
	}
}

func (s *Supervisor) spent(svc *service) bool {
	if s.world.View.Ledger.Len() == 0 || !svc.top.intent.Run || svc.top.serving() || (svc.top.Phase == Starting && svc.top.Doom == "") {
		return false
	}
	stored := s.world.View.Entry(s.node, svc.spec.Name)
	return stored.Marked && (svc.spec.Domain == "" || stored.Last.Epoch == s.role(svc).Epoch)
}

func behind(svc *service) string {
	switch {
	case svc.base == svc.top || svc.top.present() || !svc.base.intent.Run:
		return ""
	case svc.base.Phase != Up:
		return svc.spec.Name + " is not running as a standby"
	case svc.condition != "":
		return fmt.Sprintf("%s is %s", svc.spec.Name, svc.condition)
	}
	return ""
}
