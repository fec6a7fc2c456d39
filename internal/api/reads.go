package api

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"time"
)

// MaxLogLines bounds a page of output.
const MaxLogLines = 10000

var (
	statusRoute = read("/v1/status", "The cluster as this node sees it", getStatus)
	eventsRoute = read("/v1/events", "The cluster's history, oldest first", getEvents)
	logsRoute   = read("/v1/logs", "A page of a service's output", func(b Backend, ctx context.Context, q LogQuery) (LogPage, error) {
		return b.Logs(ctx, q.bounded())
	})
)

// StatusQuery narrows the services and groups in a Status. The rest is always whole.
type StatusQuery struct {
	// Local keeps only those on the node that answers.
	Local bool `json:"local,omitempty"`
	// Node keeps only those on one node.
	Node string `json:"node,omitempty"`
	// Service keeps only one service.
	Service string `json:"service,omitempty"`
	// Brief keeps none, and no jobs.
	Brief bool `json:"brief,omitempty"`
}

func getStatus(b Backend, ctx context.Context, q StatusQuery) (Status, error) {
	status := b.Status(ctx)
	if q.Local {
		q.Node = status.Node
	}
	if q.Node != "" && !slices.ContainsFunc(status.Nodes, func(n Node) bool { return n.Name == q.Node }) && !q.Local {
		return Status{}, Errorf(NotFound, "there is no node %.80q; see 'smd status'", q.Node)
	}
	wanted := func(node string) bool { return !q.Brief && (q.Node == "" || node == q.Node) }
	status.Groups = filter(status.Groups, func(g *Group) bool { return wanted(g.Node) })
	status.Services = filter(status.Services, func(s *Service) bool {
		return wanted(s.Node) && (q.Service == "" || s.Name == q.Service)
	})
	status.Jobs = filter(status.Jobs, func(*Job) bool { return !q.Brief })
	if status.Alarms == nil {
		status.Alarms = []Alarm{}
	}
	return status, nil
}

// filter copies, since the backend may share its slices. The copy is never nil, so JSON shows a list.
func filter[T any](all []T, keep func(*T) bool) []T {
	kept := make([]T, 0, len(all))
	for i := range all {
		if keep(&all[i]) {
			kept = append(kept, all[i])
		}
	}
	return kept
}

// Status reads the cluster's state.
func (c *Client) Status(ctx context.Context, q StatusQuery) (Status, error) {
	return statusRoute.call(ctx, c, q)
}

// WatchStatus yields the state now and at each change, until it yields an error.
func (c *Client) WatchStatus(ctx context.Context, q StatusQuery) iter.Seq2[Status, error] {
	return statusRoute.watch(ctx, c, q)
}

// EventQuery asks for a part of the history.
type EventQuery struct {
	// After is the revision of the last event already seen.
	After   int64  `json:"after,omitempty"`
	Subject string `json:"subject,omitempty"`
	Kind    string `json:"kind,omitempty" enum:"state.EventKinds()"`
	// Since keeps only those from that time on, in seconds since 1970.
	Since int64 `json:"since,omitempty"`
	// Last keeps only the newest so many.
	Last int `json:"last,omitempty"`
}

func getEvents(b Backend, ctx context.Context, q EventQuery) ([]Event, error) {
	events := filter(b.Events(ctx, q.After), func(e *Event) bool {
		return (q.Subject == "" || e.Subject == q.Subject) && (q.Kind == "" || e.Kind == q.Kind) && (q.Since == 0 || e.Time.Unix() >= q.Since)
	})
	if q.Last > 0 && len(events) > q.Last {
		events = events[len(events)-q.Last:]
	}
	return events, nil
}

// Events reads the history.
func (c *Client) Events(ctx context.Context, q EventQuery) ([]Event, error) {
	return eventsRoute.call(ctx, c, q)
}

// FollowEvents yields each event once, as it is stored, until it yields an error.
func (c *Client) FollowEvents(ctx context.Context, q EventQuery) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for heard := (time.Time{}); ; heard = time.Now() {
			var events []Event
			var err error
			for events, err = range eventsRoute.watchAgain(ctx, c, q, heard) {
				if len(events) > 0 {
					break
				}
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
				q.After = e.Revision
				q.Last = 0
			}
		}
	}
}

// LogQuery asks for a service's output.
type LogQuery struct {
	Service string `json:"service"`
	// Node is by default the service's active, or else this node.
	Node string `json:"node,omitempty"`
	// After is the Next of an earlier page. With zero, the page has the last Lines lines.
	After int64 `json:"after,omitempty"`
	Lines int   `json:"lines,omitempty"`
	// Wait makes an empty page wait a few seconds for more.
	Wait bool `json:"wait,omitempty"`
}

// LogPage is a part of a service's output.
type LogPage struct {
	Node  string    `json:"node"`
	Lines []LogLine `json:"lines"`
	Next  int64     `json:"next"`
}

// LogLine is one line that a service printed.
type LogLine struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

func (q LogQuery) bounded() LogQuery {
	q.Lines = min(q.Lines, MaxLogLines)
	return q
}

// Logs reads a page of a service's output.
func (c *Client) Logs(ctx context.Context, q LogQuery) (LogPage, error) {
	return logsRoute.call(ctx, c, q)
}

// LogsHandler serves Client.Logs and nothing else, for peers that NewPeerClient connects.
func LogsHandler(logs func(context.Context, LogQuery) (LogPage, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != logsRoute.method || r.URL.Path != logsRoute.path {
			respond(w, nil, Errorf(Forbidden, "a peer may only read logs"))
			return
		}
		var q LogQuery
		if err := decodeRequest(r, &q); err != nil {
			respond(w, nil, err)
			return
		}
		page, err := logs(r.Context(), q.bounded())
		respond(w, page, err)
	})
}
