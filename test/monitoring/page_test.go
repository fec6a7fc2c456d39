//go:build chaos

package monitoring

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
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
	_, groups, _ := strings.Cut(rig.RepoText(t, "configs/starlingx.yaml"), "\ngroups:\n")
	config := "groups:\n" + strings.Replace(groups, "exec: *vim", "exec: {command: [$STANDIN]}\n        restart: {budget: 1}", 1) + "  - name: applications\n    services:\n"
	bases := []string{"postgres", "keystone", "rabbit", "sysinv-inv", "etcd", "platform-fs", "keystone, haproxy", "mtc-agent"}
	for i := range 92 - strings.Count(groups, "      - name:") {
		name := fmt.Sprintf("app%d-api", i/2)
		needs := bases[i/2%len(bases)]
		if i%2 == 1 {
			needs = name
			name = fmt.Sprintf("app%d-worker", i/2)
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

	find := func(text string) {
		b.eval(`document.getElementById("find").select()`)
		b.call("Input.insertText", object{"text": text}, nil)
	}
	find("nothing of the kind")
	b.await(shows("found", "no match"))
	find("app3-")
	b.await(shows("found", "2 of 92") + ` && document.querySelector(".chip:not(.faded)").getBoundingClientRect().bottom <= innerHeight + 1`)
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter"}, nil)
	b.await(shows("detail", "smd why app3-api"))

	for _, service := range []string{"app0-api", "app1-api", "app2-api", "app3-api", "app4-api"} {
		c.Nodes[0].MustSmd("service", "stop", service)
	}
	b.await(shows("trouble", "app0-api on") + " && " + shows("alarms", "1 more alarm"))
	b.eval(`document.querySelector("#alarms details").open = true`)
	c.Nodes[0].MustSmd("service", "stop", "app5-api")
	b.await(shows("alarms", "2 more alarms") + ` && document.querySelector("#alarms details").open`)
}

func TestThePageShowsWorkAndNeverLosesASwact(t *testing.T) {
	t.Parallel()
	c, b := openPage(t, fiveServices+`
      - name: db
        exec: {command: [$STANDIN, -everywhere]}
        replica: {promote: ["true"], follow: ["true"], position: [echo, "1"]}
  - name: everywhere
    mode: all-active
    services: [{name: agent, exec: {command: [$STANDIN, -everywhere]}}]
`)
	n := c.Nodes[0]
	b.await(shows("copies", "db on controller-1") + " && " + shows("copies", "standby, current") + " && " + shows("domains", "would fail over to controller-1"))
	b.await(shows("layers", "enabled-active on controller-0, controller-1"))

	n.MustSmd("swact")
	b.await(shows("timeline", "swact controller"))
	b.eval(`document.getElementById("timeline").scrollTop = 60; window.read = () => { const box = document.getElementById("timeline").getBoundingClientRect(); return [...document.querySelectorAll("#timeline li")].find((li) => li.getBoundingClientRect().top >= box.top).dataset.key }; window.before = read()`)
	for range 110 {
		job, err := n.API.StartJob(t.Context(), api.StartJobRequest{Name: "short"})
		if err == nil {
			_, err = n.API.FinishJob(t.Context(), api.FinishJobRequest{Token: job.Token})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	n.MustSmd("job", "start", "abandoned", "--ttl", "1s")
	token := strings.TrimSpace(n.MustSmd("job", "start", "backup", "--ttl", "10m"))
	n.MustSmd("job", "renew", token, "--progress", "3 of 7 tables")
	n.MustSmd("wait")
	n.MustSmd("swact", "--no-wait")
	b.await(shows("work", "3 of 7 tables") + " && " + shows("work", "swact controller") + " && " + shows("work", "lost"))
	b.await(shows("timeline", "planned swact from controller-0 to controller-1") + " && read() === before")
	b.inEachLook("work")
	n.MustSmd("job", "finish", token)
	n.MustSmd("wait")

	n.MustSmd("strategy", "create", c.WriteFile("plan.yaml", `{name: patch, stages: [{name: s, steps: [{name: a, run: ["true"], undo: [sleep, "60"]}, {name: b, run: [sleep, "60"], timeout: 5m}]}]}`))
	n.MustSmd("strategy", "apply", "--no-wait")
	b.await(shows("strategy", "step 2 of 2: s/b on controller-0, with at most") + " && " + shows("verdict", "Strategy patch is applying"))
	b.inEachLook("strategy")
	n.MustSmd("strategy", "abort", "--no-wait")
	b.await(shows("strategy", "undo 1 of 1") + " && " + shows("strategy", "aborting"))
}

func TestThePageOfANodeThatIsCutOffLooksOld(t *testing.T) {
	t.Parallel()
	c, b := openPage(t, fiveServices)
	c.Node("witness").Isolate()
	b.await(shows("nodes", "was active") + " && " + shows("tally", "5 not heard of") + " && " + shows("source", "no quorum") + " && " + shows("domains", "was active on"))
	b.await(`!document.querySelector("main .ok.card, main [data-tone=ok]")`)
	b.inEachLook("cut-off")
	c.Heal()
	b.await(shows("verdict", "All is well"))

	const curly = "the “blue” rack"
	c.Nodes[0].MustSmd("lock", c.Standby().Name, "--reason", curly)
	b.await(shows("work", curly))
	b.eval(`window.fetch = async () => new Response("<html>Bad Gateway</html>", { status: 502 })`)
	b.await(shows("lost", "HTTP 502") + ` && !document.body.innerText.includes("<html>")`)
}

// contrasts lists the ratio of each badge's text to its background.
const contrasts = `[...document.querySelectorAll(".badge")].map((badge) => {
	const light = (colour) => {
		const pen = new OffscreenCanvas(1, 1).getContext("2d");
		pen.fillStyle = colour;
		pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => (v /= 255) <= 0.03928 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const style = getComputedStyle(badge);
	const ratio = light(style.color) / light(style.backgroundColor);
	return Math.max(ratio, 1 / ratio);
})`
