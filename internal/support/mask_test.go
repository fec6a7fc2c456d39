package support

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/api"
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

func TestArgumentsAreMaskedUnlessKnownToBeHarmless(t *testing.T) {
	cfg, err := config.Parse("smd.yaml", []byte(`
cluster: edge
nodes: [{name: alpha}]
hooks: [{name: h, on: after-lock, command: [curl, -u, "user:SECRET01", "https://chat.example/hooks/SECRET02"]}]
groups:
  - name: g
    services:
      - name: db
        exec:
          command: [/opt/db, -pSECRET03, -a, SECRET04, "user:SECRET05@tcp(db)/x", SECRET06, --pin=SECRET07, /SECRET08, -b, -SECRET09,
            SECRET10==, --port, "5432", --config=/etc/db.conf, alpha, start]
          env: {OPTS: "-v -pSECRET11", DSN: "u:SECRET12@tcp(db)/x", X: SECRET13}
        health:
          - exec: [sh, -c, "redis-cli -a 'SECRET14' ping && PW=SECRET15 login SECRET16"]
          - http: "http://SECRET17@127.0.0.1/health?k=SECRET18"
`))
	if err != nil {
		t.Fatal(err)
	}
	m := NewMasker(cfg)
	m.LearnPlan(api.Strategy{Steps: []api.StrategyStep{{Undo: &api.StrategyAction{Command: []string{"patch", "SECRET19"}}}}})
	described, err := m.JSON(cfg)
	if err != nil || strings.Contains(string(described), "SECRET") {
		t.Errorf("the config is %s, %v", described, err)
	}
	for i := 1; i <= 19; i++ {
		secret := strings.NewReplacer("SECRET02", "https://chat.example/hooks/SECRET02", "SECRET08", "/SECRET08", "SECRET09", "-SECRET09", "SECRET10", "SECRET10==").
			Replace(fmt.Sprintf("SECRET%02d", i))
		if got := m.Text("it said <" + secret + ">"); got != "it said <***>" {
			t.Errorf("got %q", got)
		}
	}
	for _, useful := range []string{`"/opt/db"`, `"-p***"`, `"--pin=***"`, `"5432"`, `"--config=/etc/db.conf"`, `"start"`, `"curl"`} {
		if !strings.Contains(string(described), useful) {
			t.Errorf("the config lacks %s", useful)
		}
	}
}

func TestACommandThatNoConfigNamesIsMaskedInALog(t *testing.T) {
	for in, want := range map[string]string{
		"root 812 mysql -uroot -pabc db":             "root 812 mysql -u*** -p*** db",
		"+ mysql -p'a b' -h 10.0.0.1":                "+ mysql -p*** -h 10.0.0.1",
		"+ redis-cli -a abc ping":                    "+ redis-cli -a *** ping",
		"+ redis-cli -v -a 'a b' ping":               "+ redis-cli -v -a *** ping",
		"curl -u user:abc --port 80 --pin=1234":      "curl -u *** --port 80 --pin=***",
		`args ["redis-cli", "-a", "abc"]`:            `args ["redis-cli", "-a", ***]`,
		`args ["redis-cli","-a","abc"]`:              `args ["redis-cli","-a",***]`,
		"open user:a/b@c@tcp(db)/x failed":           "open user:***@tcp(db)/x failed",
		"GET https://abc@git/x?sig=abc&n=1":          "GET https://***@git/x?sig=***&n=***",
		"POST https://chat/hooks/0123456789abcdefgh": "POST https://chat/hooks/***",
		"use --force to go on; see after-lock":       "use --force to go on; see after-lock",
		"smd node confirm-down a --epoch 12":         "smd node confirm-down a --epoch 12",
	} {
		if got := NewMasker().Text(in); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}

func TestTheArgumentsOfAReplicasCommandsAreMasked(t *testing.T) {
	cfg, err := config.Parse("smd.yaml", []byte(`
cluster: edge
nodes: [{name: a}]
groups:
  - name: g
    services:
      - name: db
        exec: {command: [db]}
        replica:
          promote: [db-cli, -a, in-promote]
          follow: [db-cli, -a, in-follow]
          position: [db-cli, -a, in-position]
`))
	if err != nil {
		t.Fatal(err)
	}
	m := NewMasker(cfg)
	described, err := m.JSON(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range []string{"in-promote", "in-follow", "in-position"} {
		if strings.Contains(string(described), secret) {
			t.Errorf("the config shows %s", secret)
		}
		if got := m.Text("it said " + secret); got != "it said ***" {
			t.Errorf("got %q", got)
		}
	}
}
