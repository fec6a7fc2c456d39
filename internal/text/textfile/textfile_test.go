package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestASecretReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, saved := range map[string]string{
		"bare":    " pä ss",
		"unix":    " pä ss\n",
		"padded":  " pä ss\n \t\n\n  ",
		"windows": "\ufeff pä ss\r\n",
		"utf-16":  "\xff\xfe \x00p\x00\xe4\x00 \x00s\x00s\x00\r\x00\n\x00",
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadSecret(path); err != nil || got != " pä ss" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestASecretKeepsItsOwnSpacesAndLines(t *testing.T) {
	const secret = "first\n\nlast "
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(secret+"\n \n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadSecret(path); err != nil || got != secret {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBytesThatAreNotUTF8AreKept(t *testing.T) {
	const latin1 = "p\xe4ss"
	if got := Decode([]byte(latin1)); got != latin1 {
		t.Errorf("got %q", got)
	}
}

func TestAPipeAndALargeFileAreRefused(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	large := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(large, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{pipe: "not a regular file", large: "larger than 4 bytes"} {
		if _, err := Read(path, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
