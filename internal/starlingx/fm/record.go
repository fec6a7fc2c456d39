// Package fm reports smd's alarms and history to StarlingX's fault manager.
package fm

import (
	"regexp"
	"strings"
	"time"

	"smd/internal/text/plain"
)

// The fault manager takes only the IDs that it knows.
const (
	groupAlarm      = "400.001"
	redundancyAlarm = "400.002"
	linkAlarm       = "400.005"

	groupLog      = "401.001"
	redundancyLog = "401.002"
	linkLog       = "401.005"
	swactLog      = "401.007"
)

var alarmIDs = []string{groupAlarm, redundancyAlarm, linkAlarm}

const (
	separator = "###"
	// maxField is where the fault manager would cut a text, even within a character.
	maxField = 254
)

// Record is an alarm or a log.
type Record struct {
	ID     string
	Entity string
	// Severity is an alarm's.
	Severity string `json:",omitempty"`
	Reason   string
	Repair   string `json:",omitempty"`
	// Time is when what a log tells of happened, which may be long before it is delivered.
	Time time.Time `json:",omitzero"`
}

// key is what makes two records the same alarm.
type key struct{ id, entity string }

func (r Record) key() key { return key{r.ID, r.Entity} }

// The fault manager puts an entity into SQL as it is. smd's names are all safe there, but what it lists may be anyone's.
var safeEntity = regexp.MustCompile(`^[A-Za-z0-9=._-]+$`)

var entityTypes = map[string]string{
	groupAlarm: "service_domain.service_group.host", groupLog: "service_domain.service_group.host",
	redundancyAlarm: "service_domain.service_group", redundancyLog: "service_domain.service_group",
	linkAlarm: "host.network", linkLog: "host.network",
	swactLog: "host",
}

// argument is the record as fmClientCli -c takes it.
func (r Record) argument() string {
	state, severity, cause, flag, timestamp := "set", r.Severity, "underlying-resource-unavailable", "True", ""
	if !r.Time.IsZero() {
		state = "msg"
		severity = "critical"
		cause = "unspecified-reason"
		flag = "False"
		timestamp = r.Time.UTC().Format("2006-01-02 15:04:05.000000")
	}
	kind := "processing-error"
	if r.ID == linkAlarm {
		kind = "communication"
	}
	return join("", r.ID, state, entityTypes[r.ID], r.Entity, timestamp, severity, r.Reason, kind, cause, r.Repair, flag, flag, "False", "False")
}

func join(fields ...string) string {
	var b strings.Builder
	for _, text := range fields {
		b.WriteString(separator + field(text))
	}
	return b.String() + separator
}

// field makes a text one field. The format has no escapes, so no two "#" may meet, within it or at its ends.
func field(text string) string {
	text = strings.TrimSpace(plain.Line(strings.ToValidUTF8(text, "?")))
	// The fault manager hands the text to syslog as a format, and a "%n" crashes it.
	text = strings.ReplaceAll(text, "%", "％")
	for strings.Contains(text, "##") {
		text = strings.ReplaceAll(text, "##", "# #")
	}
	if strings.HasPrefix(text, "#") {
		text = " " + text
	}
	if len(text) >= maxField {
		text = strings.ToValidUTF8(text[:maxField-len("...")], "") + "..."
	}
	if text == "" || strings.HasSuffix(text, "#") {
		text += " "
	}
	return text
}

// parseListed reads one line of fmClientCli -A.
func parseListed(line string) (Record, bool) {
	const fieldCount = 14
	fields := strings.Split(line, separator)
	if len(fields) < fieldCount {
		return Record{}, false
	}
	return Record{ID: fields[1], Entity: fields[4], Severity: fields[6], Reason: fields[7]}, len(fields[4]) <= maxField && safeEntity.MatchString(fields[4])
}
