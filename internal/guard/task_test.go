package guard_test

import (
	"os"
	"testing"
	"time"

	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
)

func task(d *Daemon, id, script string) *wire.Task {
	return &wire.Task{ID: id, Command: []string{"sh", "-c", "cd " + d.Dir + "; " + script}, Timeout: time.Minute}
}

func TestTaskRunsOnceAcrossDaemons(t *testing.T) {
	d := armed(t)
	run := wire.Request{Op: wire.Run, Task: task(d, "t", `echo ran >>runs; until [ -e go ]; do sleep 0.01; done; echo $A; echo oops >&2; exit 3`)}
	run.Task.Env = []string{"A=out"}
	d.Ask(run)
	d.File("runs")
	_ = d.Close()
	d.Connect()
	if err := os.WriteFile(d.Dir+"/go", nil, 0o600); err != nil || len(d.Hello.Tasks) != 1 {
		t.Fatal(err, d.Hello.Tasks)
	}
	for range 2 {
		if r := d.Call(run).Task; r.Status != 3 || r.Stdout != "out\n" || len(r.Output) != len("out\noops\n") {
			t.Errorf("got %+v", r)
		}
	}
	d.Call(wire.Request{Op: wire.Forget, Task: run.Task})
	d.Call(run)
	if runs := d.File("runs"); runs != "ran\nran" {
		t.Errorf("want one run before Forget and one after, got %q", runs)
	}
}

func TestTaskIsDeadBeforeItsReply(t *testing.T) {
	for name, end := range map[string]func(*Daemon, *wire.Task){
		"timeout": nil,
		"lapse":   func(d *Daemon, _ *wire.Task) { d.Extend(0) },
		"forget":  func(d *Daemon, spec *wire.Task) { d.Ask(wire.Request{Op: wire.Forget, Task: spec}) },
	} {
		t.Run(name, func(t *testing.T) {
			d := armed(t)
			spec := task(d, "t", escape+"sleep 120")
			spec.Session = d.Session()
			if end == nil {
				spec.Timeout = 2 * time.Second
			}
			id := d.Ask(wire.Request{Op: wire.Run, Task: spec})
			orphan := d.PID("orphan")
			if end != nil {
				end(d, spec)
			}
			if e := d.Reply(id); e.Task.Status != -1 || e.Task.TimedOut != (end == nil) || (e.Refused == "") != (end == nil) {
				t.Errorf("got %+v, %+v", e, e.Task)
			}
			wantDead(t, orphan)
		})
	}
}
