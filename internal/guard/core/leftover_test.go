package core

import "testing"

// A new daemon would keep a copy that Hello shows as promoted under the open epoch.
func TestACopyThatIsFoundPromotedHasAnEpochOnlyToEndWith(t *testing.T) {
	s := newShell(t, Options{})
	for _, line := range []string{"start drbd", "done drbd running", "probe drbd", "done drbd promoted"} {
		s.do(line)
	}
	if epoch := s.g.Hello().Units["drbd"].Unit.Epoch; epoch != 0 || s.g.Clean() {
		t.Errorf("Hello shows epoch %d, and the guard is clean: %v", epoch, s.g.Clean())
	}
	s.do("probe drbd")
	s.do("done drbd running")
	if !s.g.Clean() {
		t.Error("it keeps the epoch, though it is a standby again")
	}
}

func TestAServiceThatEndsDuringAProbeIsNoLeftover(t *testing.T) {
	s := newShell(t, Options{})
	for _, line := range []string{"up db", "probe db", "ends db", "done db running"} {
		s.do(line)
	}
	s.play("disarm => ok disarm")
}

func TestWhatIsFoundAfterTheGuardsOwnStopIsStoppedAgain(t *testing.T) {
	s := newShell(t, Options{})
	for _, line := range []string{"up vip", "disarm", "killed vip", "done vip absent", "probe vip", "done vip running"} {
		s.do(line)
	}
	s.play("stop vip => run stop vip")
}
