package systemd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"smd/internal/driver/output"
)

// journalWait bounds one reading of the journal.
const journalWait = 5 * time.Second

// Journal returns the last lines of a unit and its parts that came after a time, which may be zero.
func Journal(ctx context.Context, unit string, after time.Time, limit int) ([]output.Line, error) {
	ctx, cancel := context.WithTimeout(ctx, journalWait)
	defer cancel()
	args := []string{"--quiet", "--no-pager", "--all", "--output=json", "--output-fields=MESSAGE", "--unit=" + unit}
	parts, _ := survey(ctx, unit, nil) // without systemd's answer there is still the unit itself
	for _, p := range parts {
		args = append(args, "--unit="+p.name)
	}
	if after.IsZero() {
		args = append(args, "--lines="+strconv.Itoa(limit))
	} else {
		args = append(args, "--since=@"+strconv.FormatInt(after.Unix(), 10))
	}
	cmd := exec.CommandContext(ctx, "journalctl", args...)
	cmd.WaitDelay = time.Second
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("journalctl: %w", err)
	}
	var lines []output.Line
	for record := range bytes.Lines(printed) {
		var entry struct {
			Micros  int64          `json:"__REALTIME_TIMESTAMP,string"`
			Message journalMessage `json:"MESSAGE"`
		}
		if json.Unmarshal(record, &entry) == nil && time.UnixMicro(entry.Micros).After(after) {
			text := entry.Message[:min(len(entry.Message), output.MaxLine)]
			lines = append(lines, output.Line{Time: time.UnixMicro(entry.Micros), Text: strings.ToValidUTF8(string(text), "\uFFFD")})
		}
	}
	return lines[max(0, len(lines)-limit):], nil
}

// journalMessage is a string, or a list of bytes if it has a control character.
type journalMessage []byte

func (m *journalMessage) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]byte)(m))
	}
	*m = []byte(text)
	return nil
}
