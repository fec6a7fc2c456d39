package cli

import (
	"slices"
	"strings"
	"testing"

	"smd/internal/state"
)

func TestCompletionOffersTheClustersNames(t *testing.T) {
	d := serveStatus(t, healthyCluster("postgres", "vim", "vim-api"))
	for want, args := range map[string][]string{
		"vim\nvim-api\n:4\n":               {"service", "restart", "v"},
		"controller-0\ncontroller-1\n:4\n": {"swact", "--to", ""},
	} {
		if r := d.smd(append([]string{"__complete"}, args...)...); r.out != want {
			t.Errorf("%q gave %q", args, r.out)
		}
	}
}

func TestCompletionOffersEveryKindOfEvent(t *testing.T) {
	offered := strings.Fields(new(fakeDaemon).smd("__complete", "events", "--kind", "").out)
	for _, kind := range state.EventKinds() {
		if !slices.Contains(offered, kind.Name) {
			t.Errorf("%s is not among %q", kind.Name, offered)
		}
	}
}
