package guard_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "smd/internal/guard/guardtest"
	"smd/internal/sys/proc"
)

func TestMain(m *testing.M) {
	MainIfGuard()
	os.Exit(m.Run())
}

// armed makes the test a parallel one, and gives it a guard with an open epoch.
func armed(t *testing.T) *Daemon {
	t.Parallel()
	d := Start(t)
	d.Arm()
	return d
}

// armedOld is like armed, but its guard runs an older program until upgrade is called.
func armedOld(t *testing.T) (d *Daemon, upgrade func()) {
	t.Parallel()
	d = New(t)
	upgrade = d.StartOldGuard()
	d.Arm()
	return d, upgrade
}

// eachContainment runs a test with cgroups, where the machine allows them, and without.
func eachContainment(t *testing.T, test func(*testing.T, *Daemon)) {
	for name, off := range map[string]string{"default": "", "no cgroups": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(proc.NoCgroupsVar, off)
			d := Start(t)
			d.Arm()
			test(t, d)
		})
	}
}

// escape leaves a process that has another session, no parent, no environment and no output.
const escape = `(setsid env -i sh -c 'trap "" TERM; echo $$ >orphan; exec sleep 120' >/dev/null 2>&1 &); `

// idle notes its process ID in the file pid, and waits.
const idle = "echo $$ >pid; exec sleep 120"

// stubborn notes its process ID in the file stubborn, and ignores SIGTERM.
const stubborn = `trap "" TERM; echo $$ >stubborn; exec sleep 120`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	// A child forked while the file is open for writing would make running it fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func wantDead(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if Alive(pid) {
			t.Errorf("process %d still runs", pid)
		}
	}
}

func awaitJournal(t *testing.T, d *Daemon, service string) {
	t.Helper()
	Eventually(t, service+" is in the journal", func() bool {
		journal, _ := os.ReadFile(d.Options.Socket + ".guard/journal")
		return strings.Contains(string(journal), `"Name":"`+service+`"`)
	})
}
