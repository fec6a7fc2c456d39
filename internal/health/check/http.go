package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

const (
	// DegradedStatus is how an http check says degraded, as it does to Consul.
	DegradedStatus = http.StatusTooManyRequests
	maxRedirects   = 5
)

// transport uses no proxy, and a new connection each time: a server that has
// stopped accepting must not pass on an old one.
var transport = &http.Transport{
	DisableKeepAlives:      true,
	DisableCompression:     true,
	MaxResponseHeaderBytes: 64 << 10,
	// As with the kubelet's probes: no restart or swact mends a certificate.
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
}

var client = &http.Client{
	Transport: transport,
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || !sameServer(next.URL, via[0].URL) {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

// sameServer tells a redirect that is followed from one that is itself the answer. Another port or
// scheme is often a proxy's in front, and neither its absence nor its health is this service's.
func sameServer(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// setHeaders names no value in its error, since that may be a secret.
func setHeaders(ctx context.Context, req *http.Request, c config.Check) error {
	req.Header.Set("User-Agent", "smd-check")
	for name, value := range c.Headers {
		req.Header.Set(name, value)
	}
	for name, file := range c.HeaderFiles {
		value, err := proc.Abandonable(ctx, func() (string, error) { return textfile.ReadSecret(file) })
		if err != nil {
			return fmt.Errorf("cannot read the header %s: %w", name, err)
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("%s must hold the header %s as a single line", file, name)
		}
		req.Header.Set(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return nil
}

// clientFor names the request's Host in TLS too, since a server may choose its site by either.
func clientFor(req *http.Request) *http.Client {
	if req.URL.Scheme != "https" || req.Host == req.URL.Host {
		return client
	}
	named := *client
	own := transport.Clone()
	own.TLSClientConfig.ServerName = (&url.URL{Host: req.Host}).Hostname()
	named.Transport = own
	return &named
}

func get(ctx context.Context, c config.Check) driver.Result {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.HTTP, http.NoBody)
	if err != nil {
		return answer(driver.Failed, "not a valid URL")
	}
	if err := setHeaders(ctx, req, c); err != nil {
		return answer(driver.Unsure, "%v", err)
	}
	resp, err := clientFor(req).Do(req)
	if err != nil {
		return failure(err, "no valid HTTP answer")
	}
	defer resp.Body.Close()

	r := answer(driver.Failed, "status %d", resp.StatusCode)
	next, _ := resp.Location()
	switch code := resp.StatusCode; {
	case code/100 == 3 && next != nil && sameServer(next, req.URL):
		r.Reason += ", too many redirects"
	case code/100 == 2 || code/100 == 3:
		r.Health = driver.Healthy
		return r
	case code == DegradedStatus:
		r.Health = driver.Degraded
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, driver.MaxOutput))
	r.Output = strings.ToValidUTF8(strings.TrimSpace(string(body)), "")
	return r
}

func publicURL(target string) string {
	u, err := url.Parse(target)
	if err != nil {
		return "a URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
