package agent

import "testing"

func TestDRBDIsInStepOnlyIfEveryPeersDiskIsUpToDate(t *testing.T) {
	for states, want := range map[string]bool{
		"disk:UpToDate peer-disk:UpToDate":                        true,
		"peer-disk:UpToDate peer-disk:Diskless peer-client:yes":   true,
		"peer-disk:UpToDate peer-disk:Diskless peer-client:no":    false,
		"disk:UpToDate peer-disk:UpToDate peer-disk:Diskless":     false,
		"disk:UpToDate peer-disk:UpToDate peer-disk:Inconsistent": false,
		"disk:UpToDate peer-disk:DUnknown":                        false,
		"disk:UpToDate peer-disk:Diskless":                        false,
		"disk:UpToDate":                                           false,
	} {
		if got := drbdInStep(states); got != want {
			t.Errorf("%s: got %v", states, got)
		}
	}
}
