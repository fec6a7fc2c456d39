package health

import (
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// Score is how badly a node would run a domain. Lower is better.
type Score struct {
	// Lost counts the domain's critical services that are marked on the node, or need one that is.
	Lost int
	// Causes names the marked services behind that.
	Causes []string
}

// ScoreOf scores a node by the stored ledger.
func ScoreOf(cfg *config.Config, v *state.View, domain, node string) Score {
	marked := map[string]bool{}
	for name, e := range v.Ledger.All() {
		service, here := strings.CutPrefix(name, node+"/")
		if c := v.Controls.Value(service); here && e.After(c).Marked && c.StoppedBy == "" {
			marked[service] = true
		}
	}
	if len(marked) == 0 {
		return Score{}
	}
	needs := map[string][]string{}
	for s := range cfg.Services() {
		needs[s.Name] = s.Needs
	}
	var score Score
	seen := map[string]bool{}
	var lost func(string) bool
	lost = func(name string) bool {
		if verdict, ok := seen[name]; ok {
			return verdict
		}
		verdict := marked[name]
		if verdict {
			score.Causes = append(score.Causes, name)
		}
		for _, need := range needs[name] {
			verdict = lost(need) || verdict
		}
		seen[name] = verdict
		return verdict
	}
	for s := range cfg.Services() {
		if s.Domain == domain && s.Impact == config.Critical && lost(s.Name) {
			score.Lost++
		}
	}
	return score
}
