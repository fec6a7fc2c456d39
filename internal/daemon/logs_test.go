package daemon

import (
	"testing"

	"smd/internal/api"
)

// The port for peers opens before there is an engine.
func TestAPeerThatAsksForLogsEarlyIsToldToWait(t *testing.T) {
	d := &daemon{started: make(chan struct{})}
	if _, err := d.localLogs(t.Context(), api.LogQuery{Service: "app"}); api.CodeOf(err) != api.Unavailable {
		t.Errorf("got %v", err)
	}
}
