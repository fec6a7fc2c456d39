package peer

import (
	"bytes"
	"testing"
)

func FuzzReadFrame(f *testing.F) {
	f.Add(frame{id: 1, kind: 2, body: []byte("body")}.encode())
	f.Add(bytes.Repeat([]byte{0xff}, headerSize))
	f.Add(bytes.Repeat([]byte{0x0f}, headerSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := readFrame(bytes.NewReader(data)); err == nil && !bytes.HasPrefix(data, got.encode()) {
			t.Fatalf("%x was read as %+v", data, got)
		}
	})
}
