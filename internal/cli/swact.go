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

func (a *app) swactCommand() *cobra.Command {
	var req api.SwactRequest
	wait := waiting{timeout: 15 * time.Minute}
	cmd := &cobra.Command{
		Use:   "swact",
		Short: "Move the active services to another controller",
		Long: `Move a domain's services to another controller: wait for running jobs, stop the
services on the active, and start them on the standby. It shows each step with
its time, and is refused if the standby is not ready.

Ctrl-C or --timeout takes back a swact that is still waiting for jobs. Once
services are stopping, the swact goes on without the command.`,
		Example: `  smd swact --dry-run
  smd swact --from controller-0   # safe to repeat: it cannot swact back`,
	}
	cmd.Flags().StringVar(&req.To, "to", "", "the `NODE` to make active (default: the best standby)")
	cmd.Flags().StringVar(&req.From, "from", "", "refuse unless this `NODE` is active")
	cmd.Flags().StringVar(&req.Domain, "domain", "", "the `DOMAIN` to move, if there are several")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "`TEXT` for the history")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "show the steps and change nothing")
	cmd.Flags().BoolVar(&req.Force, "force", false, "override jobs and the standby's health, never the rule of one active")
	cmd.Flags().BoolVar(&req.AcceptDataLoss, "accept-data-loss", false, "with --to, promote that node's copies even if they are stale; the writes that they lack are lost")
	completeFlag(cmd, "to", a.complete(controllerNames))
	completeFlag(cmd, "from", a.complete(controllerNames))
	completeFlag(cmd, "domain", a.complete(domainNames))
	ask := func(ctx context.Context, _ []string) error { return a.confirmSwact(ctx, &req) }
	return a.changes(cmd, &wait, ask, func(ctx context.Context, _ []string) error {
		if cmd.Flags().Changed("timeout") {
			req.WaitSeconds = wait.timeout.Seconds()
		}
		return a.swact(ctx, req, wait.noWait)
	})
}

// confirmSwact pins the request to the move that the person agreed to.
func (a *app) confirmSwact(ctx context.Context, req *api.SwactRequest) error {
	if req.DryRun {
		return nil
	}
	preview := *req
	preview.DryRun = true
	plan, err := a.client().Swact(ctx, preview)
	if err != nil {
		return err
	}
	if status, err := a.client().Status(ctx, api.StatusQuery{Brief: true}); err == nil && domainNamed(status, plan.Domain).Active == plan.From {
		req.From = plan.From
	}
	req.To = plan.To
	if req.AcceptDataLoss {
		return a.confirm("Swact " + describeMove(plan) + ", and lose for good the writes that " + plan.To + " lacks?")
	}
	return a.confirm("Swact " + describeMove(plan) + "?")
}

func (a *app) swact(ctx context.Context, req api.SwactRequest, noWait bool) error {
	s, err := a.client().Swact(ctx, req)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		return a.show(s, func(p *printer) { printSwactPlan(p, s) })
	case noWait:
		return a.show(s, func(p *printer) { p.printf("swact %d requested: %s\n", s.ID, describeMove(s)) })
	}
	a.err.printf("swacting %s\n", describeMove(s))
	s, err = a.followSwact(ctx, s)
	if err != nil {
		return err
	}
	if err := a.show(s, func(p *printer) {
		if s.Phase == "done" {
			p.printf("%s is active; the swact took %s\n", green.of(s.To), span(seconds(s.Seconds)))
		}
	}); err != nil {
		return err
	}
	if s.Phase != "done" {
		return fmt.Errorf("the swact failed: %s; see 'smd status'", s.Reason)
	}
	a.warnAfterSwact(ctx, s.Domain, s.To)
	return nil
}

// warnAfterSwact is needed because a swact can be done although a service did not come up, or a failback will undo it.
func (a *app) warnAfterSwact(ctx context.Context, domain, node string) {
	status, _ := a.client().Status(ctx, api.StatusQuery{Node: node}) // the swact is done either way
	if outlook := domainNamed(status, domain).Outlook; outlook != "" {
		a.err.printf("%s\n", yellow.of("note: "+outlook+"; a lock keeps it off a node"))
	}
	failed := slices.DeleteFunc(status.Services, func(s api.Service) bool { return s.Node != node || s.Status != "failed" })
	if len(failed) == 1 {
		a.err.printf("%s\n", yellow.of(fmt.Sprintf("warning: %s has failed on %s; see 'smd why %[1]s'", failed[0].Name, node)))
	} else if len(failed) > 1 {
		a.err.printf("%s\n", yellow.of(fmt.Sprintf("warning: %d services have failed on %s; see 'smd status'", len(failed), node)))
	}
}

// followSwact shows a swact's steps until it ends.
func (a *app) followSwact(ctx context.Context, s api.Swact) (api.Swact, error) {
	notes := progress{to: a.err}
	printed := 0
	for status, err := range a.client().WatchStatus(ctx, api.StatusQuery{Brief: true}) {
		if err != nil {
			return s, a.leaveSwact(ctx, s, err)
		}
		domain := domainNamed(status, s.Domain)
		switch now := domain.Swact; {
		case now == nil || now.ID < s.ID:
			continue
		case now.ID > s.ID:
			return s, api.Errorf(api.OutcomeUnknown, "another swact followed before this one was seen to end: %s; see 'smd events'", domain.Reason)
		default:
			s = *now
		}
		for ; printed < len(s.Steps); printed++ {
			step := s.Steps[printed]
			a.err.printf("  %8s  %s: %s\n", span(seconds(step.Seconds)), cmp.Or(step.Node, "cluster"), step.Action)
		}
		switch {
		case s.Ended():
			return s, nil
		case !status.Quorum:
			notes.say(staleness(status))
		case s.Phase == "waiting":
			notes.say("waiting for " + cmp.Or(s.WaitingFor, "the active to begin"))
		}
	}
	return s, nil
}

// leaveSwact takes the swact back if it has not begun, so that it cannot surprise anyone later.
func (a *app) leaveSwact(ctx context.Context, s api.Swact, cause error) error {
	if s.Phase == "waiting" && ctx.Err() != nil {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordsTimeout)
		defer cancel()
		err := a.client().CancelSwact(grace, s.Domain, s.ID)
		status, _ := a.client().Status(grace, api.StatusQuery{Brief: true}) // if it fails, the outcome is unknown
		if now := domainNamed(status, s.Domain).Swact; err == nil {
			return fmt.Errorf("the swact was taken back while it waited (%s); nothing moved", cmp.Or(s.WaitingFor, s.Reason))
		} else if now != nil && now.ID == s.ID && now.Phase == "failed" { // its own deadline came first
			return fmt.Errorf("the swact failed: %s; see 'smd status'", now.Reason)
		}
	}
	return leftWaiting(ctx, cause, "the swact", "smd status")
}

func domainNamed(s api.Status, name string) api.Domain {
	if i := slices.IndexFunc(s.Domains, func(d api.Domain) bool { return d.Name == name }); i >= 0 {
		return s.Domains[i]
	}
	return api.Domain{}
}

func describeMove(s api.Swact) string {
	if s.From == "" || s.From == s.To {
		return fmt.Sprintf("domain %s to %s", s.Domain, s.To)
	}
	return fmt.Sprintf("domain %s from %s to %s", s.Domain, s.From, s.To)
}

func printSwactPlan(p *printer, s api.Swact) {
	p.printf("would swact %s:\n", describeMove(s))
	var rows [][]cell
	for i, step := range s.Steps {
		what := say.WithReason(step.Action, step.Reason)
		rows = append(rows, []cell{dim.of(fmt.Sprintf("%3d.", i+1)), normal.of(step.Node), normal.of(what)})
	}
	p.table("", rows)
	for _, reason := range s.PassedOver {
		p.paragraph("", dim.of(reason))
	}
}
