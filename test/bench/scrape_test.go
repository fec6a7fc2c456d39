//go:build chaos

package bench

import (
	"net/http"
	"strings"
	"time"

	"smd/test/rig"
)

var _ = register(figure{name: "scrape", about: "Prometheus scrapes the active of 1,000 services", order: 95, samples: 50, measure: measureScrape})

func measureScrape(b *bench) {
	c := newCluster(b, rig.Options{Config: sleepers(1000)})
	c.Boot()
	before := c.AwaitHealthy()
	url := "http://" + c.Active().HTTP + "/metrics"
	text := ""
	for range b.samples {
		time.Sleep(100 * time.Millisecond) // within the limit on scrapes
		start := time.Now()
		code, body := c.Client.Get(url)
		b.addTime("Scrape of /metrics with 1,000 services", "smd", time.Since(start))
		if code != http.StatusOK {
			b.Fatalf("the scrape gave %d: %.200s", code, body)
		}
		text = body
	}
	value := func(series string) float64 {
		_, rest, _ := strings.Cut(text, "\n"+series)
		_, rest, _ = strings.Cut(rest, "} ")
		return firstNumber(rest)
	}
	late := value(`smd_lease_margin_ratio_bucket{cluster="test",node="controller-0",le="0.5"`) + value("smd_lease_renewal_failures_total")
	b.add("Scrape: renewals since the start that failed or left under half the lease", "smd", late, "renewals")
	if after := c.AwaitHealthy(); after.Domains[0].Epoch != before.Domains[0].Epoch {
		b.Fatal("the active lost its lease while it was scraped")
	}
}
