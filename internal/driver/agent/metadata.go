package agent

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/priority"
	"smd/internal/sys/proc"
	"smd/internal/text/say"
	"smd/internal/text/textfile"
)

const (
	maxMetadata  = 512 << 10
	metadataWait = 10 * time.Second
	// An action waits this long for meta-data that is still to come, and then goes by the config alone.
	actionWait = 3 * time.Second
	// An agent that gave no meta-data is asked again after this many times as long as it took.
	askAgainFactor = 6
)

type metadata struct {
	Parameters []struct {
		Name     string `xml:"name,attr"`
		Required string `xml:"required,attr"`
		Content  struct {
			Default string `xml:"default,attr"`
		} `xml:"content"`
	} `xml:"parameters>parameter"`
	Actions []advertisedAction `xml:"actions>action"`
}

type advertisedAction struct {
	Name    string `xml:"name,attr"`
	Timeout string `xml:"timeout,attr"`
}

// offers reports whether the agent advertises an action.
func (m *metadata) offers(name string) bool {
	return m != nil && slices.ContainsFunc(m.Actions, func(a advertisedAction) bool { return a.Name == name })
}

// parseMetadata returns nil for an agent that does not describe itself.
func parseMetadata(text string) *metadata {
	start := strings.Index(text, "<resource-agent ")
	if start < 0 {
		return nil
	}
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text[start:], "?")))
	decoder.Strict = false
	var m metadata
	if decoder.Decode(&m) != nil {
		return nil
	}
	return &m
}

// check compares a service's parameters with those of its agent.
func (m *metadata) check(o *config.OCF) error {
	if m == nil {
		return nil
	}
	given := slices.Concat(slices.Sorted(maps.Keys(o.Params)), slices.Sorted(maps.Keys(o.ParamFiles)))
	// The agents' shell library reads these itself.
	known := []string{"trace_ra", "trace_dir", "trace_file", "OCF_CHECK_LEVEL"}
	var problems []string
	for _, p := range m.Parameters {
		known = append(known, p.Name)
		if (p.Required == "1" || p.Required == "true") && p.Content.Default == "" && !slices.Contains(given, p.Name) {
			problems = append(problems, fmt.Sprintf("needs the parameter %q", p.Name))
		}
	}
	unlisted := sync.OnceValue(func() []string { return parametersRead(Path(o)) })
	for _, name := range given {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "CRM_meta_") && !slices.Contains(unlisted(), name) {
			problems = append(problems, fmt.Sprintf("has no parameter %q%s", name, say.Suggest(name, known)))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("the agent %s:%s %s", o.Provider, o.Type, strings.Join(problems, ", and "))
}

type agentFile struct {
	path    string
	size    int64
	changed time.Time
}

// described holds each agent's meta-data, so that one which gives it is asked once for each version of its file.
var described sync.Map // agentFile to *description

// description is an agent's meta-data, once done is closed.
type description struct {
	done chan struct{}
	*metadata
	// code is the agent's exit code. It is zero if the agent has not exited by itself.
	code int
}

type askFunc func(ctx context.Context, args, env []string) (printed string, code int)

// describe asks in the background, unless that has been done.
func describe(s config.Service, ask askFunc) *description {
	d := &description{done: make(chan struct{})}
	path := Path(s.OCF)
	info, err := os.Stat(path)
	if err != nil {
		close(d.done)
		return d
	}
	file := agentFile{path, info.Size(), info.ModTime()}
	if known, loaded := described.LoadOrStore(file, d); loaded {
		return known.(*description)
	}
	go func() {
		defer close(d.done)
		ctx, cancel := context.WithTimeout(context.Background(), metadataWait)
		defer cancel()
		began := time.Now()
		printed, code := ask(ctx, []string{path, "meta-data"}, baseEnv(s))
		d.metadata = parseMetadata(printed)
		d.code = code
		if d.metadata == nil {
			// The cause can go while the file stays the same, as with a missing library or a wrong mode.
			time.AfterFunc(askAgainFactor*time.Since(began), func() { described.Delete(file) })
		}
	}()
	return d
}

func (d *description) await() *metadata {
	<-d.done
	return d.metadata
}

func (a *Agent) describe(call host.Call) *description {
	return describe(a.service, func(ctx context.Context, args, env []string) (string, int) {
		cmd := proc.Command{Name: "meta-data", Args: args, Env: slices.Concat(call.Env, env)}
		status, text, err := run(ctx, a.host.Procs, &output.Log{}, cmd, maxMetadata)
		if err != nil || status.Signal() != 0 {
			return text, 0
		}
		return text, status.Code()
	})
}

// description returns the meta-data for an action, or nil. refusal is the exit code of a call that gave none.
// A probe never waits for it, and since every service is probed when its node starts, a failover finds it ready.
func (a *Agent) description(ctx context.Context, call host.Call) (m *metadata, refusal int) {
	if a.service.OCF == nil {
		return nil, 0
	}
	ctx, cancel := context.WithTimeout(ctx, actionWait)
	defer cancel()
	d, err := proc.Abandonable(ctx, func() (*description, error) { return a.describe(call), nil })
	if err != nil {
		return nil, 0
	}
	if call.Action != driver.Probe {
		select {
		case <-d.done:
		case <-ctx.Done():
		}
	}
	select {
	case <-d.done:
		return d.metadata, d.code
	default:
		return nil, 0
	}
}

// compareParameters explains a failed start by a wrong parameter. Otherwise it
// only leaves a note in the service's output, and nothing waits for it.
func (a *Agent) compareParameters(ctx context.Context, call host.Call, r driver.Result) driver.Result {
	compare := func() (struct{}, error) {
		return struct{}{}, a.describe(call).await().check(a.service.OCF)
	}
	switch {
	case call.Action == driver.Start && !r.OK():
		if _, err := proc.Abandonable(ctx, compare); err != nil && ctx.Err() == nil {
			r.Reason += "; " + err.Error()
		}
	case !a.checked && (call.Action == driver.Start || call.Action == driver.Probe):
		a.checked = true
		go func() {
			if _, err := compare(); err != nil && call.Action == driver.Start {
				a.host.Log.Note("smd: " + err.Error())
			}
		}()
	}
	return r
}

func preflightOCF(s config.Service) error {
	if _, err := proc.LookPath([]string{Path(s.OCF)}, nil, ""); err != nil {
		return fmt.Errorf("the agent %s:%s is not installed: %w", s.OCF.Provider, s.OCF.Type, err)
	}
	errs := []error{describe(s, askDirectly).await().check(s.OCF)}
	for _, param := range slices.Sorted(maps.Keys(s.OCF.ParamFiles)) {
		if _, err := textfile.ReadSecret(s.OCF.ParamFiles[param]); err != nil {
			errs = append(errs, fmt.Errorf("cannot read the parameter %s: %w", param, err))
		}
	}
	return errors.Join(errs...)
}

// askDirectly runs an agent in a process that has no supervisor.
func askDirectly(ctx context.Context, args, env []string) (printed string, code int) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.StdoutPipe()
	if err != nil || priority.Start(cmd) != nil {
		return "", 0
	}
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	text, _ := io.ReadAll(io.LimitReader(out, maxMetadata))
	_ = out.Close()
	_ = cmd.Wait()
	return string(text), max(cmd.ProcessState.ExitCode(), 0)
}
