package cli

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/testenv"
)

func TestScreens(t *testing.T) {
	small := []string{"postgres", "vim", "vim-api", "vim-web"}
	cutOff := healthyCluster(small...)
	cutOff.Quorum = false
	cutOff.Healthy = false
	cutOff.Summary = "controller-0 has no quorum"
	cutOff.AgeSeconds = 42
	unheard := cutOff
	unheard.Revision = 0
	unheard.Domains = nil
	for name, c := range map[string]struct {
		status   api.Status
		commands []string
	}{
		"healthy":          {healthyCluster(small...), []string{"status", "why vim", "alarms", "why vmi"}},
		"healthy_large":    {healthyCluster(numbered(92)...), []string{"status"}},
		"crash_loop":       {inCrashLoop(healthyCluster(small...), "vim"), []string{"status", "why vim-web", "alarms", "events -v"}},
		"crash_loop_large": {inCrashLoop(healthyCluster(numbered(1000)...), "service-500"), []string{"status", "why service-999"}},
		"not_formed":       {unheard, []string{"status"}},
		"no_quorum":        {cutOff, []string{"status", "events", "logs vim"}},
	} {
		d := serveStatus(t, c.status)
		d.events = []api.Event{{Time: noon, Node: "controller-0", Kind: "service-failed", Subject: "vim", Reason: "vim exited", Output: "KeyError"}}
		var text strings.Builder
		for _, command := range c.commands {
			r := d.smdAs(smallTerminal, strings.Fields(command)...)
			fmt.Fprintf(&text, "$ smd %s\n%s%s[exit %d]\n\n", command, r.err, r.out, r.code)
		}
		testenv.Golden(t, filepath.Join("testdata", name+".txt"), text.String(), *update)
	}
}

func TestStatusFitsOneScreenAndAllShowsTheRest(t *testing.T) {
	status := healthyCluster(numbered(1000)...)
	for i := 999; i > 900; i-- {
		status = inCrashLoop(status, fmt.Sprintf("service-%d", i))
	}
	d := serveStatus(t, status)
	lines := strings.Split(d.smdAs(smallTerminal, "status").out, "\n")
	if len(lines) > 24 || slices.ContainsFunc(lines, func(l string) bool { return len(l) > 80 }) {
		t.Errorf("it does not fit 80 by 24:\n%s", strings.Join(lines, "\n"))
	}
	if all := d.smd("status", "--all").out; strings.Count(all, "\nservice-") != 1000 || strings.Count(all, "next: ") != 99 {
		t.Error("--all leaves something out")
	}
}

func TestNoTextReachesTheTerminalAsAnEscape(t *testing.T) {
	const hostile = "\x1b]0;title\x07\x1b[2J\u009b2J\r\u202e"
	status := inCrashLoop(healthyCluster("vim", "vim-api"), "vim")
	status.Summary = hostile
	status.Alarms[0].Reason = hostile
	status.Alarms[0].Next = hostile
	status.Nodes[0].Reason = hostile
	status.Services[0].Reason = hostile
	d := serveStatus(t, status)
	d.events = []api.Event{{Subject: "vim", Reason: hostile, Output: hostile}}
	for _, command := range []string{"status", "why vim-api", "alarms", "events -v", "logs vim", "why " + hostile} {
		for _, format := range []string{"text", "json"} {
			r := d.smd(append(strings.SplitN(command, " ", 2), "-o", format)...)
			if text := r.out + r.err; text == "" || strings.ContainsAny(text, "\x1b\a\r\u009b\u202e") {
				t.Errorf("%q as %s printed %q", command, format, text)
			}
		}
	}
	var decoded api.Status
	if err := json.Unmarshal([]byte(d.smd("status", "-o", "json").out), &decoded); err != nil || decoded.Summary != hostile {
		t.Errorf("JSON changed the text to %q (%v)", decoded.Summary, err)
	}
}

func TestExitCodes(t *testing.T) {
	d := serveStatus(t, inCrashLoop(healthyCluster("vim"), "vim"))
	for command, want := range map[string]int{
		"": 0, "--help": 0, "version": 0, "completion bash": 0, "status": 0, "service stop vim --no-wait": 0,
		"status --check": 1, "status --check -o json": 1, "why nothing": 1, "validate /no/such/file": 1,
		"stauts": 2, "status extra": 2, "status --nope": 2, "status -o yaml": 2, "why": 2, "service": 2, "service explode vim": 2,
		"logs vim -n 0": 2, "swact --timeout -1s": 2, "run --log-level loud": 2,
		"service restart vim --timeout 300ms": 3,
	} {
		if r := d.smd(strings.Fields(command)...); r.code != want {
			t.Errorf("smd %s exits with %d, want %d: %s", command, r.code, want, r.err)
		}
	}
	gone := &fakeDaemon{socket: filepath.Join(t.TempDir(), "none")}
	if r := gone.smd("pause"); r.code != 1 || !strings.Contains(r.err, gone.socket) {
		t.Errorf("without a daemon: %+v", r)
	}
}

func TestASwactEndsAsItsOutcome(t *testing.T) {
	steps := []api.SwactStep{{Node: "controller-0", Action: "stop 2 services", Seconds: 0.012}}
	for _, c := range []struct {
		outcome   api.Swact
		timeout   string
		code      int
		says      string
		cancelled bool
	}{
		{api.Swact{ID: 5, Phase: "done", To: "controller-1", Steps: steps}, "1m", 0, "12ms  controller-0: stop 2 services", false},
		{api.Swact{ID: 5, Phase: "failed", Reason: "vim did not start"}, "1m", 1, "vim did not start", false},
		{api.Swact{ID: 5, Phase: "waiting", Reason: "job backup"}, "500ms", 1, "nothing moved", true},
		{api.Swact{ID: 5, Phase: "starting"}, "500ms", 3, "may still finish", false},
		{api.Swact{ID: 6, Phase: "done"}, "1m", 3, "another swact", false},
	} {
		d := serveStatus(t, healthyCluster("vim"))
		d.outcome = c.outcome
		d.outcome.Domain = "controller"
		if r := d.smd("swact", "--timeout", c.timeout); r.code != c.code || !strings.Contains(r.err, c.says) || (len(d.cancelled) > 0) != c.cancelled {
			t.Errorf("%+v gave %+v, and cancelled %v", c.outcome, r, d.cancelled)
		}
	}
}

func TestASwactNamesAServiceThatStaysDown(t *testing.T) {
	for node, warns := range map[string]bool{"controller-0": true, "controller-1": false} {
		d := serveStatus(t, inCrashLoop(healthyCluster("vim"), "vim"))
		d.outcome = api.Swact{ID: 5, Domain: "controller", Phase: "done", To: node}
		if r := d.smd("swact"); r.code != 0 || strings.Contains(r.err, "smd why vim") != warns {
			t.Errorf("to %s: %+v", node, r)
		}
	}
}

func TestAPromptComesOnlyOnATerminalAndPinsTheMove(t *testing.T) {
	d := serveStatus(t, healthyCluster("vim"))
	typing := func(answer string) func(*app) {
		return func(a *app) { a.interactive, a.in = true, strings.NewReader(answer) }
	}
	if r := d.smdAs(typing("\n"), "swact"); r.code != 1 || len(d.swacts) != 0 {
		t.Errorf("without a yes: %+v, and %d swacts", r, len(d.swacts))
	}
	d.smdAs(typing("y\n"), "swact", "--no-wait")
	if len(d.swacts) != 1 || d.swacts[0].From != "controller-0" || d.swacts[0].To != "controller-1" {
		t.Errorf("after a yes: %+v", d.swacts)
	}
	for _, r := range []transcript{d.smdAs(typing(""), "swact", "--no-wait", "--yes"), d.smd("swact", "--no-wait")} {
		if r.code != 0 || strings.Contains(r.err, "[y/N]") {
			t.Errorf("got %+v", r)
		}
	}
}

func TestCompletionOffersTheClustersNames(t *testing.T) {
	d := serveStatus(t, healthyCluster("postgres", "vim", "vim-api"))
	for want, args := range map[string][]string{
		"vim\nvim-api\n:4\n":               {"service", "restart", "v"},
		"controller-0\ncontroller-1\n:4\n": {"swact", "--to", ""},
	} {
		if r := d.smd(append([]string{"__complete"}, args...)...); r.out != want {
			t.Errorf("%q gave %q", args, r.out)
		}
	}
}

func TestASupportBundleTakesWhatItCanGetAndMasksIt(t *testing.T) {
	d := serveStatus(t, inCrashLoop(healthyCluster("vim", "vim-api"), "vim"))
	d.events = []api.Event{{Output: "cannot use open-sesame or stored-only"}}
	dir := t.TempDir()
	config := filepath.Join(dir, "smd.yaml")
	file := filepath.Join(dir, "b.tar.gz")
	source := "{cluster: edge, nodes: [{name: a}], groups: [{name: g, services: [{name: vim, exec: {command: [vim], env: {TOKEN: open-sesame}}}]}]}"
	if err := os.WriteFile(config, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if r := d.smd("support-bundle", "--config", config, "--out", file); r.code != 0 || strings.Count(r.err, "controller-1 does not answer") != 1 {
		t.Fatalf("got %+v", r)
	}
	parts := unpack(t, file)
	for name, want := range map[string]string{
		"status.json": "crash-loop", "events.json": "cannot use *** or ***", "config-stored.json": "--token", "config-file.json": `"TOKEN": "***"`,
		"logs/controller-0/vim-api.log": "login with password=***", "about.txt": "missing: output of vim on controller-1",
	} {
		if !strings.Contains(parts[name], want) {
			t.Errorf("%s lacks %q:\n%s", name, want, parts[name])
		}
	}
	if r := d.smd("support-bundle", "--out", file); r.code != 1 || len(unpack(t, file)) != len(parts) {
		t.Errorf("over an earlier bundle: %+v", r)
	}
}

func unpack(t *testing.T, file string) map[string]string {
	t.Helper()
	f, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	parts := map[string]string{}
	archive := tar.NewReader(unzipped)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		data, _ := io.ReadAll(archive)
		parts[strings.TrimPrefix(header.Name, "smd-support/")] = string(data)
	}
	return parts
}

func TestCompletionOffersEveryKindOfEvent(t *testing.T) {
	offered := strings.Fields(new(fakeDaemon).smd("__complete", "events", "--kind", "").out)
	for _, kind := range state.EventKinds() {
		if !slices.Contains(offered, kind.Name) {
			t.Errorf("%s is not among %q", kind.Name, offered)
		}
	}
}

func TestValidateReadsStandardInput(t *testing.T) {
	piped := typing("\uFEFFcluster: edge\r\nnodes: [{name: a, address: \"10.0.0.1:7420\"}]\r\ngroups: [{name: g, services: [{name: s, exec: {command: [/bin/s]}}]}]\r\n")
	if r := serveStatus(t, healthyCluster("vim")).smdAs(piped, "validate", "-"); r.code != 0 || !strings.Contains(r.out, "standard input is valid") {
		t.Errorf("got %+v", r)
	}
}

func TestFlagsThatExcludeEachOtherAreExplained(t *testing.T) {
	if r := serveStatus(t, healthyCluster("vim")).smd("status", "--check", "--watch"); r.code != exitUsage || !strings.Contains(r.err, "smd wait") {
		t.Errorf("got %+v", r)
	}
}
