package systemd

import (
	"strings"
	"testing"
)

func TestOnlyAClientKnownToDetachIsRefused(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/docker run -d image":                true,
		"/usr/bin/docker run --name db --rm -itd db":  true,
		"/bin/sh -c podman run --detach image; true":  true,
		"/usr/bin/docker compose -f db.yaml up -d":    true,
		"/usr/bin/docker start db":                    true,
		"/usr/bin/systemd-run /bin/app start":         true,
		"/usr/bin/docker start -a db":                 false,
		"/usr/bin/docker run --rm image app -d":       false,
		"/usr/bin/docker run --name db --rm image -d": false,
		"/usr/bin/systemd-run --scope /bin/app -d":    false,
		"/bin/app run -d":                             false,
	} {
		args := strings.Fields(line)
		s := readState(map[string]any{"Id": "it.service", "ExecStart": [][]any{{args[0], args}}})
		if got := s.detaches(); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
