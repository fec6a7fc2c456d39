package ha_test

import (
	"slices"
	"testing"

	"smd/internal/ha"
)

func TestOnlyAKeptEpochOutlastsTheSession(t *testing.T) {
	var a ha.Authority
	for _, err := range []error{
		a.Extend(ha.Grant{Session: 1, Deadline: 10}, 1), a.Arm(1, "kept", 4, 1), a.Arm(1, "leased", 7, 1), a.Keep("kept", 4, ha.Keep{Until: ha.Forever}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if a.Extend(ha.Grant{Session: 2, Deadline: 30}, 2) == nil {
		t.Error("the session changes under an epoch that is not kept")
	}
	if ended, lapsed := a.Expire(10); !lapsed || !slices.Equal(ended, []string{"leased"}) || a.Allows("kept", 4, 11) != nil {
		t.Errorf("the lapse ends %v", ended)
	}
	if a.Keep("leased", 7, ha.Keep{Until: ha.Forever}) == nil {
		t.Error("a closed epoch is kept")
	}
	if err := a.Extend(ha.Grant{Session: 2, Deadline: 30}, 20); err != nil {
		t.Fatal(err)
	}
	if err := a.Keep("kept", 4, ha.Keep{}); err != nil {
		t.Fatal(err)
	}
	if ended, _ := a.Expire(30); !slices.Equal(ended, []string{"kept"}) {
		t.Errorf("the lapse after the keeping ends %v", ended)
	}
}
