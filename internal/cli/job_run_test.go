package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/jobrun"
	"smd/internal/maintenance"
)

// jobDaemon judges the failure of a job as the real one does.
type jobDaemon struct {
	*fakeDaemon
	verdicts chan error
}

func (d jobDaemon) FinishJob(_ context.Context, _ api.Caller, req api.FinishJobRequest) (api.Job, error) {
	err := maintenance.CleanText("reason", &req.Failure)
	d.verdicts <- err
	return api.Job{}, err
}

func TestAJobThatIsCancelledWithALongReasonIsStillFinished(t *testing.T) {
	d := jobDaemon{fakeDaemon: &fakeDaemon{}, verdicts: make(chan error, 1)}
	d.serve(t, d)
	a := &app{err: &printer{w: io.Discard}, api: api.NewClient(d.socket)}
	defer a.api.Close()
	// The limit falls within a character.
	reason := "x" + strings.Repeat("é", maintenance.MaxText)
	r := &jobRun{app: a, command: &jobrun.Command{}, cutShort: reason}
	_ = r.finish(t.Context()) // only the exit status
	select {
	case err := <-d.verdicts:
		if err != nil {
			t.Error(err)
		}
	default:
		t.Error("the daemon was not told")
	}
}
