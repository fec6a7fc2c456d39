package cli

import (
	"context"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/status"
	"smd/internal/text/say"
)

func (a *app) alarmsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alarms",
		Short: "List what needs an operator, and what to type next",
		Long: `List what needs an operator, the most severe first, with what to type next.
An alarm clears by itself when its cause is gone. It carries StarlingX's alarm
ID where one fits. 'smd events' has those that have cleared.`,
	}
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		s, err := a.client().Status(ctx, api.StatusQuery{Brief: true})
		if err != nil {
			return err
		}
		a.warnIfStale(s)
		alarms := status.BySeverity(s.Alarms)
		return a.show(alarms, func(p *printer) {
			if len(alarms) == 0 {
				a.err.printf("no alarms\n")
			}
			for i, alarm := range alarms {
				if i > 0 {
					p.printf("\n")
				}
				a.printAlarm(p, alarm)
				a.printFailures(p, "  ", alarm.Failures)
			}
		})
	})
}

func (a *app) printAlarm(p *printer, alarm api.Alarm) {
	severity := toned(status.AlarmTone(alarm), alarm.Severity)
	p.printf("%s %s", severity, bold.of(alarm.Kind+" "+alarm.Subject))
	if alarm.ID != "" {
		p.printf(" (%s)", alarm.ID)
	}
	if !alarm.Since.IsZero() {
		p.printf(" for %s", a.since(alarm.Since))
	}
	p.printf("\n")
	p.paragraph("  ", normal.of(alarm.Reason))
	if alarm.Next != "" {
		p.printf("  next: %s\n", bold.of(alarm.Next))
	}
}

func (a *app) printFailures(p *printer, indent string, failures []api.Failure) {
	for _, f := range failures {
		when := ""
		if !f.At.IsZero() {
			when = ", " + a.since(f.At) + " ago"
		}
		p.paragraph(indent, normal.of("last failure on "+f.Node+when+": "+say.WithWords(f.Reason, f.Said)))
		p.quote(indent+"  ", f.Output)
	}
}
