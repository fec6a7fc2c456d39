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
	// Lingers says that the node has, or is to start, one that a kill is not sure to end.
	Lingers bool
	// Busy says that an action is under way.
	Busy bool
	// Pending says that some are neither up nor stalled, and Missing names a critical one that is not up.
	Pending bool
	Missing string
	// Unmet names an all-active service that a critical one needs, and that is not up.
	Unmet string
	// Spent names the services that are down and have spent their restart budget in this epoch.
	Spent []string
	// Behind says why this node, as a standby, is not ready to take over.
	Behind string
	// KeptDown says that an operator keeps one stopped on this node alone.
	KeptDown string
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
	s.summaries = map[string]Summary{}
	s.whole = Summary{}
	var everywhere []string
	for _, svc := range s.services {
		s.noteState(svc)
		for _, v := range svc.vertices() {
			s.whole.add(svc, v)
		}
		domain := svc.spec.Domain
		role := s.role(svc)
		if domain == "" {
			if s.budgetSpent(svc) {
				everywhere = append(everywhere, svc.spec.Name)
			}
			continue
		}
		sum := s.summaries[domain]
		sum.add(svc, svc.top)
		if role.Run {
			sum.Epoch = role.Epoch
		}
		if s.budgetSpent(svc) {
			sum.Spent = append(sum.Spent, svc.spec.Name)
		}
		sum.Behind = cmp.Or(sum.Behind, s.standbyProblem(svc))
		if svc.stoppedBy != "" && svc.control.StoppedBy == "" && sum.KeptDown == "" {
			sum.KeptDown = fmt.Sprintf("%s is kept stopped there, by order of %s", svc.spec.Name, svc.stoppedBy)
		}
		sum.Unmet = cmp.Or(sum.Unmet, s.unmetNeed(svc))
		s.summaries[domain] = sum
	}
	// A domain's services can need an all-active one, so its failure counts for every domain.
	for domain, sum := range s.summaries {
		sum.Spent = append(sum.Spent, everywhere...)
		s.summaries[domain] = sum
	}
}

func (sum *Summary) add(svc *service, v *vertex) {
	sum.Services++
	sum.Lingers = sum.Lingers || svc.lingers()
	sum.Probing = sum.Probing || v.Phase < Down
	sum.Stuck = cmp.Or(sum.Stuck, v.stopFailure)
	sum.Busy = sum.Busy || v.ticket != 0
	if (v.present() || v.confirming()) && sum.Present == "" {
		sum.Present = svc.spec.Name
	}
	if v.Phase == Up && v.StopReason == "" {
		return
	}
	sum.Pending = sum.Pending || !v.decision.Stalled
	if v.intent.Run && svc.spec.Impact == config.Critical && sum.Missing == "" {
		sum.Missing = svc.spec.Name
	}
}

func (s *Supervisor) unmetNeed(svc *service) string {
	if svc.spec.Impact != config.Critical {
		return ""
	}
	for _, name := range svc.spec.Needs {
		need := s.byName[name]
		if need != nil && need.spec.Domain == "" && need.top.Phase >= Down && !need.top.Alone && (need.top.Phase != Up || need.top.StopReason != "") {
			return name
		}
	}
	return ""
}

// budgetSpent reports whether the service is down, and the store shows that it has spent its
// restart budget in this epoch.
func (s *Supervisor) budgetSpent(svc *service) bool {
	if s.world.View.Ledger.Len() == 0 || !svc.top.intent.Run || svc.top.serving() || (svc.top.Phase == Starting && svc.top.StopReason == "") {
		return false
	}
	stored := s.world.View.Entry(s.node, svc.spec.Name)
	return stored.Marked && (svc.spec.Domain == "" || stored.Last.Epoch == s.role(svc).Epoch)
}

// standbyProblem says why a promotable service is not ready to be promoted on this node. It is
// empty if it is.
func (s *Supervisor) standbyProblem(svc *service) string {
	switch {
	case svc.base == svc.top || svc.top.present() || !svc.base.intent.Run:
		return ""
	case svc.base.Phase != Up:
		return svc.spec.Name + " is not running as a standby"
	case svc.condition != "" && s.task(svc).Copies.Promoted:
		// Without a primary, every standby has lost its stream.
		return fmt.Sprintf("%s is %s", svc.spec.Name, svc.condition)
	case svc.copy.found.Position.Trouble != "":
		return fmt.Sprintf("%s cannot be measured: %s", svc.spec.Name, svc.copy.found.Position.Trouble)
	}
	return ""
}
