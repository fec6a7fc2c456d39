package cli

import (
	"cmp"
	"context"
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

const (
	// screenLines is the height that the status fits, unless the terminal is known to be taller.
	screenLines = 24
	maxReason   = 450
)

func (a *app) statusCommand() *cobra.Command {
	var all, check, watch bool
	var query api.StatusQuery
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether everything is fine, and if not, why",
		Long: `Show whether everything is fine, and if not, why, on one screen. Where the
services do not all fit, it shows those that need attention, causes first.

It answers without quorum too, and then says how old its data is. It exits
with 0 whenever it could answer, unless --check is given.`,
		Example: `  smd status
  smd status --all --node controller-1
  smd status -o json | jq -r '.domains[0].active'`,
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "show every service and alarm, however many")
	cmd.Flags().BoolVar(&check, "check", false, "exit with 1 if anything needs attention")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show each change until Ctrl-C; with -o json, one object a line")
	cmd.Flags().StringVar(&query.Node, "node", "", "show only the services on this `NODE`")
	completeFlag(cmd, "node", a.complete(controllerNames))
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		if watch && check {
			return usagef("--check answers once, and --watch goes on; give one of them, or use 'smd wait'")
		}
		if watch {
			return a.watchStatus(ctx, query, all)
		}
		s, err := a.client().Status(ctx, query)
		if err != nil {
			return err
		}
		if err := a.show(s, func(p *printer) { p.write(a.statusScreen(s, all, 1)) }); err != nil {
			return err
		}
		if check && !s.Healthy {
			return exitStatus(exitFailed)
		}
		return nil
	})
}

// statusScreen drops detail until the status fits, with spare lines left over.
func (a *app) statusScreen(s api.Status, all bool, spare int) string {
	rows := status.Rows(s)
	draw := func(alarms int, shown []status.Row) string {
		return a.out.capture(func(p *printer) {
			a.printHeadline(p, s)
			a.printAlarmSummary(p, s.Alarms, alarms)
			a.printNodes(p, s)
			a.printJobSummary(p, s.Jobs, all)
			printServices(p, s, rows, shown)
			printCopySummary(p, shown)
		})
	}
	if all {
		return draw(len(s.Alarms), rows)
	}
	height := max(a.out.height, screenLines) - spare
	alarms := min(len(s.Alarms), height/3)
	shown := rows
	if len(rows) > height || a.out.lines(draw(alarms, rows)) > height {
		shown = status.Troubled(rows)
		shown = shown[:min(len(shown), height)]
	}
	for {
		screen := draw(alarms, shown)
		switch {
		case a.out.lines(screen) <= height || (len(shown) == 0 && alarms <= 1):
			return screen
		case len(shown) > 3 || alarms <= 1:
			shown = shown[:len(shown)-1]
		default:
			alarms--
		}
	}
}

func (p *printer) lines(text string) int { return strings.Count(text, "\n") }

func (a *app) printHeadline(p *printer, s api.Status) {
	headline := status.Headline(s)
	p.paragraph("", toned(headline.Tone, s.Cluster+": "+headline.Word))
	if !s.Quorum {
		p.paragraph("", red.of(staleness(s)))
	}
	if s.Paused && !slices.ContainsFunc(s.Alarms, func(a api.Alarm) bool { return a.Kind == state.AlarmPaused.String() }) {
		p.paragraph("", yellow.of("automatic recovery is paused; 'smd resume' ends that"))
	}
	for _, d := range s.Domains {
		text := fmt.Sprintf("domain %s: %s", d.Name, d.Reason)
		if status.Settled(d) && !s.Quorum && d.Active != s.Node {
			text = fmt.Sprintf("domain %s: was active on %s, epoch %d", d.Name, d.Active, d.Epoch)
		} else if status.Settled(d) {
			text = fmt.Sprintf("domain %s: active on %s for %s, epoch %d", d.Name, d.Active, cmp.Or(a.since(d.Since), "0s"), d.Epoch)
			if d.Swact != nil && d.Swact.Phase == string(state.Failed) {
				text += "; the last swact failed"
			} else if d.Swact != nil && d.Swact.Cause != string(state.Start) {
				text += ", after a " + causeWords(d.Swact.Cause)
			}
			if d.Outlook != "" {
				text += "; " + d.Outlook
			}
		}
		p.paragraph("", normal.of(text))
	}
	if s.Strategy != nil {
		p.paragraph("", strategyLine(*s.Strategy))
	}
	if !s.Healthy && s.Quorum && len(s.Alarms) == 0 {
		p.printf("next: %s\n", bold.of("smd wait"))
	}
}

func causeWords(cause string) string {
	if cause == string(state.Failover) {
		return cause
	}
	return cause + " swact"
}

func (a *app) printAlarmSummary(p *printer, alarms []api.Alarm, limit int) {
	if len(alarms) == 0 {
		return
	}
	p.printf("\n")
	for _, alarm := range status.BySeverity(alarms)[:limit] {
		if len(alarm.Failures) > 0 { // what they printed can be of any length
			alarm.Reason = clip(alarm.Reason, maxReason)
		}
		a.printAlarm(p, alarm)
	}
	if limit < len(alarms) {
		p.printf("%s\n", dim.of(say.Count(len(alarms)-limit, "more alarm")+"; see 'smd alarms'"))
	}
}

func (a *app) printNodes(p *printer, s api.Status) {
	var rows [][]cell
	for _, n := range s.Nodes {
		rows = append(rows, nodeRow(s, n))
	}
	p.printf("\n")
	p.table("NODE\tROLE\tSTATE\tADMIN"+reasonTitle(rows), rows)
}

func nodeRow(s api.Status, n api.Node) []cell {
	role := normal.of(n.Role)
	if n.Role == api.RoleActive {
		role.colour = green
	}
	online := normal.of("online")
	if !n.Online {
		online = red.of("offline")
	}
	admin := normal.of(n.Admin)
	if n.Admin != string(state.Unlocked) {
		admin.colour = yellow
	}
	switch status.KnowledgeOf(s, n) {
	case status.NeverHeard:
		role = normal.of("-")
		online = yellow.of("unknown")
		admin = normal.of("-")
	case status.Remembered:
		role = normal.of("was " + n.Role)
		online = yellow.of("was " + online.text)
	case status.Known:
		if n.Name == s.Leader {
			online.text += ", leader"
		}
	}
	return []cell{normal.of(n.Name), role, online, admin, normal.of(status.Remark(s, n))}
}

// reasonTitle heads a last column only if it has something in it.
func reasonTitle(rows [][]cell) string {
	if slices.ContainsFunc(rows, func(row []cell) bool { return row[len(row)-1].text != "" }) {
		return "\tREASON"
	}
	return "\t"
}

// watchStatus redraws on a terminal, and elsewhere prints each new screen.
func (a *app) watchStatus(ctx context.Context, query api.StatusQuery, all bool) error {
	if a.out.height > 0 && !a.format.json {
		return a.redrawStatus(ctx, query, all)
	}
	var last string
	for s, err := range a.client().WatchStatus(ctx, query) {
		if err != nil {
			return endOfFollow(ctx, err)
		}
		screen := a.statusScreen(s, all, 1)
		if a.format.json {
			_ = a.out.json(s, "") // the printer keeps the error in its field failure
		} else if screen != last {
			a.out.printf("--- %s\n", a.stamp(a.now()))
			a.out.write(screen)
		}
		last = screen
		if a.out.failure != nil {
			break
		}
	}
	return nil
}

// redrawStatus asks anew for each frame, so that a dead or frozen daemon never passes for a quiet one.
func (a *app) redrawStatus(ctx context.Context, query api.StatusQuery, all bool) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	var screen string
	draw := func(footer cell) {
		frame := screen + a.out.render(footer) + "\n"
		a.out.write(home + strings.ReplaceAll(frame, "\n", clearLine+"\n") + clearBelow)
	}
	for heard := a.now(); ctx.Err() == nil; {
		asked := time.After(time.Second)
		round, cancel := context.WithTimeout(ctx, 2*time.Second)
		for s, err := range a.client().WatchStatus(round, query) {
			if err != nil && screen == "" {
				cancel()
				return err
			} else if err == nil {
				a.out.measure()
				screen = a.statusScreen(s, all, 2)
				heard = a.now()
				draw(dim.of(heard.Format(time.TimeOnly) + "  watching through " + s.Node + "; Ctrl-C ends"))
			}
		}
		cancel()
		if a.now().Sub(heard) > 2500*time.Millisecond {
			draw(red.of("lost the daemon: this is " + a.since(heard) + " old; still trying"))
		}
		select {
		case <-asked:
		case <-ctx.Done():
		}
	}
	return nil
}
