package fm

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"smd/internal/text/say"
)

// Program is the fault manager's own client.
const Program = "/usr/local/bin/fmClientCli"

// patience bounds a call, which hangs while the floating address is away.
const patience = 15 * time.Second

// errInvalid means that the fault manager will never take a record.
var errInvalid = errors.New("the fault manager refuses the record")

// Manager is the fault manager.
type Manager interface {
	List(ctx context.Context, id string) ([]Record, error)
	// Send raises or updates an alarm, or adds a log.
	Send(ctx context.Context, r Record) error
	// Clear also clears each alarm of that ID whose entity begins with this one's.
	Clear(ctx context.Context, r Record) error
}

// Client is a Manager, by the path of Program.
type Client string

// List returns the alarms of one ID.
func (c Client) List(ctx context.Context, id string) (records []Record, err error) {
	// -A fails when there is no alarm, and calls every cause "unknown". So -g first shows that the fault manager answers.
	if _, err := c.run(ctx, "-g", filter(id, "none")); err != nil {
		return nil, err
	}
	output, err := c.run(ctx, "-A", id)
	for line := range strings.Lines(output) {
		if r, ok := parseListed(line); ok && r.ID == id {
			records = append(records, r)
		}
	}
	return records, err
}

// Send raises or updates an alarm, or adds a log.
func (c Client) Send(ctx context.Context, r Record) error {
	_, err := c.run(ctx, "-c", r.argument())
	return err
}

// Clear clears an alarm.
func (c Client) Clear(ctx context.Context, r Record) error {
	_, err := c.run(ctx, "-d", filter(r.ID, r.Entity))
	return err
}

func filter(id, entity string) string { return separator + id + separator + entity + separator }

func (c Client) run(ctx context.Context, flag, argument string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(c), flag, argument)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	switch cause := say.LastLine(string(output)); {
	case err == nil:
		return string(output), nil
	case cause == "FM_ERR_ENTITY_NOT_FOUND" && flag != "-c", cause == "unknown" && flag == "-A":
		return "", nil
	case strings.HasPrefix(cause, "FM_ERR_INVALID_"), strings.HasPrefix(cause, "Invalid "):
		return "", fmt.Errorf("%w: %s", errInvalid, cause)
	default:
		return "", fmt.Errorf("%s %s: %s", c, flag, say.WithWords(err.Error(), cause))
	}
}
