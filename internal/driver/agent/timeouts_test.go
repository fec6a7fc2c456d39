package agent

import (
	"testing"
	"time"
)

func TestTimeoutsAreReadInPacemakersUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "120s": 2 * time.Minute, " 5 min": 5 * time.Minute, "1H": time.Hour, "1500ms": 1500 * time.Millisecond,
		"999999h": maxAdvertised, "": 0, "-5": 0, "5 years": 0, "$timeout": 0,
	} {
		if got := parseTimeout(text); got != want {
			t.Errorf("%q is %s, not %s", text, got, want)
		}
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add(`<resource-agent name="a"><actions><action name="start" timeout="120s"/><action name="notify"/></actions></resource-agent>`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseMetadata(text).advertised("start"); got < 0 || got > maxAdvertised {
			t.Errorf("it advertises %s", got)
		}
	})
}
