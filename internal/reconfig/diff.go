// Package reconfig decides changes of the cluster's config: what one would do,
// whether it is safe, how far it has come, and what it leaves to clear up. It is pure.
package reconfig

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"smd/internal/config"
)

// Action is what a change does to one thing.
type Action string

// The actions. Only Start, Stop and Restart touch anything that runs.
const (
	Start   Action = "start"
	Stop    Action = "stop"
	Restart Action = "restart"
	Add     Action = "add"
	Remove  Action = "remove"
	Update  Action = "update"
)

// Kind is the kind of thing that a step is about.
type Kind string

// The kinds.
const (
	KindService Kind = "service"
	KindNode    Kind = "node"
	KindDomain  Kind = "domain"
	KindSetting Kind = "setting"
)

// Step is one effect of a change. It names keys and never their values, which may be private.
type Step struct {
	Action Action
	Kind   Kind
	Name   string
	// Nodes are where a service starts, stops or restarts.
	Nodes  []string
	Reason string
}

// Placement tells where a service runs now, or would.
type Placement func(s *config.Service) []string

// Diff lists the effects of going from one config to another.
func Diff(old, next *config.Config, where Placement) []Step {
	steps := slices.Concat(nodeSteps(old, next), domainSteps(old, next), serviceSteps(old, next, where))
	for _, key := range differing(
		field{"cluster", old.Cluster, next.Cluster}, field{"timing", old.Timing, next.Timing},
		field{"etcd", old.Etcd, next.Etcd}, field{"hooks", old.Hooks, next.Hooks},
		field{"kubernetes", old.Kubernetes, next.Kubernetes},
		field{"max_parallel_starts", old.MaxParallelStarts, next.MaxParallelStarts}, field{"spread", old.Spread, next.Spread},
		field{"readiness", old.Readiness, next.Readiness}, field{"starlingx", old.StarlingX, next.StarlingX},
	) {
		step := Step{Action: Update, Kind: KindSetting, Name: key, Reason: "it changed"}
		switch {
		case key == "etcd":
			step.Reason = "each daemon takes this from its own file when it next starts"
		case key == "timing" && old.Timing.Lease != next.Timing.Lease:
			step.Reason = fmt.Sprintf("each node moves from a lease of %s to one of %s", old.Timing.Lease, next.Timing.Lease)
		}
		steps = append(steps, step)
	}
	if len(steps) == 0 && old.Hash() != next.Hash() {
		steps = append(steps, Step{Action: Update, Kind: KindSetting, Name: "order", Reason: "the same things are listed in another order"})
	}
	return steps
}

// Differences names, in a few words, what two configs disagree on.
func Differences(a, b *config.Config) string {
	return brief(Diff(a, b, func(*config.Service) []string { return nil }), func(s Step) string {
		if s.Kind == KindSetting {
			return s.Name
		}
		return string(s.Kind) + " " + s.Name
	})
}

// Summary says in a few words what the steps do.
func Summary(steps []Step) string {
	if len(steps) == 0 {
		return "only comments or layout changed"
	}
	return brief(steps, func(s Step) string { return string(s.Action) + " " + s.Name })
}

func brief(steps []Step, word func(Step) string) string {
	const most = 5
	var words []string
	for _, s := range steps[:min(len(steps), most)] {
		words = append(words, word(s))
	}
	if len(steps) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), len(steps)-most)
	}
	return strings.Join(words, ", ")
}

// A field is one key of the config, before and after.
type field struct {
	key       string
	old, next any
}

func differing(fields ...field) (keys []string) {
	for _, f := range fields {
		if !reflect.DeepEqual(f.old, f.next) {
			keys = append(keys, f.key)
		}
	}
	return keys
}

func changed(keys []string) string { return strings.Join(keys, ", ") + " changed" }

func nodeSteps(old, next *config.Config) (steps []Step) {
	for _, n := range old.Nodes {
		if _, kept := next.Node(n.Name); !kept {
			steps = append(steps, Step{Action: Remove, Kind: KindNode, Name: n.Name, Reason: "it stops its services and leaves the cluster"})
		}
	}
	for _, n := range next.Nodes {
		was, kept := old.Node(n.Name)
		keys := differing(
			field{"address", was.Addresses, n.Addresses}, field{"witness", was.Witness, n.Witness}, field{"vars", was.Vars, n.Vars},
			field{"watchdog", was.Watchdog, n.Watchdog}, field{"fence", was.Fence, n.Fence})
		if !kept {
			steps = append(steps, Step{Action: Add, Kind: KindNode, Name: n.Name, Reason: "it joins once its daemon runs"})
		} else if len(keys) > 0 {
			steps = append(steps, Step{Action: Update, Kind: KindNode, Name: n.Name, Reason: changed(keys)})
		}
	}
	return steps
}

func domainSteps(old, next *config.Config) (steps []Step) {
	for _, d := range old.Domains {
		if _, kept := next.Domain(d.Name); !kept {
			steps = append(steps, Step{Action: Remove, Kind: KindDomain, Name: d.Name, Reason: "its active releases it"})
		}
	}
	for _, d := range next.Domains {
		was, kept := old.Domain(d.Name)
		keys := differing(field{"swact", was.Swact, d.Swact}, field{"checks", was.Checks, d.Checks},
			field{"assume_stopped_after", was.AssumeStoppedAfter, d.AssumeStoppedAfter},
			field{"nodes", was.Nodes, d.Nodes}, field{"failback", was.Failback, d.Failback}, field{"apart_from", was.ApartFrom, d.ApartFrom},
			field{"quorum", was.Quorum(), d.Quorum()})
		if !kept {
			steps = append(steps, Step{Action: Add, Kind: KindDomain, Name: d.Name, Reason: "a controller claims it"})
		} else if len(keys) > 0 {
			steps = append(steps, Step{Action: Update, Kind: KindDomain, Name: d.Name, Reason: changed(keys)})
		}
	}
	return steps
}
