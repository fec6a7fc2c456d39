package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/text/say"
)

// lastWordsTimeout is how long a command that was interrupted has to take its request back.
const lastWordsTimeout = 5 * time.Second

func lockFlags(cmd *cobra.Command, req *api.LockRequest, force string) {
	cmd.Flags().StringVar(&req.Reason, "reason", "", "`TEXT` for the status and the history")
	cmd.Flags().StringVar(&req.Owner, "owner", "", "for automation: the `NAME` that owns the lock, and alone releases it")
	cmd.Flags().BoolVar(&req.Force, "force", false, force)
}

func (a *app) lockCommand() *cobra.Command {
	var req api.LockRequest
	var deadline time.Duration
	wait := waiting{timeout: time.Hour}
	cmd := &cobra.Command{
		Use:   "lock NODE",
		Short: "Take a node out of service, once its jobs have ended",
		Long: `Take a node out of service: bar new jobs, wait for the running ones, swact away
if it is active, and stop its services. A locked node still votes, and never
becomes active. On the only controller a lock bars jobs and keeps the services.

It is refused if it would take the last controller, or a voter that quorum needs.
Ctrl-C or --timeout takes the request back; with --no-wait it goes on without
the command. At its deadline the lock is given up, and names what blocked it.`,
		Example: `  smd lock controller-1 --dry-run
  smd lock controller-1 --reason "kernel update"`,
		Args:              takes("NODE"),
		ValidArgsFunction: a.completeArg(nodeNames),
	}
	lockFlags(cmd, &req, "cancel the jobs that block it, and go on if a hook or a stop fails")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "show the steps and change nothing")
	cmd.Flags().DurationVar(&deadline, "deadline", 0, "give up if jobs still run after this long (default: --timeout, or 10m)")
	ask := func(ctx context.Context, args []string) error { return a.confirmLock(ctx, args[0], req) }
	return a.changes(cmd, &wait, ask, func(ctx context.Context, args []string) error {
		req.Node = args[0]
		req.WaitSeconds = deadline.Seconds()
		if deadline == 0 && cmd.Flags().Changed("timeout") {
			req.WaitSeconds = wait.timeout.Seconds()
		}
		return a.lock(ctx, req, wait.noWait)
	})
}

func (a *app) confirmLock(ctx context.Context, node string, req api.LockRequest) error {
	if req.DryRun {
		return nil
	}
	req.Node = node
	req.DryRun = true
	plan, err := a.client().Lock(ctx, req)
	if err != nil || len(plan.Steps) == 0 {
		return err
	}
	printLockPlan(a.err, plan)
	return a.confirm("Lock " + node + "?")
}

func printLockPlan(p *printer, l api.Lock) {
	if len(l.Steps) == 0 {
		p.printf("would change nothing: %s is %s already\n", l.Node, l.Admin)
		return
	}
	p.printf("would lock %s:\n", l.Node)
	for i, step := range l.Steps {
		p.printf("%s  %s\n", dim.of(fmt.Sprintf("%3d.", i+1)), step)
	}
}

func (a *app) lock(ctx context.Context, req api.LockRequest, noWait bool) error {
	// Ctrl-C must not cut the request off: only its answer tells what to take back.
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	began := a.now()
	asked, err := a.client().Lock(asking, req)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		return a.show(asked, func(p *printer) { printLockPlan(p, asked) })
	case asked.Phase == "":
		return a.show(asked, func(p *printer) { p.printf("%s is locked already, by %s\n", asked.Node, lockHolder(asked)) })
	case noWait:
		return a.show(asked, func(p *printer) { p.printf("%s is %s; waiting for %s\n", asked.Node, asked.Admin, asked.WaitingFor) })
	}
	l, err := a.followLock(ctx, asked)
	switch {
	case err != nil && ctx.Err() != nil && !asked.Joined:
		return a.withdrawLock(ctx, l, err)
	case err != nil:
		return leftWaiting(ctx, err, "the lock", "smd status")
	case l.ID != asked.ID:
		return fmt.Errorf("%s was unlocked meanwhile; see 'smd events'", l.Node)
	}
	return a.reportLock(l, "locked", "was not locked", began)
}

func (a *app) withdrawLock(ctx context.Context, l api.Lock, cause error) error {
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordsTimeout)
	defer cancel()
	now, err := a.client().WithdrawLock(grace, l.Node, l.ID)
	if err != nil { // its own deadline may have come first
		status, _ := a.client().Status(grace, api.StatusQuery{Brief: true})
		now = lockOf(status, l.Node)
	}
	if now.ID == l.ID && now.Failure != "" {
		return fmt.Errorf("%s was not locked: %s", l.Node, now.Failure)
	}
	return leftWaiting(ctx, cause, "the lock", "smd status")
}

func (a *app) unlockCommand() *cobra.Command {
	var req api.LockRequest
	wait := waiting{timeout: time.Hour}
	cmd := &cobra.Command{
		Use:   "unlock NODE",
		Short: "Bring a locked node back into service",
		Long: `Release a node's lock, or take back one that is under way, and wait until the
node is online and its services are up. Nothing swacts back by itself.

Any operator can release an operator's lock. One that has an --owner is released
by the same --owner, or by --force, which is recorded.`,
		Example:           "  smd unlock controller-1",
		Args:              takes("NODE"),
		ValidArgsFunction: a.completeArg(nodeNames),
	}
	lockFlags(cmd, &req, "override the lock's owner and its hooks, and do not wait for a node that is offline")
	return a.changes(cmd, &wait, nil, func(ctx context.Context, args []string) error {
		req.Node = args[0]
		return a.unlock(ctx, req, wait.noWait)
	})
}

func (a *app) unlock(ctx context.Context, req api.LockRequest, noWait bool) error {
	began := a.now()
	asked, err := a.client().Unlock(ctx, req)
	switch {
	case err != nil:
		return err
	case noWait || (asked.Joined && (asked.Phase == "" || asked.Failure != "")):
		return a.show(asked, func(p *printer) { p.printf("%s is %s\n", asked.Node, asked.Admin) })
	}
	l, err := a.followLock(ctx, asked)
	switch {
	case err != nil:
		return leftWaiting(ctx, err, "the unlock", "smd status")
	case l.ID != asked.ID && l.Admin != "unlocked":
		return fmt.Errorf("%s is %s again; see 'smd events'", l.Node, l.Admin)
	}
	if err := a.reportLock(l, "unlocked", "stays locked", began); err != nil || l.Warning == "" || req.Force {
		return err
	}
	return exitStatus(exitFailed)
}

func (a *app) reportLock(l api.Lock, done, failed string, began time.Time) error {
	if l.Warning != "" {
		a.err.printf("%s\n", yellow.of("warning: "+l.Warning))
	}
	err := a.show(l, func(p *printer) {
		if l.Failure == "" {
			p.printf("%s is %s; that took %s\n", l.Node, green.of(done), span(a.now().Sub(began)))
		}
	})
	if l.Failure != "" {
		return fmt.Errorf("%s %s: %s", l.Node, failed, l.Failure)
	}
	return err
}

// followLock shows what a lock or an unlock waits for, until it has ended or another has followed it.
func (a *app) followLock(ctx context.Context, l api.Lock) (api.Lock, error) {
	if l.Phase == "" {
		return l, nil
	}
	notes := progress{to: a.err}
	id := l.ID
	for status, err := range a.client().WatchStatus(ctx, api.StatusQuery{Brief: true}) {
		if err != nil {
			return l, err
		}
		now := lockOf(status, l.Node)
		if now.ID < id {
			continue
		}
		switch l, text := now, "waiting for "+now.WaitingFor; {
		case l.ID > id || l.Phase == "" || l.Failure != "":
			return l, nil
		case !status.Quorum:
			notes.say(staleness(status))
		case l.BetweenSteps:
		case len(l.Blockers) == 0:
			notes.say(text)
		case text != notes.last:
			notes.last = text
			a.printBlockers(a.err, l)
		}
	}
	return l, nil
}

func (a *app) printBlockers(p *printer, l api.Lock) {
	p.printf("the lock of %s waits up to %s for:\n", l.Node, span(l.Deadline.Sub(a.now()).Round(time.Second)))
	for _, job := range l.Blockers {
		text := fmt.Sprintf("job %s of %s, %s for %s", job.Name, job.Owner, job.State, a.since(job.Since))
		p.paragraph("  ", normal.of(say.WithReason(text, job.Progress)))
	}
}

func lockOf(s api.Status, node string) api.Lock {
	if i := slices.IndexFunc(s.Nodes, func(n api.Node) bool { return n.Name == node }); i >= 0 && s.Nodes[i].Lock != nil {
		return *s.Nodes[i].Lock
	}
	return api.Lock{}
}

func lockHolder(l api.Lock) string { return cmp.Or(l.Owner, l.By) }
