package output

import (
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestAnArchiveIsBoundedAndRepeatsNothingThatIsInMemory(t *testing.T) {
	archive := Archive(t.TempDir() + "/output")
	var lines []Line
	for i := range 900 {
		lines = append(lines, Line{Time: time.Unix(int64(i), 0), Text: strings.Repeat("x", 1000)})
	}
	for _, batch := range [][]Line{lines[:400], lines[400:600], lines[600:700], lines[700:]} {
		if err := archive.Add("app", batch); err != nil {
			t.Fatal(err)
		}
	}
	older, newer := archive.files("app")
	for _, path := range []string{older, newer} {
		if info, err := os.Stat(path); err != nil || info.Size() > MaxFile {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	got := archive.Before("app", lines[890:])
	if len(got) != 290 || !got[len(got)-1].Time.Equal(lines[889].Time) {
		t.Errorf("got %d lines", len(got))
	}
}

func TestAFollowerGetsEachLineOnceThroughAnUpgradeToo(t *testing.T) {
	log, follower := &Log{}, NewFollower("disk")
	log.Follow("app", follower)
	log.Note("first")
	follower.Take()
	log.Note("second")
	saved, thaw := log.Freeze()
	thaw()
	log, _ = Restore(saved)
	follower = NewFollower("disk")
	log.Follow("app", follower)
	follower.Await(time.Minute)
	if lines := follower.Take()["app"]; len(lines) != 1 || lines[0].Text != "second" || follower.Behind() {
		t.Errorf("got %v", lines)
	}
}

func FuzzATornArchive(f *testing.F) {
	f.Add([]byte("2030-01-01T00:00:00Z whole\n\x00\x002030-01-01T00:00:01Z after a hole\n2030-01-"))
	archive := Archive(f.TempDir())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, path := archive.files("app")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, line := range archive.Before("app", nil) {
			if !utf8.ValidString(line.Text) || strings.Contains(line.Text, "\n") {
				t.Errorf("got %q", line.Text)
			}
		}
	})
}
