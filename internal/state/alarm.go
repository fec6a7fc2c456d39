package state

import (
	"regexp"
	"slices"

	"al.essio.dev/pkg/shellescape"
)

// Severity is how urgent an alarm is.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	Major    Severity = "major"
	Minor    Severity = "minor"
)

// Rank grows with the urgency.
func (s Severity) Rank() int { return slices.Index([]Severity{Minor, Major, Critical}, s) }

// Alarm is a condition that needs an operator. Every node works alarms out
// from its view; the stored copy only remembers when each one began.
type Alarm struct {
	Kind     AlarmKind
	Subject  string
	Severity Severity
	// Reason holds nothing that a service printed.
	Reason string
	// Said is an agent's own words about it, which may be private.
	Said string `json:",omitempty"`
	// Next is what to type next. If that only explains, Then is what to type after it.
	Next string `json:",omitempty"`
	Then string `json:",omitempty"`
	// Causes lists subjects whose own alarms would explain this one. The first that has one lends it its Next.
	Causes []string `json:"-"`
	// ID is StarlingX's alarm ID, where one fits.
	ID    string `json:",omitempty"`
	Since Time   `json:",omitempty"`
	// Failures holds the last failure on each node concerned.
	Failures []NodeFailure `json:"-"`
}

// NodeFailure is a failure and where it happened.
type NodeFailure struct {
	Node string
	Failure
}

// Name is the alarm's name in View.Alarms.
func (a Alarm) Name() string { return a.Kind.name + "/" + a.Subject }

// AlarmKind is one of those in alarm_kinds.go.
type AlarmKind struct{ kindName }

// Topic groups kinds of alarm. It is their heading in the manual.
type Topic string

// The topics.
const (
	TopicCluster     Topic = "Domains and nodes"
	TopicServices    Topic = "Services"
	TopicMaintenance Topic = "Locks and jobs"
	TopicStrategies  Topic = "Strategies"
	TopicSetup       Topic = "A node's own setup"
)

// AlarmInfo declares a kind of alarm.
type AlarmInfo struct {
	Name     string
	Topic    Topic
	Severity Severity
	// SeverityVaries tells the manual's reader how, for a kind whose raiser sets the severity.
	SeverityVaries string
	// ID is StarlingX's alarm ID, where one fits.
	ID string
	// When tells the manual's reader what raises it.
	When string
	// Next is one command to type next. Raise fills in the words that are in capitals.
	Next string
	// Then is the command that 'smd why' gives, for a kind whose Next is 'smd why'.
	Then string
}

var alarmKinds []AlarmInfo

func declareAlarm(info AlarmInfo) AlarmKind {
	alarmKinds = append(alarmKinds, info)
	return AlarmKind{kindName{info.Name}}
}

// AlarmKinds lists every kind of alarm.
func AlarmKinds() []AlarmInfo { return slices.Clone(alarmKinds) }

// Info returns the kind's declaration. It is empty for a kind that only a newer smd knows.
func (k AlarmKind) Info() AlarmInfo {
	if i := slices.IndexFunc(alarmKinds, func(info AlarmInfo) bool { return info.Name == k.name }); i >= 0 {
		return alarmKinds[i]
	}
	return AlarmInfo{}
}

var placeholder = regexp.MustCompile(`[A-Z]{3,}`)

// Raise makes an alarm of this kind. The placeholders of each of its commands take
// the values in order, and after those the subject.
func (k AlarmKind) Raise(subject, reason string, values ...string) Alarm {
	info := k.Info()
	return Alarm{
		Kind: k, Subject: subject, Severity: info.Severity, Reason: reason, ID: info.ID,
		Next: fillIn(info.Next, values, subject), Then: fillIn(info.Then, values, subject),
	}
}

func fillIn(command string, values []string, otherwise string) string {
	return placeholder.ReplaceAllStringFunc(command, func(string) string {
		value := otherwise
		if len(values) > 0 {
			value = values[0]
			values = values[1:]
		}
		return shellescape.Quote(value)
	})
}
