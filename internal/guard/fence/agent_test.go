package fence

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/text/say"
)

// device writes an agent that records its input, and whose actions are shell commands.
func device(t *testing.T, off, status string) (config.Fence, func() string) {
	t.Helper()
	dir := t.TempDir()
	agent, log := filepath.Join(dir, "fence_test"), filepath.Join(dir, "input")
	script := "#!/bin/sh\ninput=$(tee -a " + log + ")\ncase $input in\n*action=off) " + off + ";;\n*action=status) " + status + ";;\nesac\n"
	if err := os.WriteFile(agent, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return config.Fence{Agent: agent, Timeout: time.Minute}, func() string {
		input, _ := os.ReadFile(log)
		return string(input)
	}
}

func TestOnlyAConfirmedPowerOffCounts(t *testing.T) {
	for _, c := range []struct{ name, off, status, want string }{
		{"confirmed", "exit 0", "exit 2", ""},
		{"still on", "exit 0", "exit 0", "still on"},
		{"no status", "exit 0", "echo no route >&2; exit 1", "cannot tell the state of the power (exit status 1): “no route”"},
		{"refused", "echo denied; exit 1", "exit 2", "could not power it off (exit status 1): “denied”"},
		{"hung", "exec sleep 60", "exit 2", "did not answer in time"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec, _ := device(t, c.off, c.status)
			if c.name == "hung" {
				spec.Timeout = 500 * time.Millisecond
			}
			_, err := split(Request{Node: "c0", Device: spec, Action: Off}.Do(t.Context()))
			if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestATestNeverPowersOff(t *testing.T) {
	spec, input := device(t, "exit 0", "exit 0")
	spec.Params = map[string]string{"action": "off", "ip": "bmc"}
	said, err := split(Request{Node: "c0", Device: spec, Action: Test}.Do(t.Context()))
	if err != nil || !strings.HasSuffix(said, "the power is on") {
		t.Errorf("got %q, %v", said, err)
	}
	if want := "action=metadata\nip=bmc\nnodename=c0\naction=status\n"; input() != want {
		t.Errorf("the agent read %q, want %q", input(), want)
	}
}

func TestSecretsComeFromFilesAndStayOutOfErrors(t *testing.T) {
	for content, want := range map[string]string{
		"s3cret": "password=***", "\ufeffs3cret\r\n": "password=***",
		"s3cret\naction=off\n": "must hold one line", "": "must hold one line",
	} {
		spec, input := device(t, "exit 0", `echo "$input" | grep password; exit 1`)
		file := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		spec.ParamFiles = map[string]string{"password": file}
		_, err := split(Request{Node: "c0", Device: spec, Action: Test}.Do(t.Context()))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
		if sent := strings.Contains(input(), "password=s3cret\n"); sent != (want == "password=***") {
			t.Errorf("%q made the agent read %q", content, input())
		}
	}
}

func TestAMissingAgentIsNamed(t *testing.T) {
	_, err := split(Request{Device: config.Fence{Agent: "fence_nothing"}, Action: Test}.Do(t.Context()))
	if err == nil || !strings.Contains(err.Error(), "fence_nothing is not installed") {
		t.Error(err)
	}
}

// split gives a good answer as text, and a bad one as an error.
func split(a Answer) (string, error) {
	if a.OK {
		return a.Outcome, nil
	}
	return "", errors.New(say.WithWords(a.Outcome, a.Said))
}
