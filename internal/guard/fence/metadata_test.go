package fence

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
	"smd/internal/testenv"
)

// recorded wraps one of Debian's agents. Only its metadata is the real one's, unless it is fence_dummy.
func recorded(t *testing.T, name string) (config.Fence, func() string) {
	t.Helper()
	program := testenv.Program(t, name)
	action := "exit 2"
	if name == "fence_dummy" {
		action = `echo "$input" | ` + program
	}
	spec, input := device(t, action, action)
	script, err := os.ReadFile(spec.Agent)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Replace(string(script), "esac", `*action=metadata) echo "$input" | `+program+";;\nesac", 1)
	if err := os.WriteFile(spec.Agent, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return spec, input
}

func TestAnAgentThatCannotConfirmAPowerOffIsNotUsed(t *testing.T) {
	for name, want := range map[string]string{
		"fence_scsi": "is a fabric fence", "fence_mpath": "is a fabric fence", "fence_brocade": "is a fabric fence",
		"fence_kdump": "has no status action", "fence_heuristics_ping": "has no status action", "fence_rcd_serial": "has no off action",
	} {
		spec, input := recorded(t, name)
		for _, action := range []Action{Test, Off} {
			if a := (Request{Node: "c0", Device: spec, Action: action}).Do(t.Context()); a.OK || a.On || !strings.Contains(a.Outcome, want) {
				t.Errorf("%s of %s gave %+v, want %q", action, name, a, want)
			}
		}
		if got := input(); got != "action=metadata\naction=metadata\n" {
			t.Errorf("%s read %q", name, got)
		}
	}
}

func TestAPowerFenceGetsNoTimeoutsOfItsOwn(t *testing.T) {
	spec, input := recorded(t, "fence_ipmilan")
	if a := (Request{Node: "c0", Device: spec, Action: Test}).Do(t.Context()); !a.OK || a.On || !strings.Contains(input(), "disable_timeout=1\n") {
		t.Errorf("got %+v, and the agent read %q", a, input())
	}
	spec.Params = map[string]string{"disable_timeout": "0"}
	Request{Node: "c0", Device: spec, Action: Test}.Do(t.Context())
	if !strings.HasSuffix(input(), "action=metadata\ndisable_timeout=0\nnodename=c0\naction=status\n") {
		t.Errorf("the operator's choice was overridden: %q", input())
	}
}

func TestAFenceAfterATestDoesNotAskForMetadata(t *testing.T) {
	t.Setenv(wire.DirVariable, t.TempDir())
	spec, input := recorded(t, "fence_dummy")
	power := filepath.Join(t.TempDir(), "power")
	if err := os.WriteFile(power, []byte("on"), 0o600); err != nil {
		t.Fatal(err)
	}
	spec.Params = map[string]string{"status_file": power}
	do := func(action Action) Answer { return Request{Node: "c0", Device: spec, Action: action}.Do(t.Context()) }
	if test, off := do(Test), do(Off); !test.On || !off.OK || off.On {
		t.Errorf("the test gave %+v, and the fence %+v", test, off)
	}
	if strings.Count(input(), "action=metadata") != 1 || strings.Count(input(), "disable_timeout=1") != 3 {
		t.Errorf("the agent read %q", input())
	}
	fabric, _ := recorded(t, "fence_scsi")
	if err := os.Rename(fabric.Agent, spec.Agent); err != nil {
		t.Fatal(err)
	}
	if a := do(Off); a.OK {
		t.Errorf("a replaced agent was taken for the old one: %+v", a)
	}
}

func TestEachCallHasTheWholeTimeout(t *testing.T) {
	spec, _ := device(t, "sleep 1.1", "sleep 1.1; exit 2")
	spec.Timeout = 2 * time.Second
	if a := (Request{Node: "c0", Device: spec, Action: Off}).Do(t.Context()); !a.OK {
		t.Errorf("got %+v", a)
	}
}

func TestTheTimeoutEndsTheAgentsHelpersToo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pid")
	spec, _ := device(t, "sleep 20 & echo $! >"+file+"; wait", "exit 2")
	spec.Timeout = time.Second
	if a := (Request{Node: "c0", Device: spec, Action: Off}).Do(t.Context()); a.OK {
		t.Errorf("got %+v", a)
	}
	text, _ := os.ReadFile(file)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	for end := time.Now().Add(5 * time.Second); !proc.Ended(pid); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("the helper runs on")
		}
	}
}
