package swact

import (
	"testing"
	"time"

	"smd/internal/state"
)

// introductions lists every state of a node, in each of some related and unrelated clusters.
func introductions() (all []Introduction) {
	first := state.Lineage{ID: "m", Founded: 100}
	for _, l := range []state.Lineage{
		first, first.Successor("a"), first.Successor("z"), first.Copy("c", time.Unix(300, 0)),
		first.Successor("a").Copy("d", time.Unix(300, 0)), {ID: "b", Founded: 200}, {ID: "y"},
	} {
		for _, quorum := range []bool{false, true} {
			all = append(all,
				Introduction{Lineage: l, Quorum: quorum},
				Introduction{Lineage: l, Quorum: quorum, Running: true},
				Introduction{Lineage: l, Quorum: quorum, InService: true},
				Introduction{Lineage: l, Quorum: quorum, InService: true, Running: true},
				Introduction{Lineage: l, Quorum: quorum, InService: true, Running: true, Active: true})
		}
	}
	return all
}

func TestTwoClustersNeverBothClaimAndNeverBothStop(t *testing.T) {
	for _, a := range introductions() {
		for _, b := range introductions() {
			ra, rb := Respond(a, b), Respond(b, a)
			fault := ""
			switch {
			case a.Lineage.ID == b.Lineage.ID:
				if ra != Ignore {
					fault = "one cluster is its own rival"
				}
			case ra < HoldBack && rb < HoldBack:
				fault = "both may claim"
			case ra < HoldBack && b.Running:
				fault = "one claims beside what the other runs"
			case ra == GiveWay && (rb == GiveWay || !b.Active):
				fault = "both may stop"
			case a.Active && b.Active && ra != GiveWay && rb != GiveWay:
				fault = "both stay active"
			case a.InService && !b.InService && !b.Running && ra >= HoldBack:
				fault = "an idle cluster holds up the failovers of one in service"
			}
			if fault != "" {
				t.Fatalf("%s:\n%+v: %d\n%+v: %d", fault, a, ra, b, rb)
			}
		}
	}
}
