package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

const (
	// retryPause spaces the tries of a daemon that is restarting.
	retryPause = 50 * time.Millisecond
	// turnPoll is how long one request waits for the job's turn, and so how often the reason is refreshed.
	turnPoll = 30 * time.Second
)

func (a *app) jobCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "job",
		Short: "Run work that locks and planned swacts wait for",
		Long: `A job is running work that needs some nodes. A lock or a planned swact waits
for the jobs that need its node, and bars new ones. Two jobs of one name exclude
each other. A job that is not renewed within its time to live is lost, and
blocks nothing.`,
	}
	cmd.AddCommand(a.jobRunCommand(), a.jobStartCommand(), a.jobRenewCommand(), a.jobFinishCommand(),
		a.jobCancelCommand(), a.jobListCommand(), a.jobSuperviseCommand())
	return cmd
}

// jobFlags are what start and run share.
type jobFlags struct {
	api.StartJobRequest
	waiting
	ttl, deadline time.Duration
}

func (a *app) addJobFlags(cmd *cobra.Command, f *jobFlags) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Nodes, "node", nil, "a `NODE` that the job needs; repeat it for more (default: every node that is not locked)")
	flags.DurationVar(&f.ttl, "ttl", maintenance.DefaultTTL, "how long the job lasts without a renewal")
	flags.DurationVar(&f.deadline, "deadline", 0, "cancel the job this long after its start; 0 is never")
	flags.StringVar(&f.Owner, "owner", "", "the `NAME` to show as its owner (default: user@node)")
	flags.StringVar(&f.Progress, "progress", "", "a line of `TEXT` that a waiting lock shows")
	flags.BoolVar(&f.noWait, "no-wait", false, "fail if the job cannot start now")
	flags.DurationVar(&f.timeout, "timeout", 15*time.Minute, "stop waiting for its turn after this long; 0 is never")
	completeFlag(cmd, "node", a.complete(nodeNames))
}

// startJob waits for the job's turn, and returns the job and when the request that got it was sent.
func (a *app) startJob(ctx context.Context, name string, f jobFlags) (api.Job, clock.Instant, error) {
	if f.ttl <= 0 {
		return api.Job{}, 0, fmt.Errorf("the time to live is %s, but must be at least %s", f.ttl, maintenance.MinTTL)
	}
	req := f.StartJobRequest
	req.Name = name
	req.Nonce = api.NewNonce()
	req.TTLSeconds = f.ttl.Seconds()
	req.DeadlineSeconds = f.deadline.Seconds()
	notes := progress{to: a.err}
	barred := error(nil)
	for giveUp := clock.Instant(0); ; {
		sent := clock.Now()
		job, err := a.client().StartJob(ctx, req)
		switch code := api.CodeOf(err); {
		case err == nil:
			return job, sent, nil
		case ctx.Err() != nil:
			return job, 0, a.abandonStart(ctx, req, cmp.Or(barred, err))
		case code == api.Barred && !f.noWait:
			barred = err
			giveUp = 0
			req.WaitSeconds = turnPoll.Seconds()
			notes.say(err.Error() + "; waiting")
		case code == api.OutcomeUnknown && giveUp == 0:
			giveUp = clock.Now().Add(turnPoll)
		case worthRetrying(err) && ((barred != nil && giveUp == 0) || clock.Now() < giveUp):
			// The nonce makes the request safe to repeat.
			giveUp = cmp.Or(giveUp, clock.Now().Add(turnPoll))
			clock.Sleep(ctx, retryPause)
		default:
			return job, 0, err
		}
	}
}

// abandonStart makes sure that a start which was cut off has left no job behind.
func (a *app) abandonStart(ctx context.Context, req api.StartJobRequest, cause error) error {
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordsTimeout)
	defer cancel()
	token := maintenance.Token(req.Name, req.Nonce)
	if job, _ := a.client().CancelJob(grace, api.CancelJobRequest{Job: token, Reason: "it stopped waiting"}); job.State == "cancelling" {
		_, _ = a.client().FinishJob(grace, api.FinishJobRequest{Token: token}) // if this fails, the job is lost when its time to live ends
	}
	return fmt.Errorf("stopped waiting: %s", cause.Error())
}

// worthRetrying reports whether asking again may help.
func worthRetrying(err error) bool {
	code := api.CodeOf(err)
	return code == api.Unreachable || code == api.Unavailable || code == api.OutcomeUnknown
}

func (a *app) jobStartCommand() *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "start NAME",
		Short: "Start a job, and print its token",
		Long: `Start a job and print its token, for a script that renews and finishes it.
If a lock, a swact or a job of the same name bars it, it waits its turn.`,
		Example: `  token=$(smd job start apply --ttl 5m)
  smd job renew "$token" --progress "3 of 5 charts"
  smd job finish "$token"`,
		Args: takes("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runWithin(cmd.Context(), f.timeout, args, func(ctx context.Context, args []string) error {
				job, _, err := a.startJob(ctx, args[0], f)
				if err != nil {
					return err
				}
				return a.show(job, func(p *printer) { p.printf("%s\n", job.Token) })
			})
		},
	}
	a.addJobFlags(cmd, &f)
	a.formatFlag(cmd)
	return cmd
}

// withToken makes cmd a call by a job's owner, whose token is its argument or else SMD_JOB.
func (a *app) withToken(cmd *cobra.Command, call func(ctx context.Context, token string) (api.Job, error)) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		token := os.Getenv("SMD_JOB")
		if len(args) > 0 {
			token = strings.TrimSpace(args[0])
		}
		if token == "" {
			return usagef("missing TOKEN, which 'smd job start' prints")
		}
		job, err := call(ctx, token)
		if err != nil {
			return err
		}
		if job.Notice != "" {
			a.err.printf("%s\n", yellow.of("job "+job.Name+": "+job.Notice))
		}
		cancelled := job.State == string(state.JobCancelling) || job.State == string(state.JobCancelled)
		if err := a.show(job, func(*printer) {}); err != nil || !cancelled {
			return err
		}
		return fmt.Errorf("job %s is %s: %s", job.Name, job.State, job.Reason)
	})
}

func (a *app) jobRenewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew [TOKEN]",
		Short: "Keep a job for another time to live",
		Long: `Keep a job for another time to live. The token is by default SMD_JOB. It fails
if the job is lost or cancelled, and the work must then stop.`,
		Example: `  smd job renew --progress "3 of 5 charts"   # inside 'smd job run'`,
	}
	line := cmd.Flags().String("progress", "", "a line of `TEXT` that a waiting lock shows")
	return a.withToken(cmd, func(ctx context.Context, token string) (api.Job, error) {
		return a.client().RenewJob(ctx, api.RenewJobRequest{Token: token, Progress: *line})
	})
}

func (a *app) jobFinishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "finish [TOKEN]",
		Short: "End a job that 'smd job start' began",
		Long:  "End a job. The token is by default SMD_JOB. It fails if the job was lost or cancelled first.",
	}
	failure := cmd.Flags().String("failure", "", "record the job as failed, with this `TEXT`")
	return a.withToken(cmd, func(ctx context.Context, token string) (api.Job, error) {
		return a.client().FinishJob(ctx, api.FinishJobRequest{Token: token, Failure: *failure})
	})
}

func (a *app) jobCancelCommand() *cobra.Command {
	wait := waiting{timeout: 15 * time.Minute}
	cmd := &cobra.Command{
		Use:   "cancel JOB",
		Short: "Cancel a job, by its name or its token",
		Long: `Cancel a job, and wait until its owner says that the work has ended. If the owner
does not answer, the job is over once its time to live and its grace have passed.
If you know that the work has ended, --force ends the job at once.`,
		Args:              takes("JOB"),
		ValidArgsFunction: a.completeArg(jobNames),
	}
	reason := cmd.Flags().String("reason", "", "`TEXT` for the history and the job's owner")
	force := cmd.Flags().Bool("force", false, "end the job without waiting for its owner")
	return a.changes(cmd, &wait, nil, func(ctx context.Context, args []string) error {
		job, err := a.client().CancelJob(ctx, api.CancelJobRequest{Job: args[0], Reason: *reason})
		if err == nil && *force && job.State == "cancelling" {
			job, err = a.client().FinishJob(ctx, api.FinishJobRequest{Token: job.Token})
		}
		if err != nil {
			return err
		}
		if job.State == "cancelling" && !wait.noWait {
			a.err.printf("waiting for %s to end job %s; if its work has ended, use --force\n", job.Owner, job.Name)
		}
		for job.State == "cancelling" && !wait.noWait {
			job, err = a.client().AwaitJob(ctx, job, time.Minute)
			if err != nil {
				return leftWaiting(ctx, err, "the cancel", "smd job list")
			}
		}
		return a.show(job, func(p *printer) { p.printf("job %s is %s\n", job.Name, job.State) })
	})
}

func (a *app) jobListCommand() *cobra.Command {
	var query api.JobQuery
	cmd := &cobra.Command{Use: "list", Short: "List the jobs that run or wait, and those lost in the last hour"}
	cmd.Flags().BoolVarP(&query.All, "all", "a", false, fmt.Sprintf("add the last %d jobs that have ended", maintenance.KeptJobs))
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		jobs, err := a.client().Jobs(ctx, query)
		if err != nil {
			return err
		}
		a.warnWithoutQuorum(ctx)
		return a.show(jobs, func(p *printer) {
			if len(jobs) == 0 {
				a.err.printf("no jobs\n")
				return
			}
			a.printJobs(p, jobs)
		})
	})
}

func (a *app) printJobs(p *printer, jobs []api.Job) {
	var rows [][]cell
	for _, job := range jobs {
		shown := normal.of(job.State)
		nodes := strings.Join(job.Nodes, ",")
		took := a.since(job.Since)
		if job.State != "running" && job.State != "finished" {
			shown.colour = yellow
		}
		if job.AllNodes {
			nodes = "all"
		}
		if !job.Ended.IsZero() {
			took = span(job.Ended.Sub(job.Since))
		}
		rows = append(rows, []cell{normal.of(job.Name), shown, normal.of(job.Owner), normal.of(nodes), normal.of(took), normal.of(cmp.Or(job.Reason, job.Notice, job.Progress))})
	}
	p.table("JOB\tSTATE\tOWNER\tNODES\tFOR\tPROGRESS", rows)
}

// printJobSummary is the part of the status about jobs.
func (a *app) printJobSummary(p *printer, jobs []api.Job, all bool) {
	const room = 3
	if len(jobs) == 0 {
		return
	}
	p.printf("\n")
	if all || len(jobs) <= room {
		a.printJobs(p, jobs)
		return
	}
	a.printJobs(p, jobs[:room-1])
	p.printf("%s\n", dim.of(say.Count(len(jobs)-room+1, "more job")+"; see 'smd job list'"))
}
