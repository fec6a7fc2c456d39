//go:build chaos

// Package drivers tests the guard's drivers against the real kernel, agents and systemd.
package drivers

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"smd/internal/guard/guardtest"
	"smd/internal/testenv"
)

const insideVar = "SMD_TEST_INSIDE"

func TestMain(m *testing.M) {
	guardtest.MainIfGuard()
	os.Exit(m.Run())
}

// rerun reports whether this is the copy of the test that runs in a sandbox.
// Otherwise it runs that copy, by the command that enter makes of its arguments.
func rerun(t *testing.T, enter func(args ...string) *exec.Cmd) bool {
	t.Helper()
	if os.Getenv(insideVar) != "" {
		return true
	}
	testenv.Root(t)
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	out, err := enter("env", insideVar+"=1", self, "-test.v", "-test.timeout=3m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$").CombinedOutput()
	switch {
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	case !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("the test did not run:\n%s", out)
	}
	return false
}

// isolated is rerun with a network, processes, mounts and a /run of the test's own.
func isolated(t *testing.T) bool {
	t.Helper()
	return rerun(t, func(args ...string) *exec.Cmd {
		// The shell stays as PID 1, to reap.
		const setUp = `mount -t tmpfs run /run && mount -t tmpfs -o mode=1777 shm /dev/shm && ip link set lo up && "$@"; exit $?`
		return exec.Command("unshare", append([]string{"--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", setUp, "sh"}, args...)...)
	})
}

// sh runs a script, which must succeed, and returns its output.
func sh(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func armed(t *testing.T) *guardtest.Daemon {
	d := guardtest.Start(t)
	d.Arm()
	return d
}
