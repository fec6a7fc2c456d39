package strategy

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/state"
	"smd/internal/text/say"
)

// WorkPrefix starts the ID of all Work.
const WorkPrefix = "strategy-"

// Work is a task that the store gives to a node. Exactly one of Command, Poll, Rollout and Snapshot is set.
type Work struct {
	ID string
	state.Task
	Deadline state.Time
	Env      []string

	Command  []string
	Poll     *state.Poll
	Rollout  *config.RolloutCheck
	Snapshot *state.EtcdSnapshot
}

// Outcome is how Work stands.
type Outcome int

// The outcomes. With any but Ongoing, nothing of the work is left. A witness stores their numbers, so add new ones last.
const (
	Ongoing Outcome = iota
	Succeeded
	Failed
	// Killed is a command that a signal from elsewhere ended.
	Killed
	TimedOut
	// Interrupted is work that ended with its node's lease or guard, or that was told to stop.
	Interrupted
)

// WorkStatus is what a node has to say of its Work.
type WorkStatus struct {
	Outcome Outcome
	// Reason holds nothing that a command printed.
	Reason, Output string
}

// ReportWork gives a witness's news the form in which it is stored.
func ReportWork(work map[string]WorkStatus) map[string]state.WorkReport {
	if len(work) == 0 {
		return nil
	}
	reports := map[string]state.WorkReport{}
	for id, status := range work {
		reports[id] = state.WorkReport{Outcome: int(status.Outcome), Reason: status.Reason, Output: tail(status.Output)}
	}
	return reports
}

func (a action) workID() string {
	return fmt.Sprintf("%s%d-%d", WorkPrefix, a.d.record.ID, a.Task.Serial)
}

// WorkFor lists what a node should be running or stopping, with its own values filled in.
func WorkFor(cfg *config.Config, v *state.View, name string) []Work {
	plan, s, ok := Load(v)
	if !ok {
		return nil
	}
	node, _ := cfg.Node(name)
	var work []Work
	for _, a := range (&decider{plan: plan, record: s}).actions() {
		if a.Task.Serial != 0 && a.Node == name {
			work = append(work, a.work(node))
		}
	}
	return work
}

func (a action) work(node config.Node) Work {
	fill := func(texts ...*string) {
		for _, text := range texts {
			*text, _ = node.Expand(*text)
		}
	}
	command := func(words []string) []string {
		words = slices.Clone(words)
		for i := range words {
			fill(&words[i])
		}
		return words
	}
	w := Work{ID: a.workID(), Task: a.Task, Deadline: a.Try.Deadline, Rollout: a.spec.Rollout, Env: []string{
		"SMD_STRATEGY=" + a.d.plan.Name, "SMD_STEP=" + a.step().Name, "SMD_SERVICE=" + a.step().Name, "SMD_ITEM=" + a.step().Item,
	}}
	switch {
	case a.taskIsCommand():
		w.Command = command(a.spec.Command)
	case a.spec.Poll != nil:
		w.Poll = new(*a.spec.Poll)
		w.Poll.Command = command(w.Poll.Command)
	case a.spec.Snapshot != nil:
		s := *a.spec.Snapshot
		fill(&s.Endpoint, &s.Path, &s.CAFile, &s.CertFile, &s.KeyFile, &s.User, &s.PasswordFile)
		w.Snapshot = &s
	}
	return w
}

// CommandStatus reads the guard's reply for a command.
func CommandStatus(reply wire.Event) WorkStatus {
	var r wire.TaskResult
	if reply.Task != nil {
		r = *reply.Task
	}
	status := WorkStatus{Outcome: Failed, Reason: "its command " + r.Reason, Output: r.Output}
	switch {
	case r.TimedOut:
		status.Outcome = TimedOut
	case reply.Refused != "" || reply.Task == nil:
		status.Outcome = Interrupted
		status.Reason = reply.Refused
	case r.Status == 0:
		status.Outcome = Succeeded
		status.Reason = "its command succeeded"
	case r.Signal != 0:
		status.Outcome = Killed
	}
	return status
}

// PollStatus reads the guard's reply for one run of a poll. Its answer is the last line that it printed.
func PollStatus(p *state.Poll, reply wire.Event) WorkStatus {
	status := CommandStatus(reply)
	if status.Outcome == Interrupted {
		return status
	}
	answer := strings.TrimSpace(say.LastLine(reply.Task.Stdout))
	// Tools such as systemctl is-active give a state and a status other than 0.
	meaning, listed := p.States[answer]
	switch {
	case listed && reply.Task.Status >= 0:
		status.Reason = fmt.Sprintf("the state is %q", answer)
	case status.Outcome == TimedOut:
		meaning = p.Error
		status.Reason = "the poll gave no answer in time"
	case status.Outcome != Succeeded:
		meaning = p.Error
		status.Reason = "the poll " + reply.Task.Reason
	case answer == "":
		meaning = p.Empty
		status.Reason = "the poll printed nothing"
	default:
		meaning = p.Unlisted
		status.Reason = "the poll gave a state that the plan does not list"
	}
	switch meaning {
	case state.MeansSuccess:
		status.Outcome = Succeeded
	case state.MeansFailure:
		status.Outcome = Failed
	default:
		status.Outcome = Ongoing
	}
	return status
}
