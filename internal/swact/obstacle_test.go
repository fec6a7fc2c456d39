package swact

import (
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/state"
)

// lostWithOneTry is a cluster whose holder c0 lost its lease an hour ago, and may be fenced for a minute.
func lostWithOneTry(t *testing.T, fence state.Fence, deviceCounts bool) Cluster {
	t.Helper()
	c := site(t, facts{"c0": "offline"})
	c.Now = state.Time(2 * time.Hour)
	device := &config.Fence{Agent: "fence_ipmilan"}
	c.Config.Nodes[0].Fence = device
	change := &state.Change{}
	c.View.Domains.Put(change, domain, state.Domain{
		Epoch: 1, Holder: "c0", Session: 99, LostAt: state.Time(time.Hour),
		Cover: state.Cover{Dirty: true, OneFenceTry: true, Protection: time.Minute},
	})
	c.View.Devices.Put(change, "c0", state.Device{Settings: device.Fingerprint(), Confirmed: deviceCounts})
	c.View.Fences.Put(change, "c0", fence)
	c.View = c.View.With(change)
	return c
}

func TestATakeoverWaitsForOneTryOfAFenceAndNoLonger(t *testing.T) {
	epochs := map[string]uint64{domain: 1}
	early, late := state.Time(time.Hour), state.Time(2*time.Hour-time.Second)
	for name, row := range map[string]struct {
		fence               state.Fence
		deviceCounts, waits bool
	}{
		"no attempt yet":            {state.Fence{}, true, true},
		"no attempt can be made":    {state.Fence{}, false, false},
		"a failure under the lease": {state.Fence{Phase: state.Failed, Session: 99, Epochs: epochs, Began: early}, true, true},
		"a failure after the lease": {state.Fence{Phase: state.Failed, Epochs: epochs, Began: late}, true, false},
		"a late attempt under way":  {state.Fence{Phase: state.Stopping, Epochs: epochs, Began: late}, true, true},
		"an abandoned attempt":      {state.Fence{Phase: state.Failed, Abandoned: true, Epochs: epochs, Began: late}, true, true},
		"retries past the wait":     {state.Fence{Phase: state.Stopping, Epochs: epochs, Began: early}, true, false},
	} {
		if _, waits := lostWithOneTry(t, row.fence, row.deviceCounts).Obstacle(); waits != row.waits {
			t.Errorf("%s: the takeover waits: %t", name, waits)
		}
	}
}

func TestASpareThatNobodyCouldFenceWaitsForNoTry(t *testing.T) {
	c := lostWithOneTry(t, state.Fence{}, true)
	change := &state.Change{}
	c.View.Sessions.Put(change, "c0", state.Session{ID: 7})
	c.View.Sessions.Delete(change, "c1")
	c.View.Sessions.Delete(change, "c2")
	c.View = c.View.With(change)
	if o, _ := c.Obstacle(); o.FenceOwed {
		t.Error(o.Why)
	}
}

func TestAnyControllerMakesATryThatIsOverdue(t *testing.T) {
	c := lostWithOneTry(t, state.Fence{}, true)
	for now, tries := range map[state.Time]bool{state.Time(time.Hour + time.Second): false, c.Now: true} {
		f := Fencing{Config: c.Config, View: c.View, Now: now, Target: c.Config.Nodes[0]}
		if d := f.Decide(Executor{Node: "c2", Session: c.View.Sessions.Value("c2").ID}); (d.Change != nil) != tries {
			t.Errorf("at %s, the second in line tries: %t", time.Duration(now), !tries)
		}
	}
}
