package check

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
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
