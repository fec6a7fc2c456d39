package smtools

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"smd/internal/sys/durable"
	"smd/internal/text/textfile"
)

// On StarlingX a start of sm applies what Puppet has changed. Applying the whole file would also undo whatever
// the cluster has changed while this controller was off. So the commands are noted, and made again on the cluster's config.

const (
	pendingSuffix  = ".pending"
	maxPendingSize = 16 << 20
)

// pending is the commands that have changed a node's file, and not yet the cluster's config.
type pending struct {
	// Before and After are digests of the file around them. Before is empty if someone else has edited it in between.
	Before, After string
	Commands      []pendingCommand
}

type pendingCommand struct {
	Subject, Tool, Verb string
	Operands            []string
}

func (c pendingCommand) equal(other pendingCommand) bool {
	return c.Tool == other.Tool && c.Verb == other.Verb && slices.Equal(c.Operands, other.Operands)
}

var editingVerbs = map[string]func() []verb{
	"sm-provision":   provision(true).verbs,
	"sm-deprovision": provision(false).verbs,
	"sm-configure":   configureVerbs,
}

func (c pendingCommand) editor() (editor, error) {
	if verbs := editingVerbs[c.Tool]; verbs != nil {
		for _, v := range verbs() {
			if v.name == c.Verb && v.change != nil && len(c.Operands) == len(strings.Fields(v.operands)) && v.change(c.Operands).make != nil {
				return v.change(c.Operands).make, nil
			}
		}
	}
	return nil, fmt.Errorf("%.40q is no command of %.40q", c.Verb, c.Tool)
}

func digestOf(source string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(source))) }

func readPending(configFile string) (p pending, err error) {
	text, err := textfile.Read(configFile+pendingSuffix, maxPendingSize)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &p)
	}
	if err != nil {
		return p, fmt.Errorf("cannot read %s; remove it, and use 'smd config apply': %w", configFile+pendingSuffix, err)
	}
	return p, nil
}

func (p pending) save(configFile string) error {
	if len(p.Commands) == 0 {
		if err := os.Remove(configFile + pendingSuffix); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return durable.WriteFile(configFile+pendingSuffix, data, 0o600)
}

// notePending notes a command even if it changes nothing in the file, which may be behind the cluster.
func notePending(configFile string, c pendingCommand, applied bool, before, after string) error {
	p, err := readPending(configFile)
	if err != nil {
		return err
	}
	if len(p.Commands) == 0 {
		p.Before = digestOf(before)
	} else if p.After != digestOf(before) {
		p.Before = ""
	}
	p.After = digestOf(after)
	p.Commands = slices.DeleteFunc(p.Commands, func(old pendingCommand) bool { return old.Subject == c.Subject })
	if !applied {
		p.Commands = append(p.Commands, c)
	}
	return p.save(configFile)
}

// shortcut spares a boot the time of making every command again, if the cluster's config is the very one that they were made on.
func (p pending) shortcut(result string, editors []editor) editor {
	return func(at site, source string) (string, error) {
		if digestOf(source) == p.Before {
			return result, nil
		}
		return edited("the cluster's config", source, at, editors...)
	}
}
