package web

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/ha/pki"
)

const secret = "what-the-service-printed"

type fakeSource struct{ glances atomic.Int64 }

func (f *fakeSource) Changed() <-chan struct{} { return nil }

func (f *fakeSource) History() []api.Event {
	return []api.Event{{Reason: "vim exited", Said: secret, Output: secret}}
}

func (f *fakeSource) Glance() api.Status {
	f.glances.Add(1)
	failure := api.Failure{Said: secret, Output: secret}
	return api.Status{
		Services: []api.Service{{Name: "vim", Said: secret, LastFailure: &failure}},
		Alarms:   []api.Alarm{{Reason: "it fails: " + secret, Brief: "it fails", Failures: []api.Failure{failure}}},
	}
}

func (f *fakeSource) Role(domain string) (string, error) {
	return map[string]string{"": api.RoleActive, "storage": api.RoleStandby}[domain], nil
}

func serve(t *testing.T, o Options) (address string, source *fakeSource) {
	t.Helper()
	ln, err := Listen(o)
	if err != nil {
		t.Fatal(err)
	}
	source = &fakeSource{}
	server := NewServer(o, source, http.NotFoundHandler(), slog.New(slog.DiscardHandler))
	go func() { _ = server.Serve(ln) }()
	t.Cleanup(func() { _ = server.Close() })
	return ln.Addr().String(), source
}

func ask(t *testing.T, method, url, host string) (int, string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), method, url, http.NoBody)
	r.Host = host
	resp, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body)
}

func TestItListensOnLoopbackUnlessTold(t *testing.T) {
	for _, given := range []string{"0", ":0"} {
		if address, _ := serve(t, Options{Address: given}); !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("--http %s listens on %s", given, address)
		}
	}
	for _, o := range []Options{{Address: "1:2:3"}, {Address: "0", CertFile: "x"}, {CertFile: "x", KeyFile: "y"}, {Address: "0", ClientCAFile: "x"}} {
		if _, err := Listen(o); err == nil || !strings.Contains(err.Error(), "--http") {
			t.Errorf("%+v gave %v", o, err)
		}
	}
}

func TestAnswers(t *testing.T) {
	address, _ := serve(t, Options{Address: "0"})
	for request, want := range map[string]int{
		"GET /": 200, "GET /app.js": 200, "GET /v1/status": 404, "POST /": 405, "POST /active": 405,
		"GET /active": 200, "HEAD /active": 200, "OPTIONS /active": 200, "GET /standby": 503,
		"GET /active?domain=storage": 503, "GET /standby?domain=storage": 200,
	} {
		method, path, _ := strings.Cut(request, " ")
		if got, _ := ask(t, method, "http://"+address+path, ""); got != want {
			t.Errorf("%s gave %d, want %d", request, got, want)
		}
	}
	if got, _ := ask(t, "GET", "http://"+address+"/status.json", "rebound.example"); got != http.StatusMisdirectedRequest {
		t.Errorf("another site's name gave %d", got)
	}
}

func TestThePageGetsNoOutputAndNoToken(t *testing.T) {
	address, _ := serve(t, Options{Address: "0"})
	_, body := ask(t, "GET", "http://"+address+"/status.json", "")
	var v view
	if err := json.Unmarshal([]byte(body), &v); err != nil || strings.Contains(body, secret) || v.Alarms[0].Reason != "it fails" || v.Work[0].Name != "backup" {
		t.Errorf("got %s (%v)", body, err)
	}
}

func TestManyPagesShareTheirFrames(t *testing.T) {
	address, source := serve(t, Options{Address: "0"})
	began := time.Now()
	for range 50 {
		ask(t, "GET", "http://"+address+"/status.json", "")
	}
	if most := int64(time.Since(began)/frameTime) + 1; source.glances.Load() > most {
		t.Errorf("the daemon was asked %d times, want at most %d", source.glances.Load(), most)
	}
}

func TestSlowClientsCannotKeepAProbeOut(t *testing.T) {
	address, _ := serve(t, Options{Address: "0"})
	var first net.Conn
	for i := range maxConnections + 10 {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i == 0 {
			first = conn
		}
	}
	if got, _ := ask(t, "GET", "http://"+address+"/active", ""); got != 200 {
		t.Errorf("the probe got %d", got)
	}
	// It was closed before the probe was accepted.
	_ = first.SetReadDeadline(time.Now().Add(2 * time.Second))
	if _, err := first.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the oldest connection is still open")
	}
}

func TestTLSChecksClientsAndFollowsARenewal(t *testing.T) {
	dir := t.TempDir()
	if err := pki.Init("edge", []string{"a", "client"}, dir); err != nil {
		t.Fatal(err)
	}
	file := func(node, name string) string { return filepath.Join(dir, node, name) }
	address, _ := serve(t, Options{Address: "0", CertFile: file("a", pki.CertFile), KeyFile: file("a", pki.KeyFile), ClientCAFile: file("a", pki.CAFile)})
	served := func(certificates ...tls.Certificate) (*x509.Certificate, error) {
		// These certificates name nodes and no address, so the test compares them itself.
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}}
		resp, err := client.Get("https://" + address + "/active")
		if err != nil {
			return nil, err
		}
		return resp.TLS.PeerCertificates[0], resp.Body.Close()
	}
	if _, err := served(); err == nil {
		t.Error("a client without a certificate got in")
	}
	own, err := tls.LoadX509KeyPair(file("client", pki.CertFile), file("client", pki.KeyFile))
	if err != nil {
		t.Fatal(err)
	}
	before, err := served(own)
	if err != nil {
		t.Fatal(err)
	}
	if err := pki.Renew("edge", []string{"a"}, dir, 0); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		if now, err := served(own); err == nil && !now.Equal(before) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the old certificate is still served (%v)", err)
		}
	}
}

func (f *fakeSource) Jobs() []api.Job { return []api.Job{{Name: "backup", Token: secret}} }
