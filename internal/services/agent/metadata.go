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

	"github.com/agnivade/levenshtein"

	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/output"
	"smd/internal/services/proc"
)

const (
	maxMetadata  = 512 << 10
	metadataWait = 10 * time.Second
)

type metadata struct {
	Parameters []struct {
		Name     string `xml:"name,attr"`
		Required string `xml:"required,attr"`
		Content  struct {
			Default string `xml:"default,attr"`
		} `xml:"content"`
	} `xml:"parameters>parameter"`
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
	for _, name := range given {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "CRM_meta_") {
			problems = append(problems, fmt.Sprintf("has no parameter %q%s", name, suggestion(name, known)))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("the agent %s:%s %s", o.Provider, o.Type, strings.Join(problems, ", and "))
}

func suggestion(name string, known []string) string {
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	if best := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) }); distance(best) <= min(2, len(name)/2) {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	return ""
}

type agentFile struct {
	path    string
	size    int64
	changed time.Time
}

// described holds each agent's meta-data, so that it is asked once for each version of its file.
var described sync.Map // agentFile to func() *metadata

func describe(s config.Service, ask func(context.Context, []string, []string) string) *metadata {
	path := agentPath(s.OCF)
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	entry, _ := described.LoadOrStore(agentFile{path, info.Size(), info.ModTime()}, sync.OnceValue(func() *metadata {
		ctx, cancel := context.WithTimeout(context.Background(), metadataWait)
		defer cancel()
		return parseMetadata(ask(ctx, []string{path, "meta-data"}, baseEnv(s)))
	}))
	return entry.(func() *metadata)()
}

// compareParameters explains a failed start by a wrong parameter. Otherwise it
// only leaves a note in the service's output, and nothing waits for it.
func (a *Agent) compareParameters(ctx context.Context, call host.Call, r driver.Result) driver.Result {
	compare := func() (struct{}, error) {
		return struct{}{}, describe(a.service, func(ctx context.Context, args, env []string) string {
			cmd := proc.Command{Name: "meta-data", Args: args, Env: slices.Concat(call.Env, env)}
			_, text, _ := run(ctx, a.host.Procs, &output.Log{}, cmd, maxMetadata)
			return text
		}).check(a.service.OCF)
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
	if _, err := proc.LookPath([]string{agentPath(s.OCF)}, nil, ""); err != nil {
		return fmt.Errorf("the agent %s:%s is not installed: %w", s.OCF.Provider, s.OCF.Type, err)
	}
	errs := []error{describe(s, askDirectly).check(s.OCF)}
	for _, param := range slices.Sorted(maps.Keys(s.OCF.ParamFiles)) {
		if _, err := readSecret(s.OCF.ParamFiles[param]); err != nil {
			errs = append(errs, fmt.Errorf("cannot read the parameter %s: %w", param, err))
		}
	}
	return errors.Join(errs...)
}

// askDirectly runs an agent in a process that has no supervisor.
func askDirectly(ctx context.Context, args, env []string) string {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = append(os.Environ(), env...), "/", &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return ""
	}
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	text, _ := io.ReadAll(io.LimitReader(out, maxMetadata))
	_ = out.Close()
	_ = cmd.Wait()
	return string(text)
}
