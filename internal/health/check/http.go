package check

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"strings"

	"smd/internal/driver"
)

const (
	// DegradedStatus is how an http check says degraded, as it does to Consul.
	DegradedStatus = http.StatusTooManyRequests
	maxRedirects   = 5
)

// client uses no proxy, and a new connection each time: a server that has
// stopped accepting must not pass on an old one.
var client = &http.Client{
	Transport: &http.Transport{
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		// As with the kubelet's probes: no restart or swact mends a certificate.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	},
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || next.URL.Hostname() != via[0].URL.Hostname() {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

func get(ctx context.Context, target string) driver.Result {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, http.NoBody)
	if err != nil {
		return answer(driver.Failed, "not a valid URL")
	}
	req.Header.Set("User-Agent", "smd-check")
	resp, err := client.Do(req)
	if err != nil {
		return failure(err, "no valid HTTP answer")
	}
	defer resp.Body.Close()

	r := answer(driver.Failed, "status %d", resp.StatusCode)
	next, _ := resp.Location()
	switch code := resp.StatusCode; {
	case code/100 == 3 && next != nil && next.Hostname() == req.URL.Hostname():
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
