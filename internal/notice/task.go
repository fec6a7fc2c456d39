package notice

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/text/plain"
)

// TaskPrefix begins the ID of each task that tells of an alarm.
const TaskPrefix = "notice/"

// maxText bounds each text that a hook is given, in bytes.
const maxText = 4096

// Message is what a hook reads on its standard input. The alarm's fields have the API's names.
type Message struct {
	Cluster string `json:"cluster"`
	// Hook is the point: alarm-raised or alarm-cleared.
	Hook config.HookPoint `json:"hook"`
	// Notice is the same in each try, so a receiver can drop a repeat.
	Notice   string    `json:"notice"`
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind"`
	Subject  string    `json:"subject"`
	Severity string    `json:"severity"`
	Reason   string    `json:"reason"`
	Next     string    `json:"next,omitempty"`
	ID       string    `json:"id,omitempty"`
}

// TaskID names the entry's next try. A restarted daemon makes the same one, and so finds its result with the guard.
func (e Entry) TaskID() string { return fmt.Sprintf("%s%s/%d", TaskPrefix, e.ID, e.Failures) }

// Task is that try.
func (e Entry) Task(cfg *config.Config) wire.Task {
	hook, _ := e.HookIn(cfg)
	a := e.Alarm
	m := Message{
		Cluster: cfg.Cluster, Hook: e.Point, Notice: word(e.ID), Time: e.Time.UTC(),
		Kind: word(a.Kind.String()), Subject: word(a.Subject), Severity: word(string(a.Severity)),
		Reason: line(a.Reason), Next: line(a.Next), ID: word(a.ID),
	}
	input, _ := json.Marshal(m) // only a year past 9999 fails, and the variables then still tell it all
	return wire.Task{
		ID:      e.TaskID(),
		Command: hook.Command,
		Timeout: hook.Timeout,
		Input:   string(input) + "\n",
		Env: []string{
			"SMD_HOOK=" + string(m.Hook), "SMD_CLUSTER=" + m.Cluster,
			"SMD_ALARM_KIND=" + m.Kind, "SMD_ALARM_SUBJECT=" + m.Subject, "SMD_ALARM_SEVERITY=" + m.Severity,
			"SMD_ALARM_REASON=" + m.Reason, "SMD_ALARM_NEXT=" + m.Next,
		},
	}
}

func line(text string) string {
	return plain.Line(strings.ToValidUTF8(text[:min(len(text), maxText)], ""))
}

// word keeps to what names are made of, since any node can have written the notice and a script may not quote it.
func word(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("._:+-,/@", r) {
			return r
		}
		return '_'
	}, strings.TrimLeft(line(text), "-"))
}
