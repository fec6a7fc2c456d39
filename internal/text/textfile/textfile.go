// Package textfile reads files that people write, as their editors save them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSecret is the size of the largest file that ReadSecret accepts.
const MaxSecret = 64 << 10

// Decode turns bytes into text. They are UTF-8, unless a byte order mark says UTF-16.
func Decode(data []byte) string {
	// These decoders replace what they cannot read, and never fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(decoded)
}

// Read returns the text of a regular file of at most limit bytes.
// It refuses a pipe or a device, which could keep the caller waiting for ever.
func Read(path string, limit int64) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return "", fmt.Errorf("%s is larger than %d bytes", path, limit)
	}
	return Decode(data), err
}

// ReadSecret returns the password or key in a file, without the line end and the blank lines that editors add.
// Spaces on the secret's own line stay, since they may be part of it.
func ReadSecret(path string) (string, error) {
	secret, err := Read(path, MaxSecret)
	end := len(strings.TrimRight(secret, " \t\r\n"))
	if i := strings.IndexAny(secret[end:], "\r\n"); i >= 0 {
		secret = secret[:end+i]
	}
	return secret, err
}
