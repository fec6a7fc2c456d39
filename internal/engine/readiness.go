package engine

import (
	"fmt"
	"log/slog"

	"smd/internal/config"
	"smd/internal/state"
)

// Readiness is the result of a look at the files that gate the node.
type Readiness struct {
	// Files are those that were looked at.
	Files config.Readiness
	// Obstacle is empty if the node is ready. Otherwise it says what is wrong with File.
	Obstacle, File string
}

// SetReadiness brings a look at the files of config.ReadinessOf. The shell takes one
// when it starts and after each Output.Config, and brings another whenever the result changes.
func (e *Engine) SetReadiness(r Readiness) {
	e.queue(func() {
		before := e.notReady()
		e.readiness = r
		e.stale = true
		switch now := e.notReady(); now {
		case before:
		case "":
			e.logf(slog.LevelInfo, e.Node, "%s is ready to run services", e.Node)
		default:
			e.logf(slog.LevelWarn, e.Node, "%s is not ready: %s", e.Node, now)
		}
	})
}

// notReady says what the last look found against the node.
func (e *Engine) notReady() string {
	if !e.gated() {
		return ""
	}
	return e.readiness.Obstacle
}

// readinessKnown is false until the files of the present config have been looked at. Until
// then the node starts and claims nothing. It stops nothing either, so that a restart of the daemon costs no service.
func (e *Engine) readinessKnown() bool {
	return !e.gated() || e.readiness.Files.Equal(e.configs.local.Readiness)
}

func (e *Engine) gated() bool { return e.configs.local.Readiness.Gates() && e.controller() }

// whyNoClaim says why the node may claim no domain now, whatever its stored report says.
func (e *Engine) whyNoClaim() string {
	if why := e.mayNotClaim(); why != "" || e.readinessKnown() {
		return why
	}
	return "it has yet to look at its readiness files"
}

func (e *Engine) readinessProblems() []state.Alarm {
	if e.notReady() == "" {
		return nil
	}
	reason := fmt.Sprintf("%s is not ready, and runs nothing: %s", e.Node, e.notReady())
	return []state.Alarm{state.AlarmNodeNotReady.Raise(e.Node, reason, e.readiness.File)}
}
