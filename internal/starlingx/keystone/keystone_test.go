package keystone

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type fake struct {
	*Checker
	status atomic.Int64
	asked  atomic.Int64
	at     time.Time
}

// newFake answers that a token has the role that it is named for, and expires ten minutes after noon.
func newFake(t *testing.T, cacheFor time.Duration) *fake {
	f := &fake{at: noon}
	f.status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.asked.Add(1)
		w.Header().Set("Location", "/elsewhere")
		if r.URL.Path == "/v3/auth/tokens" {
			w.WriteHeader(int(f.status.Load()))
		}
		role, _, _ := strings.Cut(r.Header.Get("X-Subject-Token"), "/")
		fmt.Fprintf(w, `{"token": {"expires_at": "2030-01-01T12:10:00.000000Z", "user": {"name": "u"}, "roles": [{"name": %q}]}}`, role)
	}))
	t.Cleanup(server.Close)
	f.Checker = NewChecker(server.URL+"/v3/", cacheFor)
	f.now = func() time.Time { return f.at }
	f.questions.SetLimit(rate.Inf)
	return f
}

func (f *fake) accepts(t *testing.T, token string) bool {
	_, err := f.Check(t.Context(), token)
	return err == nil
}

func TestOnlyTheTwoRolesCount(t *testing.T) {
	f := newFake(t, time.Minute)
	for role, want := range map[string]error{"admin": nil, "Administrator": nil, "member": ErrNotAdmin, "sysadmin": ErrNotAdmin, "admin,x": ErrNotAdmin} {
		if _, err := f.Check(t.Context(), role); !errors.Is(err, want) {
			t.Errorf("%s: %v", role, err)
		}
	}
}

func TestWhatCannotBeATokenIsNotShownToKeystone(t *testing.T) {
	f := newFake(t, time.Minute)
	for _, token := range []string{"", "admin x", "admin\r\nX: y", "ädmin", strings.Repeat("a", MaxToken+1)} {
		if _, err := f.Check(t.Context(), token); !errors.Is(err, ErrInvalid) || f.asked.Load() != 0 {
			t.Errorf("%.20q: %v", token, err)
		}
	}
}

func TestAVerdictOutlastsKeystoneOnlyForAWhile(t *testing.T) {
	for name, c := range map[string]struct{ cacheFor, lasts time.Duration }{
		"the cache ends":    {5 * time.Minute, 5 * time.Minute},
		"the token expires": {time.Hour, 10 * time.Minute},
	} {
		f := newFake(t, c.cacheFor)
		f.accepts(t, "admin")
		f.status.Store(http.StatusServiceUnavailable)
		f.at = noon.Add(c.lasts - time.Second)
		if !f.accepts(t, "admin") || f.accepts(t, "admin/other") {
			t.Errorf("before %s, the known token is refused or an unknown one accepted", name)
		}
		f.at = noon.Add(c.lasts)
		if f.accepts(t, "admin") {
			t.Errorf("the token is still accepted after %s", name)
		}
	}
}

func TestARefusalIsNotForgottenWhenKeystoneGoes(t *testing.T) {
	for _, status := range []int64{http.StatusUnauthorized, http.StatusNotFound, http.StatusForbidden} {
		f := newFake(t, time.Minute)
		f.accepts(t, "admin")
		f.status.Store(status)
		refused := !f.accepts(t, "admin")
		f.status.Store(http.StatusBadGateway)
		if !refused || f.accepts(t, "admin") {
			t.Errorf("a token is accepted after status %d", status)
		}
	}
}

func TestARedirectIsNoVerdict(t *testing.T) {
	f := newFake(t, time.Minute)
	f.status.Store(http.StatusFound)
	if f.accepts(t, "admin") || f.asked.Load() != 1 {
		t.Errorf("the token was accepted, or shown %d times", f.asked.Load())
	}
}

func TestAFloodNeitherReachesKeystoneNorLocksOutAKnownToken(t *testing.T) {
	f := newFake(t, time.Minute)
	f.questions = rate.NewLimiter(0, 3)
	f.accepts(t, "admin")
	for i := range 20 {
		f.accepts(t, fmt.Sprint("junk", i))
	}
	if !f.accepts(t, "admin") || f.asked.Load() != 3 {
		t.Errorf("the known token is refused, or Keystone was asked %d times", f.asked.Load())
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	c := NewChecker("http://keystone", time.Minute)
	for i := range maxCached + 5 {
		c.remember(digest{byte(i), byte(i >> 8)}, verdict{askedAt: noon.Add(time.Duration(i))})
	}
	if _, kept := c.accepted[digest{}]; kept || len(c.accepted) != maxCached {
		t.Errorf("%d verdicts are kept; the oldest: %t", len(c.accepted), kept)
	}
}

func FuzzReadToken(f *testing.F) {
	f.Add(`{"token": {"expires_at": "2030-01-01T12:10:00Z", "roles": [{"name": "admin"}]}}`)
	f.Add(`{"token": {"roles": [{"name": "admin"}]}}`)
	f.Add(`<html>It works</html>`)
	f.Fuzz(func(t *testing.T, body string) {
		admin, err := readToken(strings.NewReader(body))
		if err == nil && (admin.expires.IsZero() || !strings.Contains(strings.ToLower(body), "admin") && !strings.Contains(body, `\u`)) {
			t.Fatalf("%q is accepted", body)
		}
	})
}
