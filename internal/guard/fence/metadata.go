package fence

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"smd/internal/guard/wire"
	"smd/internal/text/textfile"
)

// traits are what an agent's metadata says of it. An agent without metadata has the zero value.
type traits struct {
	// Fabric says that "off" cuts the node off from a disk or a network, and leaves it running.
	Fabric bool
	// Lacks names an action that a fence needs and the agent does not have.
	Lacks string
	// DisableTimeout says that it has the parameter of that name.
	DisableTimeout bool
}

// metadata is the part of the agent's XML that matters.
type metadata struct {
	Parameters []element `xml:"parameters>parameter"`
	Actions    []element `xml:"actions>action"`
}

type element struct {
	Name string `xml:"name,attr"`
	// These mark an "on" that must let the node back in as it starts, which no power switch needs.
	Automatic string `xml:"automatic,attr"`
	Required  string `xml:"required,attr"`
	OnTarget  string `xml:"on_target,attr"`
}

func has(elements []element, name string) bool {
	return slices.ContainsFunc(elements, func(e element) bool { return e.Name == name })
}

func parseTraits(text string) traits {
	var m metadata
	// From the root on, since the parser refuses a declaration of any encoding but UTF-8.
	root := strings.Index(text, "<resource-agent")
	if root < 0 {
		return traits{}
	}
	in := xml.NewDecoder(strings.NewReader(text[root:]))
	in.Strict = false
	if in.Decode(&m) != nil {
		return traits{}
	}
	t := traits{DisableTimeout: has(m.Parameters, "disable_timeout")}
	for _, a := range m.Actions {
		t.Fabric = t.Fabric || (a.Name == "on" && slices.Contains([]string{a.Automatic, a.Required, a.OnTarget}, "1"))
	}
	for _, needed := range []string{"status", "off"} {
		if len(m.Actions) > 0 && !has(m.Actions, needed) {
			t.Lacks = needed
		}
	}
	return t
}

// unfit says why an agent can never confirm a power-off, if so.
func (t traits) unfit(name string) error {
	switch {
	case t.Fabric:
		return fmt.Errorf("%s is a fabric fence, which leaves the node and its services running; use an agent that cuts the power", name)
	case t.Lacks != "":
		return fmt.Errorf("%s has no %s action, so it cannot confirm a power-off; use another agent", name, t.Lacks)
	}
	return nil
}

// traits asks the agent, which takes about as long as any other call. So a fence
// uses what the last test has found, as long as the agent's file is the same.
func (a *agent) traits(ctx context.Context, action Action) (traits, error) {
	var t traits
	kept := a.traitsFile()
	if action == Off {
		if text, err := textfile.Read(kept, maxOutput); err == nil && json.Unmarshal([]byte(text), &t) == nil {
			return t, nil
		}
	}
	// It gets no parameters, so that one which mistakes the action has no device to act on.
	var output bounded
	status, err := a.run(ctx, "action=metadata\n", &output, nil)
	if err != nil {
		return t, err
	}
	if status < 0 {
		return t, fmt.Errorf("%s was killed as it gave its metadata", a.name)
	}
	t = parseTraits(output.text.String())
	if text, err := json.Marshal(t); err == nil && kept != "" {
		_ = os.WriteFile(kept, text, 0o600) // without it, or with half of it, a fence asks the agent
	}
	return t, nil
}

// traitsFile is empty outside a task of the guard.
func (a *agent) traitsFile() string {
	var stat unix.Stat_t
	dir := os.Getenv(wire.DirVariable)
	if dir == "" || unix.Stat(a.path, &stat) != nil {
		return ""
	}
	version := sha256.Sum256(fmt.Append(nil, a.path, stat.Ino, stat.Size, stat.Ctim))
	return filepath.Join(dir, fmt.Sprintf("fence-%x", version[:8]))
}
