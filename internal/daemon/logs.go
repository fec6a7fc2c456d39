package daemon

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/ha/peer"
	"smd/internal/services"
)

// Logs returns a service's output, from the guard of this node or of a peer.
func (d *daemon) Logs(ctx context.Context, q api.LogQuery) (api.LogPage, error) {
	s := d.look()
	spec, err := services.Find(s.Config, q.Service)
	if err != nil {
		return api.LogPage{}, refusal(err)
	}
	controllers := s.Config.Controllers()
	nearest := controllers[max(0, slices.Index(controllers, d.Node))]
	q.Node = cmp.Or(q.Node, s.View.Active(spec.Domain), nearest)
	network := d.network.Load()
	switch {
	case !slices.Contains(controllers, q.Node):
		return api.LogPage{}, api.Errorf(api.NotFound, "there is no controller %q; the controllers are %s", q.Node, strings.Join(controllers, ", "))
	case q.Node == d.Node:
		return d.localLogs(ctx, q)
	case network == nil:
		return api.LogPage{}, api.Errorf(api.Unavailable, "%s has no connection to %s; ask there", d.Node, q.Node)
	}
	return api.NewPeerClient(q.Node, func(ctx context.Context) (net.Conn, error) {
		return network.Dial(ctx, q.Node, peer.API)
	}).Logs(ctx, q)
}

func (d *daemon) localLogs(ctx context.Context, q api.LogQuery) (api.LogPage, error) {
	client := d.guard.Load()
	if client == nil {
		return api.LogPage{}, api.Errorf(api.Unavailable, "%s is still starting", d.Node)
	}
	got, err := client.Logs(ctx, q.Service, q.After, q.Lines, q.Wait)
	if err != nil {
		return api.LogPage{}, api.Errorf(api.Unavailable, "the guard of %s, which keeps the output, does not answer: %v", d.Node, err)
	}
	page := api.LogPage{Node: d.Node, Next: got.Next, Lines: make([]api.LogLine, len(got.Lines))}
	for i, line := range got.Lines {
		page.Lines[i] = api.LogLine{Time: line.Time, Text: line.Text}
	}
	return page, nil
}
