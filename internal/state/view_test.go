package state

import (
	"strings"
	"testing"

	"smd/internal/ha"
)

func put(v *View, key, value string) *View {
	return v.Apply(ha.Update{Rev: v.Rev + 1, Put: []ha.Entry{{Key: key, Value: []byte(value), Rev: v.Rev + 1}}})
}

func TestAViewNeverChanges(t *testing.T) {
	before := put(NewView(), "domain/d", `{"v":1,"r":{"Epoch":1}}`)
	after := put(before, "domain/d", `{"v":1,"r":{"Epoch":2,"FromTheFuture":true}}`)
	gone := after.Apply(ha.Update{Rev: 3, Deleted: []string{"domain/d"}})
	if before.Domains.Value("d").Epoch != 1 || after.Domains.Value("d").Epoch != 2 || gone.Domains.Len() != 0 {
		t.Error("an update reached into another view")
	}
}

func TestARecordThatCannotBeReadIsNotAMissingOne(t *testing.T) {
	for value, cause := range map[string]string{`{"v":2,"r":{}}`: "a newer smd", `{"v":1,"r":`: "JSON", `{}`: "no format version"} {
		v := put(put(NewView(), "lock/c0", value), "unknown/kind", "?")
		if !strings.Contains(v.Unreadable["lock/c0"], cause) || len(v.Unreadable) != 1 || v.Admin("c0") != Locked {
			t.Errorf("%s gives %v, and the node is %s", value, v.Unreadable, v.Admin("c0"))
		}
		v = put(v, "lock/c0", `{"v":1,"r":{"Admin":"locking"}}`)
		if len(v.Unreadable) != 0 {
			t.Errorf("the alarm outlasts its cause: %v", v.Unreadable)
		}
	}
}

func FuzzApply(f *testing.F) {
	f.Add("domain/d", `{"v":1,"r":{"Deaths":{"c0":{"Count":1}}}}`)
	f.Add("event/", `{"v":1,"r":null}`)
	f.Fuzz(func(t *testing.T, key, value string) {
		v := put(NewView(), key, value)
		v.History()
		v = v.Apply(ha.Update{Rev: 2, Deleted: []string{key}})
		if len(v.Unreadable) != 0 {
			t.Errorf("%q is still there", key)
		}
	})
}
