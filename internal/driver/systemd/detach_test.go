package systemd

import (
	"strings"
	"testing"
)

func TestOnlyAClientKnownToDetachIsRefused(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/docker run -d image":                                    true,
		"/usr/bin/docker run --name db --rm -itd db":                      true,
		"/bin/sh -c podman run --detach image; true":                      true,
		"/usr/bin/docker compose -f db.yaml up -d":                        true,
		"/usr/bin/docker start db":                                        true,
		"/usr/bin/systemd-run /bin/app start":                             true,
		"/usr/bin/docker start -a db":                                     false,
		"/usr/bin/docker run --rm image app -d":                           false,
		"/usr/bin/docker run --name db --rm image -d":                     false,
		"/usr/bin/systemd-run --wait /bin/app":                            true,
		"/usr/bin/docker run -dp 80:80 image":                             true,
		"/usr/bin/docker compose up web":                                  false,
		"/usr/bin/docker run -v /var/lib/docker image start":              false,
		"/usr/bin/docker run -uadmin image":                               false,
		"/bin/sh -c cd /srv;docker run --rm migrate && docker run -d app": true,
		`/bin/sh -c docker run -e "A=b c" -d image`:                       true,
		`/bin/sh -c docker run image sh -c "a; docker start b"`:           false,
		"/bin/app run -d":                                                 false,
	} {
		args := split(line)
		s := readState(map[string]any{"Id": "it.service", "ExecStart": [][]any{{args[0], args}}})
		if got := s.detaches(); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

// split keeps a shell's script in one argument.
func split(line string) []string {
	if script, found := strings.CutPrefix(line, "/bin/sh -c "); found {
		return []string{"/bin/sh", "-c", script}
	}
	return strings.Fields(line)
}

func commandOf(line string) command { return command{path: split(line)[0], args: split(line)} }

func TestOnlyAScriptThatGoesOnHidesItsClientsStatus(t *testing.T) {
	for line, want := range map[string]bool{
		"/bin/sh -c docker run image; docker rm db":     true,
		"/bin/sh -c docker run image 2>&1 | logger":     true,
		"/bin/sh -c docker run image || true":           true,
		"/bin/sh -c docker rm -f db; docker run image;": false,
		"/bin/sh -c docker run image && echo ended":     false,
		`/bin/sh -c exec docker run image sh -c "a; b"`: false,
		"/usr/bin/docker run image sh -c a;b":           false,
		"/bin/sh -c app; true":                          false,
	} {
		if got := commandOf(line).hidesStatus(); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestOnlyAStopOrAForcedRemovalEndsAContainer(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/docker rm -f db":                true,
		"/bin/sh -c docker stop db; docker rm db": true,
		"/usr/bin/docker compose -f db.yaml down": true,
		"/usr/bin/docker compose -f db.yaml rm":   false,
		"/bin/sh -c docker rm db; rm -f /run/db":  false,
		"/usr/local/bin/announce stop":            false,
	} {
		if got := commandOf(line).endsContainer("docker"); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
