package engine

import (
	"cmp"
	"maps"
	"slices"

	"smd/internal/state"
)

func (e *Engine) report() state.Report {
	r := state.Report{
		Session: e.sessionID(), Version: e.Version, Config: e.configs.version, Refused: e.configs.refused, Kinds: state.Kinds,
		CertificateExpiry: e.publisher.expiry, Leaving: e.ending.leaving, Problems: slices.Concat(e.nameProblems(), e.configProblems(), e.fenceProblems(), e.watchdogProblems(), e.lackProblems()),
	}
	r.Identity = e.Identity
	r.Unsaved = e.configs.unsaved()
	r.CanVouch = e.vouching.notary != nil
	r.Strict = e.vouching.notary != nil && e.vouching.memory.Strict
	r.Work = e.vouching.work
	r.NotReady = e.notReady()
	r.Problems = slices.Concat(r.Problems, e.trustProblems(), e.readinessProblems())
	for _, source := range slices.Sorted(maps.Keys(e.publisher.problems)) {
		r.Problems = append(r.Problems, e.publisher.problems[source]...)
	}
	r.ClusterID = e.lineage.own.ID
	r.Problems = slices.Concat(r.Problems, e.links.alarms, e.rivals.alarms)
	r.Unreached = e.links.unreached
	r.NoVote = e.lacksVote()
	if e.configs.whole.Pair() {
		r.Turns = e.pairFacts().Schedule()
	}
	r.Pause = e.pauseState()
	for name, d := range e.domains {
		if f := e.fitness(name, d); f != (state.Fitness{}) {
			if r.Domains == nil {
				r.Domains = map[string]state.Fitness{}
			}
			r.Domains[name] = f
		}
	}
	return r
}

func (e *Engine) fitness(name string, d *domain) state.Fitness {
	sum := e.services.Summary(name)
	f := state.Fitness{Probing: sum.Probing && d.armed == 0, Behind: sum.Behind}
	f.Lacks = cmp.Or(e.lacks.byDomain[name], sum.KeptDown)
	switch {
	case d.armed != 0:
		f.Behind = ""
	case sum.Stuck != "":
		f.Unclean = sum.Stuck
		f.Leftover = true
	case sum.Present != "":
		f.Unclean = "it is still stopping " + sum.Present
		f.Leftover = true
	case e.configs.whole.Pair() && !e.store.Votes(e.Node):
		f.Unclean = "it is catching up, and has no vote yet"
	case e.rivals.unfit != "":
		f.Unclean = e.rivals.unfit
	case e.unfitConfig():
		f.Unclean = "it cannot use the cluster's config"
	case e.configs.superseded != "":
		f.Unclean = e.configs.superseded
	default:
		f.Unclean = e.configFork(name)
	}
	for _, c := range d.checks {
		if c.failedAt != 0 {
			f.FailingChecks++
			if f.FailingChecks == 1 {
				f.Unreachable = c.reason
				f.Said = c.said
				f.Probe = probeOf(c.Check, e.Node)
			}
		}
	}
	return f
}
