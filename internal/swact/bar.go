package swact

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/state"
	"smd/internal/text/say"
)

// SetBar stores a bar in place of its owner's last one. Repeating it stores nothing.
func SetBar(cfg *config.Config, v *state.View, bar state.Bar, c *state.Change) error {
	if err := checkBar(cfg, bar); err != nil {
		return err
	}
	old, exists := v.Bars.Get(bar.Name())
	if exists && old.Reason == bar.Reason && old.AllowFailover == bar.AllowFailover {
		return nil
	}
	v.Bars.Swap(c, bar.Name(), bar)
	c.Log(state.EventNodeBarred, bar.Node, describeBar(bar))
	return nil
}

// LiftBar removes the bar that has the same node and owner, if there is one.
func LiftBar(cfg *config.Config, v *state.View, bar state.Bar, c *state.Change) error {
	if err := checkBar(cfg, bar); err != nil || v.Bars.Rev(bar.Name()) == 0 {
		return err
	}
	v.Bars.RequireUnchanged(c, bar.Name())
	v.Bars.Delete(c, bar.Name())
	whose := "an operator's"
	if bar.Owner != "" {
		whose = bar.Owner + "'s"
	}
	c.Log(state.EventNodeUnbarred, bar.Node, fmt.Sprintf("%s lifted %s bar on %s", bar.By, whose, bar.Node))
	return nil
}

func checkBar(cfg *config.Config, bar state.Bar) error {
	switch controllers := cfg.Controllers(); {
	case !slices.Contains(controllers, bar.Node):
		return state.Refuse(state.NoSuch, "there is no controller %.80q; the controllers are %s", bar.Node, strings.Join(controllers, ", "))
	case bar.Owner != "" && !yamlfile.ValidName(bar.Owner):
		return state.Refuse(state.Invalid, "the owner must be up to %d letters, digits and ._-, but is %.80q", yamlfile.MaxName, bar.Owner)
	}
	return nil
}

func describeBar(bar state.Bar) string {
	what := "%s barred %s from becoming active"
	if bar.AllowFailover {
		what = "%s barred swacts to %s"
	}
	return say.WithReason(fmt.Sprintf(what, bar.Who(), bar.Node), bar.Reason)
}

// barAgainst says who has barred a node in one of the two ways, if anyone has.
// The only controller is never barred, since its domains have nowhere else to go.
func barAgainst(cfg *config.Config, v *state.View, node string, allowFailover bool) string {
	for _, bar := range v.BarsOf(node) {
		if bar.AllowFailover == allowFailover && len(cfg.Controllers()) > 1 {
			return say.WithReason("it is barred by "+bar.Who(), bar.Reason)
		}
	}
	return ""
}

// BarAlarms tells of each barred node. A lock takes more away, and has an alarm of its own.
func BarAlarms(cfg *config.Config, v *state.View) (alarms []state.Alarm) {
	for _, node := range cfg.Controllers() {
		bars := v.BarsOf(node)
		if len(bars) == 0 || v.Admin(node) == state.Locked {
			continue
		}
		a := state.AlarmNodeBarred.Raise(node, describeBar(bars[0]))
		if owner := bars[0].Owner; owner != "" {
			a.Next = fmt.Sprintf("smd node unbar %s --owner %s   # if %[2]s cannot lift it, and you know that the node is well", node, owner)
		}
		alarms = append(alarms, a)
	}
	return alarms
}
