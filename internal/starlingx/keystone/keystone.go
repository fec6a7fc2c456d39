// Package keystone asks OpenStack's Keystone who a token belongs to.
//
// A token is shown to Keystone as its own credential, which Keystone allows for every user. So smd needs no password.
// Keystone is asked each time, so a revocation counts at once. Only when it gives no verdict, as while it
// moves in a swact, does its last one count, and only for a bounded time.
package keystone

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// MaxToken bounds a token, in bytes.
	MaxToken = 4096
	// patience is half of the shortest wait of any caller of sm-api.
	patience = 5 * time.Second
	// questionRate bounds the questions to Keystone in a second, since anyone can cause one.
	questionRate = 20
	maxAnswer    = 1 << 20
	maxCached    = 1024
)

// The verdicts against a token. Any other error means that there is none.
var (
	ErrInvalid  = errors.New("the token is missing, invalid or expired")
	ErrNotAdmin = errors.New("the token has neither the role admin nor administrator")
)

// Admin is the owner of a valid token with an administrator's role.
type Admin struct {
	User    string
	expires time.Time
	catalog []service
}

type service struct {
	Type      string
	Endpoints []struct{ Interface, Region, URL string }
}

// InternalURL finds a service in the token's catalog. It is empty if there is none.
func (a Admin) InternalURL(serviceType, region string) string {
	for _, s := range a.catalog {
		for _, e := range s.Endpoints {
			if s.Type == serviceType && e.Interface == "internal" && (region == "" || e.Region == region) {
				return e.URL
			}
		}
	}
	return ""
}

// Checker is safe for concurrent use.
type Checker struct {
	url       string
	client    *http.Client
	cacheFor  time.Duration
	questions *rate.Limiter
	now       func() time.Time

	mu sync.Mutex
	// accepted is by digest, so that no token is kept.
	accepted map[digest]verdict
}

type digest [sha256.Size]byte

type verdict struct {
	Admin
	askedAt time.Time
}

// NewClient returns an HTTP client that shows a token only to the address that it is given: it takes no proxy, and follows no redirect.
func NewClient() *http.Client {
	return &http.Client{
		Timeout: patience,
		// A kept connection would lead to where the floating address was before a swact.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// NewChecker takes Keystone's URL with or without /v3.
func NewChecker(authURL string, cacheFor time.Duration) *Checker {
	base := strings.TrimSuffix(strings.TrimRight(authURL, "/"), "/v3")
	return &Checker{
		url: base + "/v3/auth/tokens", client: NewClient(), cacheFor: cacheFor,
		questions: rate.NewLimiter(questionRate, questionRate), now: time.Now, accepted: map[digest]verdict{},
	}
}

// Check returns the token's owner, or an error if it is not known to be a valid administrator's.
func (c *Checker) Check(ctx context.Context, token string) (Admin, error) {
	if token == "" || len(token) > MaxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Admin{}, ErrInvalid
	}
	key := digest(sha256.Sum256([]byte(token)))
	askedAt := c.now()
	admin, err := c.ask(ctx, token)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.remember(key, verdict{admin, askedAt})
		return admin, nil
	case errors.Is(err, ErrInvalid), errors.Is(err, ErrNotAdmin):
		delete(c.accepted, key)
		return Admin{}, err
	}
	if last, known := c.accepted[key]; known && c.stillCounts(last) {
		return last.Admin, nil
	}
	return Admin{}, fmt.Errorf("cannot have the token checked by Keystone: %w", err)
}

func (c *Checker) stillCounts(v verdict) bool {
	now := c.now()
	return now.Sub(v.askedAt) < c.cacheFor && now.Before(v.expires)
}

// remember makes room by forgetting the oldest verdict.
func (c *Checker) remember(key digest, v verdict) {
	c.accepted[key] = v
	if len(c.accepted) <= maxCached {
		return
	}
	oldest := key
	for other, known := range c.accepted {
		if known.askedAt.Before(c.accepted[oldest].askedAt) {
			oldest = other
		}
	}
	delete(c.accepted, oldest)
}

func (c *Checker) ask(ctx context.Context, token string) (Admin, error) {
	if !c.questions.Allow() {
		return Admin{}, fmt.Errorf("there are more than %d requests a second", questionRate)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return Admin{}, err
	}
	request.Header.Set("X-Auth-Token", token)
	request.Header.Set("X-Subject-Token", token)
	request.Header.Set("Accept", "application/json")
	response, err := c.client.Do(request)
	if err != nil {
		return Admin{}, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return readToken(io.LimitReader(response.Body, maxAnswer))
	case http.StatusUnauthorized, http.StatusNotFound:
		return Admin{}, ErrInvalid
	case http.StatusForbidden:
		return Admin{}, ErrNotAdmin
	}
	return Admin{}, fmt.Errorf("it answers with status %d", response.StatusCode)
}

type named struct{ Name string }

func readToken(body io.Reader) (Admin, error) {
	var answer struct {
		Token struct {
			ExpiresAt time.Time `json:"expires_at"`
			User      named
			Roles     []named
			Catalog   []service
		}
	}
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return Admin{}, fmt.Errorf("its answer cannot be read: %w", err)
	}
	token := answer.Token
	if token.ExpiresAt.IsZero() {
		return Admin{}, errors.New("its answer describes no token")
	}
	if !slices.ContainsFunc(token.Roles, isAdmin) {
		return Admin{}, ErrNotAdmin
	}
	return Admin{User: token.User.Name, expires: token.ExpiresAt, catalog: token.Catalog}, nil
}

// isAdmin ignores case, as OpenStack's policies do.
func isAdmin(role named) bool {
	name := strings.ToLower(role.Name)
	return name == "admin" || name == "administrator"
}
