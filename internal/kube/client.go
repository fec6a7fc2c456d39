// Package kube is the little of Kubernetes that smd needs: rollouts, drains,
// taints and the pods that count as jobs.
//
// It takes kubeconfigs and credentials from client-go and declares its own
// small types, because the generated ones cost every smd process memory and
// start-up time. Every request has a time limit.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"smd/internal/version"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswer      = 64 << 20
	firstPause     = 100 * time.Millisecond
	longestPause   = 2 * time.Second
	// longestRetryAfter caps the pause that a server can ask for.
	longestRetryAfter = 30 * time.Second
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	kubeconfig string
	conn       atomic.Pointer[connection]
}

type connection struct {
	http      *http.Client
	server    *url.URL
	namespace string
}

// New makes a client, and reads nothing yet: the kubeconfig and the server
// may both appear later. An empty path means the file that kubectl would use.
func New(kubeconfig string) *Client { return &Client{kubeconfig: kubeconfig} }

// Namespace returns the kubeconfig's default namespace.
func (c *Client) Namespace() (string, error) {
	conn, err := c.connect()
	if err != nil {
		return "", err
	}
	return conn.namespace, nil
}

func (c *Client) connect() (*connection, error) {
	if conn := c.conn.Load(); conn != nil {
		return conn, nil
	}
	conn, err := load(c.kubeconfig)
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig names a cluster")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	c.conn.Store(conn)
	return conn, nil
}

func load(kubeconfig string) (*connection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil
	file, err := rules.Load()
	if err != nil {
		return nil, err
	}
	// Unlike kubectl, never fall back on the pod's own cluster or on localhost:8080.
	loader := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil)
	cfg, err := loader.ClientConfig()
	if err != nil {
		return nil, err
	}
	cfg.UserAgent = "smd/" + version.Version
	conn := &connection{}
	conn.namespace, _, err = loader.Namespace()
	if err != nil {
		return nil, err
	}
	conn.server, _, err = rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	conn.http, err = rest.HTTPClientFor(cfg)
	return conn, err
}

// statusError is an answer of the API server other than success.
type statusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Details struct {
		Causes []struct{ Reason, Message string }
	} `json:"details"`
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the Kubernetes API answered %d: %s", e.Code, e.Message)
}

func hasCode(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.Code == code
}

func readStatus(resp *http.Response) *statusError {
	status := &statusError{}
	if json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(status) != nil || status.Message == "" {
		status.Message = http.StatusText(resp.StatusCode)
	}
	status.Code = resp.StatusCode
	status.Message = oneLine(status.Message)
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
		status.retryAfter = min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	return status
}

// oneLine makes the server's text fit for a reason.
func oneLine(text string) string {
	return fmt.Sprintf("%.400s", strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r == ' ' || !strconv.IsPrint(r)
	}), " "))
}

type request struct {
	method, path string
	query        url.Values
	body         any // sent as JSON; for PATCH, a merge patch
}

// open sends a request and returns the body of a good answer.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	type answer struct {
		body io.ReadCloser
		err  error
	}
	answered := make(chan answer)
	// Reading the kubeconfig and running a credential plugin heed no context.
	go func() {
		body, err := c.send(ctx, r)
		select {
		case answered <- answer{body, err}:
		case <-ctx.Done():
			if err == nil {
				body.Close()
			}
		}
	}()
	select {
	case a := <-answered:
		return a.body, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("the Kubernetes API does not answer: %w", ctx.Err())
	}
}

func (c *Client) send(ctx context.Context, r request) (io.ReadCloser, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, err
	}
	req, err := r.build(ctx, conn.server)
	if err != nil {
		return nil, err
	}
	resp, err := conn.http.Do(req)
	if err != nil || resp.StatusCode == http.StatusUnauthorized {
		c.conn.Store(nil) // the kubeconfig may have been renewed
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the Kubernetes API does not answer: %w", failed.Err)
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, readStatus(resp)
	}
	return resp.Body, nil
}

func (r request) build(ctx context.Context, server *url.URL) (*http.Request, error) {
	var body bytes.Buffer
	if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	target := server.JoinPath(r.path)
	target.RawQuery = r.query.Encode()
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	if r.method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return req, nil
}

// call makes one attempt at a request.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var answer T
	body, err := c.open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("cannot read the Kubernetes API's answer: %w", err)
	}
	return answer, nil
}

type listOf[T any] struct {
	Metadata metadata
	Items    []T
}

func list[T any](ctx context.Context, c *Client, path string, query url.Values) (listOf[T], error) {
	return call[listOf[T]](ctx, c, request{method: http.MethodGet, path: path, query: query})
}
