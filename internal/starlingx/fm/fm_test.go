package fm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"smd/internal/api"
	"smd/internal/text/plain"
)

// fakeManager clears by prefix, as the real one does. It goes away after some calls.
type fakeManager struct {
	alarms    alarmSet
	logs      []Record
	callsLeft int
	changes   int
}

func (m *fakeManager) call() error {
	if m.callsLeft == 0 {
		return errors.New("FM_ERR_NOCONNECT")
	}
	m.callsLeft--
	return nil
}

func (m *fakeManager) List(_ context.Context, id string) ([]Record, error) {
	if err := m.call(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(m.alarms.sorted(), func(r Record) bool { return r.ID != id }), nil
}

func (m *fakeManager) Send(_ context.Context, r Record) error {
	if err := m.call(); err != nil {
		return err
	}
	m.changes++
	if r.Time.IsZero() {
		m.alarms[r.key()] = r
	} else {
		m.logs = append(m.logs, r)
	}
	return nil
}

func (m *fakeManager) Clear(_ context.Context, r Record) error {
	if err := m.call(); err != nil {
		return err
	}
	m.changes++
	maps.DeleteFunc(m.alarms, func(k key, _ Record) bool { return k.id == r.ID && strings.HasPrefix(k.entity, r.Entity) })
	return nil
}

func TestOneWholePassLeavesExactlyTheWantedAlarms(t *testing.T) {
	sets := rapid.Custom(func(t *rapid.T) alarmSet {
		set := alarmSet{}
		for range rapid.IntRange(0, 5).Draw(t, "alarms") {
			set.add(Record{
				ID: rapid.SampledFrom(alarmIDs).Draw(t, "id"), Entity: rapid.SampledFrom([]string{"host=c1", "host=c10", "host=c100"}).Draw(t, "entity"),
				Severity: rapid.SampledFrom([]string{"minor", "major"}).Draw(t, "severity"), Reason: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "reason"),
			})
		}
		return set
	})
	rapid.Check(t, func(t *rapid.T) {
		m := &fakeManager{alarms: sets.Draw(t, "present"), callsLeft: rapid.IntRange(0, 6).Draw(t, "calls before it goes away")}
		_ = reconcile(context.Background(), m, sets.Draw(t, "wanted at first"))
		wanted := sets.Draw(t, "wanted")
		m.callsLeft = -1
		if err := reconcile(context.Background(), m, wanted); err != nil || !maps.Equal(m.alarms, wanted) {
			t.Fatalf("the fault manager has %v, want %v: %v", m.alarms, wanted, err)
		}
		m.changes = 0
		if err := reconcile(context.Background(), m, wanted); err != nil || m.changes != 0 {
			t.Fatalf("an audit made %d changes: %v", m.changes, err)
		}
	})
}

func duplex() api.Status {
	s := api.Status{
		Node: "c0", Quorum: true, Revision: 10, Domains: []api.Domain{{Name: "controller", Active: "c0"}},
		Nodes: []api.Node{{Name: "c0", Online: true}, {Name: "c1", Online: true}, {Name: "w", Online: true, Role: api.RoleWitness}},
	}
	for _, node := range []string{"c0", "c1"} {
		for group, service := range map[string]string{"vim-services": "vim", "oam-services": "haproxy"} {
			s.Groups = append(s.Groups, api.Group{Name: group, Node: node, Domain: "controller", State: "active"})
			s.Services = append(s.Services, api.Service{Name: service, Node: node, Group: group, Marked: service == "vim" && node == "c1"})
		}
	}
	return s
}

func TestEachAlarmFindsItsIDAndEntity(t *testing.T) {
	const vim, oam = "service_domain=controller.service_group=vim-services", "service_domain=controller.service_group=oam-services"
	for _, c := range []struct {
		alarm api.Alarm
		want  []string
	}{
		{api.Alarm{Kind: "failed-on-standby", ID: "400.001", Subject: "vim", Severity: "minor"}, []string{"400.001 " + vim + ".host=c1"}},
		{api.Alarm{Kind: "no-standby", ID: "400.002", Subject: "controller"}, []string{"400.002 " + oam, "400.002 " + vim}},
		{api.Alarm{Kind: "no-current-copy", ID: "400.001", Subject: "controller"}, []string{"400.002 " + oam, "400.002 " + vim}},
		{api.Alarm{Kind: "copy-stale", ID: "400.002", Subject: "vim"}, []string{"400.002 " + vim}},
		{api.Alarm{Kind: "link-down", ID: "400.005", Subject: "c1,w,2"}, []string{"400.005 host=c1.network=cluster-host"}},
		{api.Alarm{Kind: "node-offline", ID: "400.005", Subject: "w"}, []string{"400.005 host=c0.network=mgmt", "400.005 host=c1.network=mgmt"}},
		{api.Alarm{Kind: "fence-device", Subject: "c1", Severity: "major"}, []string{"400.002 service_domain=controller.service_group=smd-fence-device"}},
		{api.Alarm{Kind: "service-down", ID: "400.001", Subject: "controller", Severity: "critical"}, nil},
		{api.Alarm{Kind: "node-locked", ID: "200.001", Subject: "c1", Severity: "minor"}, nil},
	} {
		s := duplex()
		s.Alarms = []api.Alarm{c.alarm}
		var got []string
		for _, r := range (cluster{s, []string{"mgmt", "cluster-host"}}).alarms().sorted() {
			got = append(got, r.ID+" "+r.Entity)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", c.alarm.Kind, diff)
		}
	}
}

func TestOnlyTheActiveWithQuorumTouchesAlarms(t *testing.T) {
	for name, change := range map[string]func(*api.Status){
		"a standby":             func(s *api.Status) { s.Node = "c1" },
		"a node without quorum": func(s *api.Status) { s.Quorum = false },
	} {
		m := &fakeManager{alarms: alarmSet{}, callsLeft: -1}
		m.alarms.add(Record{ID: groupAlarm, Entity: "host=c0"})
		r := NewReporter(m, []string{"mgmt"}, filepath.Join(t.TempDir(), "spool"), slog.New(slog.DiscardHandler))
		s := duplex()
		change(&s)
		r.Observe(s, nil, time.Now())
		if err := r.deliverOnce(t.Context()); err != nil || m.changes != 0 {
			t.Errorf("%s made %d changes: %v", name, m.changes, err)
		}
	}
}

func TestLogsWaitThroughAnAbsenceAndAKill(t *testing.T) {
	m := &fakeManager{alarms: alarmSet{}}
	spool := filepath.Join(t.TempDir(), "sm", "spool")
	start := func() *Reporter { return NewReporter(m, []string{"mgmt"}, spool, slog.New(slog.DiscardHandler)) }
	swact := func(revision int64, node string) api.Event {
		return api.Event{Revision: revision, Node: node, Kind: "swact", Reason: fmt.Sprint(revision), Time: time.Unix(revision, 0)}
	}
	s := duplex()
	r := start()
	r.Observe(s, []api.Event{swact(9, "c0")}, time.Now())
	s.Revision = 20
	r.Observe(s, []api.Event{swact(11, "c0"), swact(12, "c1")}, time.Now())
	if r.deliverOnce(t.Context()) == nil {
		t.Fatal("the absence went unnoticed")
	}

	r = start()
	r.Observe(s, []api.Event{swact(r.After()+1, "c0")}, time.Now())
	m.callsLeft = -1
	if err := errors.Join(r.deliverOnce(t.Context()), start().deliverOnce(t.Context())); err != nil {
		t.Fatal(err)
	}
	if len(m.logs) != 2 || m.logs[0].Reason != "11" || m.logs[0].Time.Unix() != 11 || m.logs[1].Reason != "13" {
		t.Errorf("the logs are %v", m.logs)
	}
}

func TestTheSpoolIsBounded(t *testing.T) {
	var s spool
	for i := range maxSpooled + 1 {
		s.add([]Record{{ID: fmt.Sprint(i), Reason: strings.Repeat("<", 5000)}})
	}
	path := filepath.Join(t.TempDir(), "spool")
	if err := s.save(path); err != nil {
		t.Fatal(err)
	}
	if got, _, err := readSpool(path); err != nil || len(got.Logs) != maxSpooled || got.Logs[0].ID != "1" {
		t.Errorf("%d logs are kept: %v", len(got.Logs), err)
	}
}

// Whatever a service or an operator writes, it stays within its own field.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "#", "a###b", "#####", "x##", "%s%n", "\x00\x1b[2J\n", "\xff", strings.Repeat("é", 200), strings.Repeat("#", 300), strings.Repeat("a", 252) + "#"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fields := strings.Split(Record{ID: groupAlarm, Entity: "host=c0", Severity: "major", Reason: text, Repair: text}.argument(), separator)
		if len(fields) != 17 || fields[7] != "major" || fields[9] != "processing-error" || fields[12] != "True" {
			t.Fatalf("the text has left its field: %q", fields)
		}
		if reason := fields[8]; len(reason) > maxField || !utf8.ValidString(reason) || strings.ContainsFunc(reason, plain.Unsafe) || strings.ContainsAny(reason, "%\n") {
			t.Fatalf("the reason is %q", reason)
		}
		// An audit must know its own alarm again.
		if field(fields[8]) != field(text) {
			t.Fatalf("%q changes to %q", fields[8], field(fields[8]))
		}
	})
}

func TestAListedEntityThatCouldLeaveItsSQLIsNeverCleared(t *testing.T) {
	line := func(entity string) string {
		return "uuid###400.001###set###host###" + entity + "###now###major###why###t###c###r###True###True###False###\n"
	}
	if r, ok := parseListed(line("host=c0")); !ok || r != (Record{ID: groupAlarm, Entity: "host=c0", Severity: "major", Reason: "why"}) {
		t.Errorf("%+v", r)
	}
	for _, text := range []string{line("host=c0' or '1'='1"), line("%"), line(""), "Ok\n"} {
		if r, ok := parseListed(text); ok {
			t.Errorf("%q gives %+v", text, r)
		}
	}
}

func TestAServicesLastWordsReachItsLogAsText(t *testing.T) {
	e := api.Event{Node: "c0", Kind: "service-failed", Subject: "vim", Reason: "vim exited", Output: "Traceback\n###critical### %n \x1b[2J\n", Time: time.Unix(1, 0)}
	log, _ := cluster{Status: duplex()}.eventLog(e)
	fields := strings.Split(log.argument(), separator)
	if len(fields) != 17 || fields[2] != groupLog || !strings.Contains(fields[8], "# # #critical# # #") || strings.ContainsAny(fields[8], "%\x1b") {
		t.Errorf("the log is %q", fields)
	}
}
