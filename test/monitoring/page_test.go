//go:build chaos

package monitoring

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

const fiveServices = vimConfig + `
      - name: reports
        exec: {command: [$STANDIN], env: {TOKEN: private-value}}
        needs: [postgres]
        impact: minor
      - name: haproxy
        exec: {command: [$STANDIN]}
        after: [reports]
`

// ninetyTwoServices is the StarlingX example, with more services that hang on its own.
func ninetyTwoServices(t *testing.T) string {
	_, groups, _ := strings.Cut(repoText(t, "configs/starlingx.yaml"), "\ngroups:\n")
	config := "groups:\n" + strings.Replace(groups, "exec: *vim", "exec: {command: [$STANDIN]}\n        restart: {budget: 1}", 1) + "  - name: applications\n    services:\n"
	bases := []string{"postgres", "keystone", "rabbit", "sysinv-inv", "etcd", "platform-fs", "keystone, haproxy", "mtc-agent"}
	for i := range 92 - strings.Count(groups, "      - name:") {
		name, needs := fmt.Sprintf("app%d-api", i/2), bases[i/2%len(bases)]
		if i%2 == 1 {
			name, needs = fmt.Sprintf("app%d-worker", i/2), name
		}
		config += fmt.Sprintf("      - {name: %s, needs: [%s], exec: {command: [sleep, infinity]}}\n", name, needs)
	}
	return config
}

func shows(id, text string) string {
	return fmt.Sprintf("document.getElementById(%q)?.checkVisibility() && document.getElementById(%[1]q).innerText.includes(%q)", id, text)
}

func tone(service, want string) string {
	return fmt.Sprintf(`document.querySelector('[data-service=%q]')?.dataset.tone === %q`, service, want)
}

func openPage(t *testing.T, config string) (*rig.Cluster, *browser) {
	c := rig.Start(t, rig.Options{Name: "edge", Config: config})
	b := openBrowser(t, c)
	b.call("Page.navigate", object{"url": "http://" + c.Node("witness").HTTP + "/"}, nil)
	b.await(shows("verdict", "All is well"))
	return c, b
}

func TestThePageFollowsTheClusterAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	c, b := openPage(t, fiveServices)
	b.await(tone("vim", "ok") + " && " + shows("nodes", "epoch 1"))
	b.inEachLook("5-healthy")

	c.Break("vim", 100*time.Millisecond)
	b.await(shows("alarms", "smd why vim") + " && " + tone("vim-api", "waiting") + " && " + tone("postgres", "ok"))
	b.await(shows("nodes", "epoch 2") + " && " + shows("timeline", "service-failed vim") + " && " + shows("timeline", "recovery"))
	b.eval(`document.querySelector('[data-service="vim-api"]').click()`)
	b.await(shows("detail", "waiting for vim"))
	for _, path := range []string{"/status.json", "/metrics"} {
		if _, body := c.Client.Get("http://" + c.Nodes[0].HTTP + path); strings.Contains(body, "is broken on") || strings.Contains(body, "private-value") || !strings.Contains(body, "crash-loop") {
			t.Errorf("%s gave %s", path, body)
		}
	}

	const markup = `<img src=x onerror=document.title=1><b id=injected>`
	c.Nodes[0].MustSmd("job", "start", "backup", "--owner", markup, "--ttl", "10m")
	c.Standby().MustSmd("lock", c.Standby().Name, "--reason", markup, "--no-wait")
	b.await(shows("work", "job backup") + " && " + shows("work", markup) + " && " + shows("timeline", markup))
	b.await(`!document.querySelector("img, #injected")`)
	b.inEachLook("5-trouble")
	if len(b.problems) > 0 {
		t.Errorf("the browser complains: %s", b.problems)
	}

	c.Node("witness").SignalDaemon(syscall.SIGSTOP)
	b.await(shows("lost", "Lost the daemon") + " && " + shows("verdict", "unknown"))
	b.inEachLook("5-lost")
	c.Node("witness").SignalDaemon(syscall.SIGCONT)
	b.await(`document.getElementById("lost").hidden`)
}

func TestThePageLaysOutALargeGraph(t *testing.T) {
	t.Parallel()
	c, b := openPage(t, ninetyTwoServices(t))
	b.await(shows("tally", "92 running"))
	c.Break("vim", 100*time.Millisecond)
	b.await(shows("alarms", "crash-loop vim") + " && " + shows("trouble", "waiting for vim") + " && " + shows("tally", "89 running"))
	b.inEachLook("92-trouble")
	misplaced := b.eval(`fetch("status.json").then((r) => r.json()).then((view) => {
		const box = (name) => document.querySelector("[data-service='" + name + "']").getBoundingClientRect();
		return view.services.filter((s) => (s.needs ?? []).some((need) => box(need).bottom > box(s.name).top)).map((s) => s.name);
	})`)
	if misplaced != "[]" || len(b.problems) > 0 {
		t.Errorf("not below what they need: %s; problems: %s", misplaced, b.problems)
	}
}
