package daemon

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/driver/output"
	"smd/internal/driver/systemd"
	"smd/internal/ha/peer"
	"smd/internal/services"
	"smd/internal/sys/clock"
)

// Logs returns a service's output, from the guard of this node or of a peer.
func (d *daemon) Logs(ctx context.Context, q api.LogQuery) (api.LogPage, error) {
	s := d.snapshot()
	spec, err := services.Find(s.Config, q.Service)
	if err != nil {
		return api.LogPage{}, refusal(err)
	}
	controllers := s.Config.Controllers()
	nodes := s.Config.NodesFor(spec)
	nearest := nodes[max(0, slices.Index(nodes, d.Node))]
	q.Node = cmp.Or(q.Node, s.View.Active(spec.Domain), nearest)
	switch {
	case !slices.Contains(controllers, q.Node):
		return api.LogPage{}, api.Errorf(api.NotFound, "there is no controller %q; the controllers are %s", q.Node, strings.Join(controllers, ", "))
	case q.Node == d.Node:
		return d.localLogs(ctx, q)
	}
	client := d.peerClient(q.Node)
	if client == nil {
		return api.LogPage{}, api.Errorf(api.Unavailable, "%s has no connection to %s; ask there", d.Node, q.Node)
	}
	defer client.Close()
	return client.Logs(ctx, q)
}

// peerClient returns nil while the node has no network.
func (d *daemon) peerClient(node string) *api.Client {
	network := d.network.Load()
	if network == nil {
		return nil
	}
	return api.NewPeerClient(node, func(ctx context.Context) (net.Conn, error) { return network.Dial(ctx, node, peer.API) })
}

// unitLogs reads the journal. A position in it is a time, in microseconds.
func (d *daemon) unitLogs(ctx context.Context, unit string, q api.LogQuery) (api.LogPage, error) {
	var after time.Time
	if q.After != 0 {
		after = time.UnixMicro(q.After)
	}
	lines, err := systemd.Journal(ctx, unit, after, cmp.Or(max(q.Lines, 0), api.MaxLogLines))
	if err != nil {
		return api.LogPage{}, api.Errorf(api.Unavailable, "cannot read the journal of %s on %s: %v", unit, d.Node, err)
	}
	if len(lines) > 0 {
		return d.logPage(lines, lines[len(lines)-1].Time.UnixMicro()), nil
	}
	if q.Wait {
		clock.Sleep(ctx, time.Second)
	}
	return d.logPage(nil, q.After), nil
}

func (d *daemon) localLogs(ctx context.Context, q api.LogQuery) (api.LogPage, error) {
	select {
	case <-d.started:
	default:
		// A peer can ask before there is an engine or a guard.
		return api.LogPage{}, api.Errorf(api.Unavailable, "%s is still starting", d.Node)
	}
	spec, configured := d.snapshot().Config.ForNode(d.Node).Service(q.Service)
	if configured && spec.Systemd != nil {
		return d.unitLogs(ctx, spec.Systemd.Unit, q)
	}
	got, err := d.guard.Load().Logs(ctx, q.Service, q.After, q.Lines, q.Wait)
	if err != nil {
		return api.LogPage{}, api.Errorf(api.Unavailable, "the guard of %s, which keeps the output, does not answer: %v", d.Node, err)
	}
	lines := fromWire(got.Lines)
	// A reader who waits has had the saved lines with its first page.
	if configured && q.After == 0 && !q.Wait && len(lines) < q.Lines {
		lines = slices.Concat(d.savedBefore(spec.Name, lines), lines)
		lines = lines[max(0, len(lines)-q.Lines):]
	}
	return d.logPage(lines, got.Next), nil
}

func (d *daemon) logPage(lines []output.Line, next int64) api.LogPage {
	page := api.LogPage{Node: d.Node, Next: next, Lines: make([]api.LogLine, len(lines))}
	for i, line := range lines {
		page.Lines[i] = api.LogLine{Time: line.Time, Text: line.Text}
	}
	return page
}
