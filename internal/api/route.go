package api

import (
	"context"
	"net/http"
	"reflect"
)

// A route is one operation. The server, the client and the OpenAPI description
// all come from the table of routes, so they cannot disagree.
//
// A feature is one file: its types, an interface that Backend embeds, a call of
// read or change for each operation, and the Client methods. See bar.go.
type route struct {
	method, path, summary string
	request, response     reflect.Type
	// bind decodes a request, and returns the call that answers it.
	bind func(r *http.Request) (operation, error)
}

// An operation returns the value to send as JSON.
type operation func(ctx context.Context, b Backend, by Caller) (any, error)

var routes []*route

// An endpoint is a route with its types, for the client.
type endpoint[Req, Resp any] struct{ *route }

// None is a request or an answer that says nothing.
type None struct{}

// read adds a GET route. The fields of Req are its query parameters, and with
// watch=true it streams a new answer at each change.
func read[Req, Resp any](path, summary string, do func(Backend, context.Context, Req) (Resp, error)) endpoint[Req, Resp] {
	return add(http.MethodGet, path, summary, func(b Backend, ctx context.Context, _ Caller, req Req) (Resp, error) {
		return do(b, ctx, req)
	})
}

// change adds a POST route, which only root and the daemon's user may call. Req is its body.
func change[Req, Resp any](path, summary string, do func(Backend, context.Context, Caller, Req) (Resp, error)) endpoint[Req, Resp] {
	return add(http.MethodPost, path, summary, do)
}

func add[Req, Resp any](method, path, summary string, do func(Backend, context.Context, Caller, Req) (Resp, error)) endpoint[Req, Resp] {
	rt := &route{method: method, path: path, summary: summary, request: reflect.TypeFor[Req](), response: reflect.TypeFor[Resp]()}
	rt.bind = func(r *http.Request) (operation, error) {
		var req Req
		if err := decodeRequest(r, &req); err != nil {
			return nil, err
		}
		return func(ctx context.Context, b Backend, by Caller) (any, error) { return do(b, ctx, by, req) }, nil
	}
	routes = append(routes, rt)
	return endpoint[Req, Resp]{rt}
}
