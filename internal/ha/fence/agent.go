package fence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"smd/internal/plain"
)

const (
	// statusOff is the exit status of the status action for a node that is off.
	statusOff = 2
	// maxOutput bounds what is kept of an agent's output, and maxQuote what is quoted of it.
	maxOutput = 64 << 10
	maxQuote  = 200
	maxSecret = 4096
)

// agentDirs is where distributions put fence agents, which is often not on a daemon's PATH.
var agentDirs = []string{"/usr/sbin", "/sbin", "/usr/local/sbin"}

// Do carries the request out, and says in one phrase what the device answered.
// Neither that nor an error holds a secret.
func (r Request) Do(ctx context.Context) (string, error) {
	a, err := r.agent()
	if err != nil {
		return "", err
	}
	if r.Action == Off {
		if status, said, err := a.call(ctx, "off"); err != nil {
			return "", err
		} else if status != 0 {
			return "", fmt.Errorf("%s could not power it off (exit status %d)%s", a.name, status, said)
		}
	}
	status, said, err := a.call(ctx, "status")
	switch {
	case err != nil:
		return "", err
	case status == statusOff:
		return a.name + " says that the power is off", nil
	case status != 0:
		return "", fmt.Errorf("%s cannot tell the state of the power (exit status %d)%s", a.name, status, said)
	case r.Action == Off:
		return "", fmt.Errorf("%s reported success, but says that the power is still on", a.name)
	}
	return a.name + " says that the power is on", nil
}

type agent struct {
	name, path string
	options    string
	secrets    []string
}

func (r Request) agent() (*agent, error) {
	a := &agent{name: filepath.Base(r.Device.Agent)}
	var err error
	if a.path, err = find(r.Device.Agent); err != nil {
		return nil, err
	}
	options := map[string]string{"nodename": r.Node}
	maps.Copy(options, r.Device.Params)
	for name, file := range r.Device.ParamFiles {
		if options[name], err = readSecret(file); err != nil {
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

// readSecret reads a file of one line, however an editor ended it.
func readSecret(file string) (string, error) {
	if info, err := os.Stat(file); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxSecret {
		return "", fmt.Errorf("%s is not a plain file of at most %d bytes", file, maxSecret)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if secret == "" || strings.ContainsAny(secret, "\r\n\x00") {
		return "", fmt.Errorf("%s must hold one line of UTF-8 text", file)
	}
	return secret, nil
}

// call returns the agent's exit status, and its last line as the end of a sentence.
func (a *agent) call(ctx context.Context, action string) (status int, said string, err error) {
	var output bounded
	cmd := exec.CommandContext(ctx, a.path)
	cmd.Stdin = strings.NewReader(a.options + "action=" + action + "\n")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	err = cmd.Run()
	if ctx.Err() != nil {
		return 0, "", fmt.Errorf("%s did not answer in time", a.name)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return 0, "", fmt.Errorf("cannot run %s: %w", a.name, err)
	}
	return cmd.ProcessState.ExitCode(), a.quote(output.text.String()), nil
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
	return plain.Said(strings.ToValidUTF8(last[:min(len(last), maxQuote)], ""))
}

// bounded drops what is written once it is full.
type bounded struct{ text bytes.Buffer }

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len() < maxOutput {
		b.text.Write(p)
	}
	return len(p), nil
}
