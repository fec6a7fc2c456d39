package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/text/say"
)

func (a *app) whyCommand() *cobra.Command {
	var node string
	cmd := &cobra.Command{
		Use:   "why SERVICE|NODE|DOMAIN|JOB",
		Short: "Explain a service's state, down to its root cause",
		Long: `Explain a service's state on each controller. If it waits for another service,
follow what it needs to the root cause, and show that one's restart budget, next
try, last output from each node, and recent events.

For a node, explain its role, its lock, and where it stands in line for each
domain. For a domain, say who is active, and whether a failover would work.
For a job, show its last runs.`,
		Example:           "  smd why vim-api",
		Args:              takes("SERVICE"),
		ValidArgsFunction: a.completeArg(subjectNames),
	}
	cmd.Flags().StringVar(&node, "node", "", "follow the needs on this `NODE` (default: where the service is in trouble)")
	completeFlag(cmd, "node", a.complete(controllerNames))
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		why, err := a.client().Why(ctx, api.WhyQuery{Name: args[0], Node: node})
		if problem, ok := errors.AsType[*api.Error](err); ok && problem.Code == api.NotFound && problem.Name == "" {
			return errDaemonCannotExplain
		}
		switch {
		case err != nil:
			return err
		case why.Service != nil:
			return a.showWhy(why.Service, why.Service.Background, func(p *printer) {
				a.printServiceWhy(p, *why.Service)
				a.printLastOutput(ctx, p, why.Service.Chain[len(why.Service.Chain)-1])
			})
		case why.Domain != nil:
			return a.showWhy(why.Domain, why.Domain.Background, func(p *printer) { a.printDomainWhy(p, *why.Domain) })
		case why.Node != nil:
			return a.showWhy(why.Node, why.Node.Background, func(p *printer) { a.printNodeWhy(p, *why.Node) })
		case why.Job != nil:
			return a.showWhy(why.Job, why.Job.Background, func(p *printer) { a.printJobs(p, why.Job.Jobs) })
		}
		return errors.New("the daemon's explanation is of a kind that this smd does not know; use the daemon's own version")
	})
}

var errDaemonCannotExplain = errors.New("the running daemon is older than this command, and cannot answer 'smd why'; " +
	"restart it with 'systemctl restart smd', which stops no service. Until then 'smd status --all' gives each reason")

// showWhy prints an explanation, and then its alarms and events.
func (a *app) showWhy(value any, b api.Background, text func(p *printer)) error {
	a.warnIfStale(api.Status{Node: b.AnsweredBy, Quorum: b.Quorum, AgeSeconds: b.AgeSeconds, Revision: b.Revision})
	return a.show(value, func(p *printer) {
		text(p)
		a.printRecord(p, b.Alarms, b.Events)
	})
}

// The explanations show so many of a domain's troubled services, and of a service's last lines.
const (
	shownTroubled = 10
	shownLines    = 8
)

// printLastOutput shows the end of a troubled service's output, unless its last failure has brought some.
func (a *app) printLastOutput(ctx context.Context, p *printer, s api.Service) {
	if (status.AsWanted(s) && s.Status == "") || (s.LastFailure != nil && s.LastFailure.Output != "") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	page, _ := a.client().Logs(ctx, api.LogQuery{Service: s.Name, Node: s.Node, Lines: shownLines}) // the rest stands without it
	if len(page.Lines) > 0 {
		p.printf("\nlast output of %s on %s:\n", s.Name, s.Node)
	}
	for _, line := range page.Lines {
		p.quote("  ", line.Text)
	}
}

func (a *app) printDomainWhy(p *printer, why api.DomainWhy) {
	d := why.Domain
	p.printf("domain %s is in epoch %d, with %s left\n", bold.of(d.Name), d.Epoch, say.Count(d.SwactsLeft, "recovery swact"))
	p.paragraph("  ", normal.of(d.Reason))
	for _, standing := range d.Ranking {
		p.paragraph("  ", normal.of(standing.Node+": "+standing.Reason))
	}
	if len(why.Troubled) > 0 {
		p.printf("\n")
	}
	for _, s := range why.Troubled[:min(len(why.Troubled), shownTroubled)] {
		p.paragraph("", normal.of(s.Name+" on "+s.Node+": "+say.WithWords(s.Reason, s.Said)))
	}
	if more := len(why.Troubled) - shownTroubled; more > 0 {
		p.printf("%s\n", dim.of(say.Count(more, "more service")+"; see 'smd status --all'"))
	}
}

func (a *app) printNodeWhy(p *printer, why api.NodeWhy) {
	n := why.Node
	p.printf("%s is %s and %s\n", bold.of(n.Name), n.Role, n.Admin)
	p.paragraph("  ", normal.of(n.Reason))
	for _, standing := range why.Standings {
		if !standing.Active {
			p.paragraph("  ", normal.of("domain "+standing.Domain+": "+standing.Reason))
		}
	}
	if l := n.Lock; l != nil && l.Admin != string(state.Unlocked) {
		p.printf("  %s asked for the lock %s ago\n", lockHolder(*l), a.since(l.Since))
	}
	if l := n.Lock; l != nil && cmp.Or(l.Failure, l.Warning) != "" {
		p.paragraph("  ", yellow.of("the last lock or unlock: "+cmp.Or(l.Failure, l.Warning)))
	}
	a.printJobSummary(p, why.Jobs, false)
}

func (a *app) printServiceWhy(p *printer, e api.ServiceWhy) {
	s := e.Chain[0]
	p.printf("%s is %s on %s\n", bold.of(s.Name), stateCell(s), s.Node)
	p.paragraph("  ", normal.of(say.WithWords(s.Reason, s.Said)))
	if e.Domain != nil && e.Domain.Active == "" {
		p.paragraph("  ", red.of("domain "+e.Domain.Name+": "+e.Domain.Reason))
	}
	a.printChain(p, e.Chain)
	culprit := e.Instances
	if len(e.RootCause) > 0 {
		culprit = e.RootCause
	}
	a.printInstances(p, culprit)
}

func (a *app) printRecord(p *printer, alarms []api.Alarm, events []api.Event) {
	for _, alarm := range alarms {
		p.printf("\n")
		a.printAlarm(p, alarm)
	}
	if len(events) > 0 {
		p.printf("\n%s\n", bold.of("Recent events"))
		for _, event := range events {
			p.paragraph("  ", normal.of(a.since(event.Time)+" ago on "+event.Node+", "+event.Kind+" "+event.Subject+": "+say.WithWords(event.Reason, event.Said)))
		}
	}
}

func (a *app) printChain(p *printer, chain []api.Service) {
	const ends = 5 // of a long chain, the links shown at each end
	for i := 1; i < len(chain); i++ {
		if len(chain) > 2*ends+2 && i == ends+1 {
			p.printf("  %s\n", dim.of("... "+say.Count(len(chain)-2*ends-1, "more link")))
			i = len(chain) - ends
		}
		verb := "needs"
		if !slices.Contains(chain[i-1].Needs, chain[i].Name) {
			verb = "starts after"
		}
		p.printf("  %s %s %s, which is %s\n", chain[i-1].Name, verb, bold.of(chain[i].Name), stateCell(chain[i]))
	}
	if root := chain[len(chain)-1]; len(chain) > 1 {
		p.printf("\n%s\n", bold.of("Root cause: "+root.Name))
		p.paragraph("  ", normal.of(say.WithWords(root.Reason, root.Said)))
	}
}

func (a *app) printInstances(p *printer, instances []api.Service) {
	s := instances[0]
	about := fmt.Sprintf("%s: %s, %s, in group %s", s.Name, s.Driver, s.Impact, s.Group)
	if len(s.Needs) > 0 {
		about += "; needs " + strings.Join(s.Needs, ", ")
	}
	if len(s.After) > 0 {
		about += "; after " + strings.Join(s.After, ", ")
	}
	p.printf("\n")
	p.paragraph("", normal.of(about))
	var rows [][]cell
	var failures []api.Failure
	var copies []api.Copy
	for _, s := range instances {
		budget := normal.of(fmt.Sprintf("%d of %d left", s.BudgetLeft, s.Budget))
		if s.Marked {
			budget = red.of("spent")
		}
		var next string
		if s.NextTry.After(a.now()) {
			next = "in " + span(s.NextTry.Sub(a.now()).Round(100*time.Millisecond))
		}
		rows = append(rows, []cell{normal.of(s.Node), stateCell(s), normal.of(a.since(status.InStateSince(s))), budget, normal.of(next), normal.of(say.WithWords(s.Reason, s.Said))})
		if s.Copy != nil {
			copies = append(copies, *s.Copy)
		}
		if s.LastFailure != nil {
			failures = append(failures, *s.LastFailure)
		}
	}
	p.table("NODE\tSTATE\tFOR\tBUDGET\tNEXT TRY\tREASON", rows)
	if len(copies) > 0 {
		p.printf("\n")
		printCopies(p, copies)
	}
	if len(failures) > 0 {
		p.printf("\n")
		a.printFailures(p, "", failures)
	}
}
