package support

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/config"
)

func TestEverySecretOfAConfigIsMaskedWhereverItTurnsUp(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"env": "\ufeffexport DB_PASS=\"from-env-file\"\r\nLEVEL=debug\r\n", "bmc": "from-param-file\r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Parse("smd.yaml", []byte(strings.ReplaceAll(`
cluster: edge # from-comment
nodes:
  - {name: a, vars: {pw: per-node}, fence: {agent: fence_x, params: {ip: bmc-a}, param_files: {password: DIR/bmc}}}
groups:
  - name: g
    services:
      - name: db
        exec:
          command: [db, --password, by-flag, --api-key=by-equals, --port, "5432"]
          env: {DB_PASSWORD: "${node.pw}", LICENCE: long-and-unnamed, LOG: info, HOME: /var/lib/postgresql}
          env_file: DIR/env
        health: [{http: "http://probe:in-url@127.0.0.1/"}]
`, "DIR", dir)))
	if err != nil {
		t.Fatal(err)
	}
	m := NewMasker(cfg)
	described, err := m.JSON(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range []string{"per-node", "from-env-file", "from-param-file", "by-flag", "by-equals", "long-and-unnamed", "in-url"} {
		if got := m.Text("it said <" + secret + ">"); got != "it said <***>" {
			t.Errorf("got %q", got)
		}
		if strings.Contains(string(described), secret) {
			t.Errorf("the config shows %s", secret)
		}
	}
	for _, private := range []string{"from-comment", "bmc-a", "info", "postgresql"} {
		if strings.Contains(string(described), private) {
			t.Errorf("the config shows %s", private)
		}
	}
	if line := "info: debug log in /var/lib/postgresql, port 5432"; m.Text(line) != line {
		t.Errorf("an ordinary line became %q", m.Text(line))
	}
}

func TestWhatLooksLikeASecretIsMasked(t *testing.T) {
	for in, want := range map[string]string{
		"dsn postgres://app:p@ss@db/x":    "dsn postgres://app:***@db/x",
		"DB_PASSWORD=abc next":            "DB_PASSWORD=*** next",
		`{"token": "a b", "n": 1}`:        `{"token": ***, "n": 1}`,
		"Authorization: Bearer eyJh.bGci": "Authorization: Bearer ***",
		"run --db-password abc -v":        "run --db-password *** -v",
		"-----BEGIN EC PRIVATE KEY-----\nAA\n-----END EC PRIVATE KEY-----\n": "-----BEGIN EC PRIVATE KEY-----***\n",
		"the check passed: 3 tokens left":                                    "the check passed: 3 tokens left",
	} {
		if got := NewMasker().Text(in); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}
