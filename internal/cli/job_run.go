package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"smd/internal/api"
	"smd/internal/jobrun"
	"smd/internal/maintenance"
	"smd/internal/sys/clock"
)

// A shell's exit codes for a command that did not start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func (a *app) jobRunCommand() *cobra.Command {
	var f jobFlags
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "run NAME [flags] -- COMMAND...",
		Short: "Run a command as a job",
		Long: `Run a command as a job, pass signals on to it, and exit with its status. If a
lock, a swact or a job of the same name bars it, it waits its turn. The command
gets the job's token in SMD_JOB, so a lock or a swact that it asks for does not
wait for it.

The command and all that it started are ended when the job is cancelled, at its
deadline, before a job that cannot be renewed could be lost, and if this process
is killed.`,
		Example: `  smd job run apply -- helm upgrade --wait platform ./chart
  smd job run backup --node controller-0 --deadline 1h -- /usr/local/bin/backup`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || (cmd.ArgsLenAtDash() != 1 && cmd.ArgsLenAtDash() != -1) {
				return usagef("give the job's NAME, then --, then the COMMAND")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			f.GraceSeconds = grace.Seconds()
			return a.runJob(cmd.Context(), args[0], args[1:], f, grace)
		},
	}
	a.addJobFlags(cmd, &f)
	cmd.Flags().DurationVar(&grace, "grace", 5*time.Second, "the time between SIGTERM and SIGKILL when the job is cancelled")
	return cmd
}

func (a *app) jobSuperviseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "supervise COMMAND...", Short: "Be the parent of a job's command", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			status, err := jobrun.Supervise(args)
			if err != nil {
				return a.cannotRun(err)
			}
			return exitStatus(status)
		},
	}
}

func (a *app) cannotRun(err error) error {
	a.err.printf("%s %s\n", red.of("smd:"), err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitStatus(exitNotFound)
	}
	return exitStatus(exitCannotRun)
}

// A jobRun is a supervised command, and the job that it runs as.
type jobRun struct {
	*app
	job     api.Job
	command *jobrun.Command
	grace   time.Duration
	// renewed is when the last request that kept the job was sent.
	renewed clock.Instant
	// deadline is the job's by this node's clock, or zero if it has none.
	deadline clock.Instant
	// cutShort says why the command is being ended, and killAt when it must be gone.
	cutShort string
	killAt   clock.Instant
}

func (a *app) runJob(ctx context.Context, name string, command []string, f jobFlags, grace time.Duration) error {
	if _, err := exec.LookPath(command[0]); err != nil {
		return a.cannotRun(err)
	}
	// The supervising process is started first, so that its start overlaps with the request for the job.
	l, err := jobrun.New(append([]string{"smd", "job", "supervise"}, command...))
	if err != nil {
		return err
	}
	defer l.Close()
	r := &jobRun{app: a, command: l, grace: grace}
	signals := make(chan os.Signal, 8)
	if err := runWithin(ctx, f.timeout, nil, func(ctx context.Context, _ []string) (err error) {
		r.job, r.renewed, err = a.startJob(ctx, name, f)
		if f.deadline > 0 {
			r.deadline = clock.Now().Add(f.deadline)
		}
		if err == nil && clock.Now() > r.renewed.Add(r.interval()) {
			// The time to live counts from when the request was sent, and the request then waited its turn. Renew the job before the command starts.
			r.renewed = clock.Now()
			r.job, err = a.client().RenewJob(ctx, api.RenewJobRequest{Token: r.job.Token})
		}
		signal.Notify(signals, jobrun.ForwardedSignals()...)
		return err
	}); err != nil {
		return err
	}
	defer signal.Stop(signals)
	env := []string{"SMD_JOB=" + r.job.Token}
	if a.socket != "" {
		env = append(env, "SMD_SOCKET="+a.socket)
	}
	term, kill := r.limits()
	l.Start(env, term, kill)
	r.supervise(ctx, signals)
	return r.finish(ctx)
}

func (r *jobRun) interval() time.Duration { return min(seconds(r.job.TTLSeconds)/5, 10*time.Second) }

// limits says when to end the command if nothing more is heard: at the job's deadline, or before its claim could lapse.
func (r *jobRun) limits() (term, kill clock.Instant) {
	kill = r.lapse()
	term = kill.Add(-min(r.grace, seconds(r.job.TTLSeconds)/10))
	if r.deadline == 0 {
		return term, kill
	}
	return min(term, r.deadline), min(kill, r.deadline.Add(r.grace))
}

// lapse is when the job may be lost if no renewal succeeds. A tenth of the time to live is left for drift and for the kill.
func (r *jobRun) lapse() clock.Instant {
	ttl := seconds(r.job.TTLSeconds)
	return r.renewed.Add(ttl - ttl/10)
}

// news is an answer of the daemon about the job. If the request was a renewal, sent is when it left.
type news struct {
	job  api.Job
	sent clock.Instant
	err  error
}

// supervise returns once the command's whole tree has ended.
func (r *jobRun) supervise(ctx context.Context, signals <-chan os.Signal) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	heard := make(chan news)
	go keepJob(ctx, r.client(), r.job, r.renewed, r.interval(), heard)
	for {
		_, kill := r.limits()
		select {
		case <-r.command.Done():
			r.noteLimit()
			return
		case sig := <-signals:
			if !fromTerminal(sig) {
				r.command.Signal(sig.(syscall.Signal))
			}
		case n := <-heard:
			r.hear(n)
		case <-time.After(max(clock.Earliest(kill, r.killAt).Sub(clock.Now()), 0) + retryPause):
			r.command.Kill() // the supervisor may be frozen
		}
	}
}

// noteLimit notes why the supervisor has begun to end the command, if it has.
func (r *jobRun) noteLimit() {
	switch term, _ := r.limits(); {
	case r.cutShort != "" || clock.Now() < term:
	case term == r.deadline:
		r.cutShort = maintenance.DeadlinePassed
	default:
		r.cutShort = fmt.Sprintf("it could not be renewed for %s, and may be lost", span(clock.Now().Sub(r.renewed)))
	}
}

func (r *jobRun) hear(n news) {
	r.noteLimit()
	if r.cutShort != "" {
		return
	}
	r.renewed = max(r.renewed, n.sent)
	term, kill := r.limits()
	switch now := clock.Now(); {
	case n.err != nil:
		r.cutShort = n.err.Error()
		term = now
		kill = now
	case n.job.State == "cancelling":
		r.cutShort = n.job.Reason
		term = now
		kill = min(kill, now.Add(r.grace))
	case n.job.State != "running":
		r.cutShort = fmt.Sprintf("it is %s: %s", n.job.State, n.job.Reason)
		term = now
		kill = now
	case n.job.Notice != r.job.Notice:
		r.err.printf("%s\n", yellow.of("smd: job "+r.job.Name+": "+n.job.Notice))
		r.job.Notice = n.job.Notice
	}
	r.command.Until(term, kill)
	if r.cutShort != "" {
		r.killAt = kill
	}
}

// keepJob renews a job and listens in between, through restarts of the daemon and elections, until its token is dead.
func keepJob(ctx context.Context, client *api.Client, job api.Job, renewed clock.Instant, every time.Duration, heard chan<- news) {
	for ctx.Err() == nil {
		var n news
		wait := renewed.Add(every).Sub(clock.Now())
		call, cancel := context.WithTimeout(ctx, max(wait, 0)+2*every)
		if wait > 0 {
			n.job, n.err = client.AwaitJob(call, job, wait)
		} else {
			n.sent = clock.Now()
			n.job, n.err = client.RenewJob(call, api.RenewJobRequest{Token: job.Token})
		}
		cancel()
		if code := api.CodeOf(n.err); n.err == nil {
			job = n.job
			renewed = max(renewed, n.sent)
		} else if code != api.Refused && code != api.NotFound {
			clock.Sleep(ctx, retryPause)
			continue
		}
		select {
		case heard <- n:
		case <-ctx.Done():
		}
		if n.err != nil {
			return
		}
	}
}

// fromTerminal reports whether a signal probably came from the keyboard, which sends it to the command too.
func fromTerminal(sig os.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

func (r *jobRun) finish(ctx context.Context) error {
	status := r.command.Status()
	req := api.FinishJobRequest{Token: r.job.Token}
	if r.cutShort != "" {
		// JSON would make half a character into a whole one, which is past the limit.
		req.Failure = strings.ToValidUTF8(r.cutShort[:min(len(r.cutShort), maintenance.MaxText)], "")
		status = max(status, exitFailed)
		r.err.printf("%s ended the command of job %s: %s\n", red.of("smd:"), r.job.Name, r.cutShort)
	} else if status != 0 {
		req.Failure = fmt.Sprintf("its command exited with status %d", status)
	}
	// Try to record the end only until the job would be lost.
	err := runWithin(ctx, min(max(r.lapse().Sub(clock.Now()), time.Second), readTimeout), nil, func(ctx context.Context, _ []string) error {
		for {
			if _, err := r.client().FinishJob(ctx, req); !worthRetrying(err) || ctx.Err() != nil {
				return err
			}
			clock.Sleep(ctx, retryPause)
		}
	})
	if err != nil && r.cutShort == "" {
		r.err.printf("%s the end of job %s was not recorded: %s\n", yellow.of("smd:"), r.job.Name, err)
	}
	return exitStatus(status)
}
