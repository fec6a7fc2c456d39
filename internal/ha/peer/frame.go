package peer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// MaxMessage is the size of the largest request or reply.
const MaxMessage = 256 << 20

const headerSize = 4 + 8 + 1

// The kinds of a reply. The kind of a request is its method.
const (
	replyOK byte = iota
	replyError
)

type frame struct {
	id   uint64
	kind byte
	body []byte
}

func (f frame) encode() []byte {
	data := make([]byte, headerSize, headerSize+len(f.body))
	binary.BigEndian.PutUint32(data, uint32(len(f.body)))
	binary.BigEndian.PutUint64(data[4:], f.id)
	data[12] = f.kind
	return append(data, f.body...)
}

func readFrame(r io.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{id: binary.BigEndian.Uint64(header[4:]), kind: header[12]}
	size := binary.BigEndian.Uint32(header[:])
	if size > MaxMessage {
		return frame{}, tooLarge(int(size))
	}
	if size <= 64<<10 {
		f.body = make([]byte, size)
		_, err := io.ReadFull(r, f.body)
		return f, err
	}
	// Memory follows the bytes that came, not the size that was claimed.
	var body bytes.Buffer
	_, err := io.CopyN(&body, r, int64(size))
	f.body = body.Bytes()
	return f, err
}

func tooLarge(size int) error {
	return fmt.Errorf("a message of %d bytes is above the limit of %d", size, MaxMessage)
}
