package check

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
)

func TestARedirectElsewhereIsAnAnswer(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to := map[string]string{
			"/https": fmt.Sprintf("https://%s/", closed.Addr()), "/port": fmt.Sprintf("http://%s/", closed.Addr()),
			"/scheme": "https://" + r.Host + "/", "/own": "/sick",
		}[r.URL.Path]
		if to == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.Redirect(w, r, to, http.StatusMovedPermanently)
	}))
	defer server.Close()
	for path, want := range map[string]driver.Health{"/https": driver.Healthy, "/port": driver.Healthy, "/scheme": driver.Healthy, "/own": driver.Failed} {
		if r := Run(t.Context(), config.Check{HTTP: server.URL + path, Timeout: time.Minute}, Env{}); r.Health != want {
			t.Errorf("%s: got %+v", path, r)
		}
	}
}

func TestHeadersGoWithTheRequestAndIntoNoReason(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/":
			http.Redirect(w, r, "/health", http.StatusFound)
		case r.Host != "app.example" || r.TLS.ServerName != "app.example" || r.UserAgent() != "probe" || r.Header.Get("Authorization") != "Bearer hunter2":
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "token")
	c := config.Check{
		HTTP: server.URL, Timeout: time.Minute,
		Headers: map[string]string{"host": "app.example", "User-Agent": "probe"}, HeaderFiles: map[string]string{"Authorization": file},
	}
	if r := Run(t.Context(), c, Env{}); r.Health != driver.Unsure || !strings.Contains(r.Reason, file) {
		t.Errorf("without the file: got %+v", r)
	}
	for text, want := range map[string]driver.Health{
		"\ufeffBearer hunter2\r\n": driver.Healthy, "Basic hunter2": driver.Failed, "Bearer\nhunter2": driver.Unsure,
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if r := Run(t.Context(), c, Env{}); r.Health != want || strings.Contains(r.Reason, "hunter2") {
			t.Errorf("%q: got %+v", text, r)
		}
	}
}

func TestHTTPAnswersByStatus(t *testing.T) {
	var strayed atomic.Bool
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, code := range []int{200, 204, 404, 429, 503} {
		mux.HandleFunc(fmt.Sprint("/", code), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
	}
	mux.Handle("/here", http.RedirectHandler("/503", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(strings.Replace(server.URL, "127.0.0.1", "localhost", 1)+"/stray", http.StatusFound))
	mux.HandleFunc("/stray", func(http.ResponseWriter, *http.Request) { strayed.Store(true) })

	for _, c := range []struct {
		path   string
		health driver.Health
		reason string
	}{
		{"/200", driver.Healthy, "status 200"}, {"/204", driver.Healthy, "status 204"},
		{"/404", driver.Failed, "status 404"}, {"/429", driver.Degraded, "status 429"},
		{"/here", driver.Failed, "status 503"}, {"/loop", driver.Failed, "too many redirects"},
		{"/away", driver.Healthy, "status 302"},
	} {
		expect(t, run(t, config.Check{HTTP: server.URL + c.path}, Env{}), c.health, c.reason)
	}
	if strayed.Load() {
		t.Error("the check followed a redirect to another host")
	}
}

func TestHTTPReasonHoldsNoSecretAndOutputIsBounded(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "secret1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		for r.Context().Err() == nil {
			fmt.Fprint(w, "secret3 ")
		}
	}))
	c := config.Check{HTTP: strings.Replace(server.URL, "://", "://admin:secret1@", 1) + "/healthz?token=secret2"}
	served := run(t, c, Env{})
	server.Close()
	refused := run(t, c, Env{})

	expect(t, served, driver.Failed, "/healthz: status 500")
	expect(t, refused, driver.Failed, "connection refused")
	if both := served.Reason + refused.Reason; strings.Contains(both, "secret") || strings.Contains(both, "admin") {
		t.Errorf("a reason leaks: %s", both)
	}
	if !strings.HasPrefix(served.Output, "secret3") || len(served.Output) > driver.MaxOutput {
		t.Errorf("output of %d bytes: %.20q", len(served.Output), served.Output)
	}
}
