package strategy

import (
	"strings"
	"testing"

	"smd/internal/guard/wire"
	"smd/internal/state"
)

func TestWhatAPollsAnswerMeans(t *testing.T) {
	poll := &state.Poll{
		States: map[string]state.Meaning{"aborted": state.MeansSuccess, "aborting": state.MeansInProgress, "failed": state.MeansFailure},
		Empty:  state.MeansFailure, Error: state.MeansInProgress, Unlisted: state.MeansFailure,
	}
	for _, c := range []struct {
		result wire.TaskResult
		want   Outcome
		reason string
	}{
		{wire.TaskResult{Stdout: "connecting\n aborted \r\n\n"}, Succeeded, `"aborted"`},
		{wire.TaskResult{Stdout: "aborting"}, Ongoing, `"aborting"`},
		{wire.TaskResult{Stdout: "failed\n", Status: 3}, Failed, `"failed"`},
		{wire.TaskResult{Stdout: " \n"}, Failed, "printed nothing"},
		{wire.TaskResult{Stdout: "secret"}, Failed, "does not list"},
		{wire.TaskResult{Status: 1, Reason: "exited with status 1"}, Ongoing, "status 1"},
		{wire.TaskResult{Stdout: "aborted", Status: -1, TimedOut: true}, Ongoing, "no answer in time"},
	} {
		got := PollStatus(poll, wire.Event{Task: &c.result})
		if got.Outcome != c.want || !strings.Contains(got.Reason, c.reason) || strings.Contains(got.Reason, "secret") {
			t.Errorf("%+v: got %+v", c.result, got)
		}
	}
	if got := PollStatus(poll, wire.Event{Refused: "the lease has lapsed"}); got.Outcome != Interrupted {
		t.Errorf("a refused poll gave %+v", got)
	}
}
