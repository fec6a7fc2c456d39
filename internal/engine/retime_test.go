package engine

import (
	"strings"
	"testing"
	"time"

	"smd/internal/config"
)

func TestRaftRestartsUnderTheLongerOfTwoLeases(t *testing.T) {
	a := newAsker(t)
	retime := func(preset string) {
		source, _, _ := strings.Cut(a.File.Source, "timing:")
		cfg, err := config.Parse("test", []byte(source+"timing: "+preset+"\n"))
		if err != nil {
			t.Fatal(err)
		}
		a.configs.version = 1
		a.useConfig(Prepare("a", cfg), 2)
	}
	retime("wan")
	if got := a.electionTimeout(); got != 200*time.Millisecond || a.keepsLongerLease(10*time.Second) {
		t.Errorf("the election timeout is %s before the leases are longer", got)
	}
	a.now = a.now.Add(4 * time.Second)
	if got := a.electionTimeout(); got != time.Second {
		t.Errorf("the election timeout stays %s", got)
	}

	retime("default")
	if got := a.electionTimeout(); got != 200*time.Millisecond || !a.keepsLongerLease(2*time.Second) {
		t.Errorf("the lease is shortened before Raft has restarted with %s", got)
	}
	a.now = a.now.Add(4 * time.Second)
	if a.keepsLongerLease(2 * time.Second) {
		t.Error("the lease stays long")
	}
}
