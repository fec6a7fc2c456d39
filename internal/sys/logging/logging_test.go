package logging

import (
	"bytes"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestAHungLogMakesNobodyWait(t *testing.T) {
	r, w := io.Pipe()
	logger, flush, _ := New(w, "json", slog.LevelInfo)
	for range 2 * backlog {
		logger.Info("a line")
	}
	go func() { flush(); w.Close() }()
	if text, _ := io.ReadAll(r); !strings.Contains(string(text), `"msg":"lines of the log were dropped`) {
		t.Error("the log does not say, in its own format, that lines are missing")
	}
}

func TestTheJournalGetsAPriorityAndOneLine(t *testing.T) {
	t.Setenv("JOURNAL_STREAM", "1:2")
	var out bytes.Buffer
	logger, flush, _ := New(&out, "text", slog.LevelInfo)
	logger.Warn("two\n<0>lines")
	flush()
	if want := "<4>msg=\"two\\n<0>lines\"\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
