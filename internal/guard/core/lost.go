package core

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"smd/internal/config"
	"smd/internal/guard/wire"
)

// LostPrefix begins the ID of each task that runs a domain-lost hook.
const LostPrefix = "lost/"

// A loss is an epoch that the node no longer holds.
type loss struct {
	domain string
	epoch  uint64
}

// advanceLosses runs the domain-lost hooks. The guard does that itself, since a dead daemon is one of the ways to lose a domain.
func (g *Guard) advanceLosses() {
	open := g.authority.Armed
	if g.shutdown != nil && g.shutdown.done {
		open = nil
	}
	if !maps.Equal(open, g.held) {
		for _, domain := range slices.Sorted(maps.Keys(g.held)) {
			if open[domain] != g.held[domain] {
				g.losses = append(g.losses, loss{domain, g.held[domain]})
			}
		}
		g.held = maps.Clone(open)
	}
	if len(g.evictions) > 0 {
		return
	}
	for _, l := range g.losses {
		for _, hook := range g.settings.LostHooks {
			g.runLostHook(hook, l)
		}
	}
	g.losses = nil
}

// runLostHook does nothing the second time, since the result of the first is kept.
func (g *Guard) runLostHook(hook config.Hook, l loss) {
	spec := wire.Task{
		ID: fmt.Sprintf("%s%s/%d/%s", LostPrefix, l.domain, l.epoch, hook.Name), Command: hook.Command, Timeout: hook.Timeout,
		Env: []string{"SMD_HOOK=" + string(hook.On), "SMD_DOMAIN=" + l.domain, "SMD_EPOCH=" + strconv.FormatUint(l.epoch, 10)},
	}
	if g.tasks[spec.ID] != nil || g.exited {
		return
	}
	if err := g.makeRoomForTask(); err != nil {
		g.log(slog.LevelError, "cannot run a domain-lost hook", slog.String("hook", hook.Name), slog.String("error", err.Error()))
		return
	}
	g.launch(spec).report = &wire.Event{Kind: wire.HookEnded, Domain: l.domain, Hook: hook.Name}
}

// reportHook tells the daemon how a domain-lost hook has ended, or else the log.
func (g *Guard) reportHook(report wire.Event, result wire.TaskResult) {
	report.Task = &result
	g.notify(report)
	if !g.HasDaemon() && result.Status != 0 {
		g.log(slog.LevelWarn, "a domain-lost hook has failed", slog.String("hook", report.Hook), slog.String("reason", result.Reason))
	}
}

// lostHookRuns holds the guard's exit back. The hook's timeout bounds that.
func (g *Guard) lostHookRuns() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(g.runningTasks)), func(t *task) bool { return t.report != nil })
}
