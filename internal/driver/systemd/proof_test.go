package systemd

import "testing"

func TestAUnitThatSystemdPutsDownHasEndedUnaskedUnlessItsStopHadBegun(t *testing.T) {
	for _, c := range []struct {
		result   string
		stopKind int32
		want     bool
	}{
		{result: "oom-kill", want: true},
		{result: "watchdog", want: true},
		{result: "oom-kill", stopKind: exited},
		{result: "watchdog", stopKind: exited},
		{result: "timeout"},
	} {
		stop := make([]any, 10)
		stop[8] = c.stopKind
		s := readState(map[string]any{"ActiveState": "failed", "Result": c.result, "ExecStop": [][]any{stop}})
		if got := s.endedUnasked(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnOOMKillMayHaveHitOnlyAWrappedClient(t *testing.T) {
	for line, want := range map[string]bool{"/usr/bin/docker run image": false, "/bin/sh -c docker run image": true} {
		args := split(line)
		p := part{state: readState(map[string]any{"ExecStart": [][]any{{args[0], args}}, "KillMode": signalAll})}
		if how := p.abandons(ending{"oom-kill", "exited", "0"}, p.startsClient()); (how != "") != want {
			t.Errorf("%s: got %q", line, how)
		}
	}
}
