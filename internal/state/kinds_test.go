package state

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/reference/alarms.md, and add to the list of stored names")

func TestTheManualListsEveryKind(t *testing.T) {
	const page, marker = "../../docs/reference/alarms.md", "<!-- The rest is generated: go test ./internal/state -update -->\n"
	old, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(old), marker)
	var b strings.Builder
	var topic Topic
	for _, k := range AlarmKinds() {
		if k.Topic != topic {
			topic = k.Topic
			fmt.Fprintf(&b, "\n## %s\n\n| Kind | Severity | Raised while | Next | ID |\n|---|---|---|---|---|\n", topic)
		}
		next := strings.Join(strings.Fields(k.Next), " ")
		if k.Then != "" {
			next += "`, then `" + strings.Join(strings.Fields(k.Then), " ")
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s | `%s` | %s |\n", k.Name, cmp.Or(k.SeverityVaries, string(k.Severity)), k.When, next, k.ID)
	}
	b.WriteString("\n## Events\n\n| Kind | Logged as | Meaning |\n|---|---|---|\n")
	for _, k := range EventKinds() {
		level := "info"
		if k.Trouble {
			level = "warning"
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", k.Name, level, k.When)
	}
	testenv.Golden(t, page, intro+marker+b.String(), *update)
}

func TestEveryKindIsDeclaredOnceAndInFull(t *testing.T) {
	seen := map[string]bool{}
	once := func(name string) {
		if seen[name] {
			t.Errorf("%s is declared twice", name)
		}
		seen[name] = true
	}
	for _, k := range AlarmKinds() {
		once("the alarm " + k.Name)
		if k.Name == "" || k.Topic == "" || k.Severity == "" || k.When == "" || k.Next == "" {
			t.Errorf("an alarm lacks something: %+v", k)
		}
	}
	for _, k := range EventKinds() {
		once("the event " + k.Name)
	}
}

func TestRaiseFillsInTheNextCommand(t *testing.T) {
	for want, a := range map[string]Alarm{
		"smd why DB":                         AlarmCrashLoop.Raise("DB", "why"),
		"smd node confirm-down c0 --epoch 7": AlarmTakeoverBlocked.Raise("controller", "why", "c0", "7"),
		"df -h /DATA   # on c1":              AlarmDisk.Raise("c1", "why", "/DATA"),
	} {
		if a.Next != want {
			t.Errorf("got %q, want %q", a.Next, want)
		}
	}
}

func TestAKindOfANewerSmdKeepsItsName(t *testing.T) {
	const record = `{"Kind":"from-the-future","Subject":"x","Severity":"minor","Reason":"why"}`
	var a Alarm
	if err := json.Unmarshal([]byte(record), &a); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(a); string(again) != record || a.Name() != "from-the-future/x" {
		t.Errorf("got %s, named %s", again, a.Name())
	}
}
