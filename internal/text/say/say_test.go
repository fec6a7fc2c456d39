package say

import "testing"

func TestNearest(t *testing.T) {
	keys := []string{"name", "needs", "after", "start_timeout", "stop_timeout", "health", "ip"}
	for word, want := range map[string]string{
		"naem": "name", "need": "needs", "startTimeout": "start_timeout", "stop-timeout": "stop_timeout",
		"healthcheck": "health", "Name": "name", "colour": "", "x": "", "": "",
	} {
		if got := Nearest(word, keys); got != want {
			t.Errorf("%q gave %q, want %q", word, got, want)
		}
	}
}

func TestCount(t *testing.T) {
	for want, got := range map[string]string{
		"0 jobs":      Count(0, "job"),
		"1 job":       Count(1, "job"),
		"2 more jobs": Count(2, "more job"),
		"1 witness":   Count(1, "witness"),
		"2 witnesses": Count(2, "witness"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
