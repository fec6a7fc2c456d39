package state

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAgentsWordsInAnOldRecordMoveOutOfItsReason(t *testing.T) {
	const old = `"it failed: “no /dev/secret”; restart 1"`
	for key, c := range map[string]struct {
		record string
		read   func(*View) (reason, said string)
	}{
		"event/x":   {`{"Reason":%s}`, func(v *View) (string, string) { r := v.Events.Value("x"); return r.Reason, r.Said }},
		"alarm/x":   {`{"Reason":%s}`, func(v *View) (string, string) { r := v.Alarms.Value("x"); return r.Reason, r.Said }},
		"service/x": {`{"Reason":%s}`, func(v *View) (string, string) { r := v.Services.Value("x"); return r.Reason, r.Said }},
		"fence/x":   {`{"Outcome":%s}`, func(v *View) (string, string) { r := v.Fences.Value("x"); return r.Outcome, r.Said }},
		"ledger/x":  {`{"Last":{"Reason":%s}}`, func(v *View) (string, string) { r := v.Ledger.Value("x").Last; return r.Reason, r.Said }},
		"report/x": {`{"Problems":[{"Reason":%s}]}`, func(v *View) (string, string) {
			r := v.Reports.Value("x").Problems[0]
			return r.Reason, r.Said
		}},
	} {
		record := fmt.Sprintf(c.record, old)
		reason, said := c.read(put(NewView(), key, `{"v":1,"r":`+record+`}`))
		if reason != "it failed; restart 1" || said != "no /dev/secret" {
			t.Errorf("%s reads as %q, and %q", key, reason, said)
		}
		// In a new record such quotes are a user's own text.
		if reason, _ := c.read(put(NewView(), key, `{"v":1,"e":1,"r":`+record+`}`)); !strings.Contains(reason, "secret") {
			t.Errorf("a new %s reads as %q", key, reason)
		}
	}
}

func TestNoOldReasonKeepsAnAgentsWords(t *testing.T) {
	const old = `"it failed: “no /dev/secret"`
	for key, record := range map[string]string{
		"domain/x":   `{"Stuck":%s}`,
		"swact/x":    `{"Reason":%s}`,
		"lock/x":     `{"Failure":%[1]s,"Warning":%[1]s}`,
		"ledger/x":   `{"Quarantine":%s}`,
		"report/x":   `{"Domains":{"d":{"Unclean":%s}}}`,
		"strategy/x": `{"Reason":%[1]s,"Cause":%[1]s,"Steps":[{"Do":{"Reason":%[1]s},"Undo":{"Reason":%[1]s}}]}`,
	} {
		v := put(NewView(), key, `{"v":1,"r":`+fmt.Sprintf(record, old)+`}`)
		all := fmt.Sprint(v.Domains.Value("x"), v.Swacts.Value("x"), v.Locks.Value("x"), v.Ledger.Value("x"), v.Reports.Value("x"), v.Strategies.Value("x"))
		if strings.Contains(all, "secret") || !strings.Contains(all, "it failed") {
			t.Errorf("%s reads as %s", key, all)
		}
	}
}
