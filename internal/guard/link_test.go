package guard

import (
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"smd/internal/guard/wire"
)

func TestARenewalOvertakesABacklogAndBreaksNoMessage(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var links []*link
	for _, fd := range ends {
		file := os.NewFile(uintptr(fd), "link")
		conn, err := net.FileConn(file)
		if err != nil {
			t.Fatal(err)
		}
		_ = file.Close()
		t.Cleanup(func() { _ = conn.Close() })
		links = append(links, newLink(conn.(*net.UnixConn)))
	}
	const starts = 5000
	client := &Client{link: links[0]}
	for id := range uint64(starts) {
		client.Send(wire.Request{ID: id, Op: wire.Arm, Domain: strings.Repeat("x", 1000)})
	}
	client.Send(wire.Request{Op: wire.Extend})
	var next uint64
	for range starts + 1 {
		r, err := receive[wire.Request](links[1])
		switch {
		case err != nil:
			t.Fatal(err)
		case r.Op == wire.Extend && next > starts/5:
			t.Errorf("the renewal has waited for %d requests", next)
		case r.Op != wire.Extend && r.ID != next:
			t.Fatalf("request %d comes in the place of %d", r.ID, next)
		case r.Op != wire.Extend:
			next++
		}
	}
}
