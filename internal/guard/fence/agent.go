package fence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"smd/internal/text/textfile"
)

const (
	// statusOff is the exit status of the status action for a node that is off.
	statusOff = 2
	// maxOutput bounds what is kept of an agent's output, and maxQuote what is quoted of it.
	maxOutput = 64 << 10
	maxQuote  = 200
)

// agentDirs is where distributions put fence agents, which is often not on a daemon's PATH.
var agentDirs = []string{"/usr/sbin", "/sbin", "/usr/local/sbin"}

// Do carries the request out. Each call of the agent has the device's timeout.
func (r Request) Do(ctx context.Context) Answer {
	a, err := r.agent(ctx)
	if err != nil {
		return Answer{Outcome: err.Error()}
	}
	if r.Action == Off {
		status, said, err := a.call(ctx, "off")
		if err != nil {
			return Answer{Outcome: err.Error()}
		}
		if status != 0 {
			return Answer{Outcome: fmt.Sprintf("%s could not power it off (exit status %d)", a.name, status), Said: said}
		}
	}
	status, said, err := a.call(ctx, "status")
	switch {
	case err != nil:
		return Answer{Outcome: err.Error()}
	case status == statusOff:
		return Answer{OK: true, Outcome: a.name + " says that the power is off"}
	case status != 0:
		return Answer{Outcome: fmt.Sprintf("%s cannot tell the state of the power (exit status %d)", a.name, status), Said: said}
	case r.Action == Off:
		return Answer{Outcome: a.name + " reported success, but says that the power is still on"}
	}
	return Answer{OK: true, On: true, Outcome: a.name + " says that the power is on"}
}

type agent struct {
	name, path string
	options    string
	secrets    []string
	timeout    time.Duration
}

func (r Request) agent(ctx context.Context) (*agent, error) {
	a := &agent{name: filepath.Base(r.Device.Agent), timeout: r.Device.Timeout}
	var err error
	a.path, err = find(r.Device.Agent)
	if err != nil {
		return nil, err
	}
	traits, err := a.traits(ctx, r.Action)
	if err != nil {
		return nil, err
	}
	if err := traits.unfit(a.name); err != nil {
		return nil, err
	}
	options := map[string]string{"nodename": r.Node}
	if traits.DisableTimeout {
		// Its own limits, such as 20 s for the power to go off, would cut the configured one short.
		options["disable_timeout"] = "1"
	}
	maps.Copy(options, r.Device.Params)
	for name, file := range r.Device.ParamFiles {
		options[name], err = readSecret(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read the fence parameter %s: %w", name, err)
		}
		a.secrets = append(a.secrets, options[name])
	}
	// An action among the parameters could turn a test into a power-off.
	delete(options, "action")
	for _, name := range slices.Sorted(maps.Keys(options)) {
		a.options += name + "=" + options[name] + "\n"
	}
	return a, nil
}

func find(name string) (string, error) {
	candidates := []string{name}
	for _, dir := range agentDirs {
		if !strings.Contains(name, "/") {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the fence agent %s is not installed, or not executable", name)
}

// readSecret refuses a second line, which the agent would take for a parameter of its own.
func readSecret(file string) (string, error) {
	secret, err := textfile.ReadSecret(file)
	if err != nil {
		return "", err
	}
	if secret == "" || strings.ContainsAny(secret, "\r\n\x00") {
		return "", fmt.Errorf("%s must hold one line of UTF-8 text", file)
	}
	return secret, nil
}

// call returns the agent's exit status, and its last line.
func (a *agent) call(ctx context.Context, action string) (status int, said string, err error) {
	var output bounded
	status, err = a.run(ctx, a.options+"action="+action+"\n", &output, &output)
	return status, a.quote(output.text.String()), err
}

// run returns the exit status, which is -1 if a signal ended the agent.
func (a *agent) run(ctx context.Context, input string, stdout, stderr io.Writer) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, a.path)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = time.Second
	// The agent's own helper, such as ipmitool, must not act after the time is up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	if ctx.Err() != nil {
		return 0, fmt.Errorf("%s did not answer in time", a.name)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return 0, fmt.Errorf("cannot run %s: %w", a.name, err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

func (a *agent) quote(output string) string {
	for _, secret := range a.secrets {
		output = strings.ReplaceAll(output, secret, "***")
	}
	// Agents follow their errors with a line of advice that says nothing.
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.Contains(line, "Please use '-h' for usage")
	})
	if len(lines) == 0 {
		return ""
	}
	last := strings.TrimSpace(lines[len(lines)-1])
	return strings.ToValidUTF8(last[:min(len(last), maxQuote)], "")
}

// bounded drops what is written once it is full.
type bounded struct{ text bytes.Buffer }

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len() < maxOutput {
		b.text.Write(p)
	}
	return len(p), nil
}
