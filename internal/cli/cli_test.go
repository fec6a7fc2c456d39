package cli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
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

func TestFlagsThatExcludeEachOtherAreExplained(t *testing.T) {
	if r := serveStatus(t, healthyCluster("vim")).smd("status", "--check", "--watch"); r.code != exitUsage || !strings.Contains(r.err, "smd wait") {
		t.Errorf("got %+v", r)
	}
}
