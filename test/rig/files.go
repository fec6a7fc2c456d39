package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"smd/internal/testenv"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// RepoFile returns the full path of a file of the repository.
func RepoFile(tb testing.TB, name string) string {
	tb.Helper()
	root, err := moduleRoot()
	Must(tb, err)
	return filepath.Join(root, name)
}

// RepoText returns what a file of the repository holds.
func RepoText(tb testing.TB, name string) string {
	tb.Helper()
	return ReadFile(tb, RepoFile(tb, name))
}

// ShippedFile returns the path of a file of the repository that users get as it is, such
// as a script. The compiler's overlay does not reach those, so a mutant's is looked up here.
func ShippedFile(tb testing.TB, name string) string {
	tb.Helper()
	if path := os.Getenv("SMD_TEST_OVERLAY"); path != "" {
		text, err := os.ReadFile(path)
		Must(tb, err)
		var overlay struct{ Replace map[string]string }
		Must(tb, json.Unmarshal(text, &overlay))
		if broken, found := overlay.Replace[name]; found {
			return broken
		}
	}
	return RepoFile(tb, name)
}

// ExampleGroups returns the groups key of a shipped config, and all that follows it.
func ExampleGroups(tb testing.TB, name string) string {
	tb.Helper()
	_, groups, found := strings.Cut(ReadFile(tb, ShippedFile(tb, name)), "\ngroups:")
	if !found {
		tb.Fatalf("%s has no groups", name)
	}
	return "groups:" + groups
}

// ReadFile returns what a file holds. The file must exist.
func ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	text, err := os.ReadFile(path)
	Must(tb, err)
	return string(text)
}

// Exists reports whether there is a file at a path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// PostgreSQLBin returns the directory with the programs of Debian's PostgreSQL, which the test needs.
func PostgreSQLBin(tb testing.TB) string {
	tb.Helper()
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres") // the pattern is well formed
	if len(servers) == 0 {
		testenv.Missing(tb, "Debian's postgresql")
	}
	return filepath.Dir(servers[len(servers)-1])
}

// Path returns the full path of a file in the cluster's directory.
func (c *Cluster) Path(name string) string { return filepath.Join(c.Dir, name) }

// WriteFile writes a file in the cluster's directory, and returns its path. It fills
// in the words that Options.Config lists. A text that starts with #! is executable.
func (c *Cluster) WriteFile(name, text string) string {
	c.tb.Helper()
	if strings.Contains(text, "$SMD ") || strings.Contains(text, "$SMD,") {
		text = strings.NewReplacer("$SMD ", Binary(c.tb)+" ", "$SMD,", Binary(c.tb)+",").Replace(text)
	}
	text = strings.NewReplacer("$STANDIN", c.Standin, "$VIP6", c.VIP6, "$VIP", c.VIP, "$CLIENT", c.Client.IP, "$DIR", c.Dir).Replace(text)
	mode := "644"
	if strings.HasPrefix(text, "#!") {
		mode = "755"
	}
	// Written by another process: here, a parallel test's fork could hold the file open, and running it would fail.
	cmd := exec.Command("sh", "-c", `install -D -m "$1" /dev/stdin "$2.new" && mv "$2.new" "$2"`, "-", mode, c.Path(name))
	cmd.Stdin = strings.NewReader(text)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.tb.Fatalf("cannot write %s: %v: %s", name, err, out)
	}
	return c.Path(name)
}

// Written returns what a file in the cluster's directory holds, or "" if nothing has written it yet.
func (c *Cluster) Written(name string) string {
	text, _ := os.ReadFile(c.Path(name))
	return string(text)
}

// AwaitFile waits until the cluster's directory has a file.
func (c *Cluster) AwaitFile(what, name string) {
	c.tb.Helper()
	c.Eventually(what, func() bool { return Exists(c.Path(name)) })
}

// WriteAgent writes the OCF agent test:NAME, as WriteFile does, and has every node look for agents there.
func (c *Cluster) WriteAgent(name, text string) {
	c.tb.Helper()
	c.WriteFile("ocf/resource.d/test/"+name, text)
	for _, n := range c.Nodes {
		n.Env = append(n.Env, "OCF_ROOT="+c.Path("ocf"))
	}
}
