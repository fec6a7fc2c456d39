package rescue

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/raftstore"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/durable"
)

const (
	nodes = `cluster: edge
nodes:
  - {name: c0, address: "10.0.0.10:7420", fence: {agent: fence_x}}
  - {name: c1, address: "10.0.0.11:7420", fence: {agent: fence_x}}
`
	witness = "  - {name: w, address: \"10.0.0.12:7420\", witness: true}\n"
	clean   = "groups: [{name: g, services: [{name: s, exec: {command: [/bin/s]}}]}]\n"
	dirty   = "groups: [{name: g, services: [{name: s, ocf: {agent: \"heartbeat:Dummy\"}}]}]\n"
)

// rescued returns the view that c1 starts from, when its data says that holder is active.
func rescued(t *testing.T, r Request, text, holder string, away bool) (swact.Cluster, error) {
	t.Helper()
	return rescuedFrom(t, r, text, state.Domain{Epoch: 7, Holder: holder, Session: 5}, away)
}

func rescuedFrom(t *testing.T, r Request, text string, record state.Domain, away bool) (swact.Cluster, error) {
	t.Helper()
	v := state.NewView()
	c := &state.Change{}
	v.Configs.Put(c, state.Current, state.Config{Version: 3, Source: text})
	v.Sessions.PutLeased(c, record.Holder, state.Session{ID: 5, Away: away}, 5)
	v.Domains.Put(c, config.DefaultDomain, record)
	v.Locks.Put(c, "c0", state.Lock{Admin: state.Locked})
	var entries []ha.Entry
	for _, op := range c.Txn(state.Origin{Node: "c0"}).Then {
		entries = append(entries, ha.Entry{Key: op.Key, Value: op.Value, Lease: op.Lease, Rev: 1})
	}
	r.Node = "c1"
	if r.File == nil {
		r.File = parse(t, text)
	}
	p, err := r.plan("recovered", entries)
	if err != nil {
		return swact.Cluster{}, err
	}
	for i := range p.entries {
		p.entries[i].Rev = 1
	}
	return swact.Cluster{Config: p.Config, View: v.Apply(ha.Update{Put: p.entries}), Now: 1, Domain: p.Config.Domains[0]}, nil
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestADomainWaitsForWhatAnOldNodeMayStillRun(t *testing.T) {
	const blocked = -1
	for _, c := range []struct {
		name, text, holder string
		away, othersDown   bool
		want               time.Duration
	}{
		{"a restart that the data does not know of", nodes + witness + clean, "c0", false, false, 30 * time.Second},
		{"even if the data names this node", nodes + witness + clean, "c1", false, false, 30 * time.Second},
		{"the lease of a restart", nodes + witness + clean, "c0", true, false, 30 * time.Second},
		{"its agents", nodes + witness + dirty + "domains: [{name: controller, assume_stopped_after: 90s}]", "c0", false, false, 120 * time.Second},
		{"a fence, for agents", nodes + witness + dirty, "c1", false, false, blocked},
		{"a fence, in a pair", nodes + clean, "c0", false, false, blocked},
		{"nothing, on the operator's word", nodes + dirty, "c0", false, true, 0},
	} {
		cluster, err := rescued(t, Request{OthersDown: c.othersDown}, c.text, c.holder, c.away)
		if err != nil {
			t.Fatal(err)
		}
		var got time.Duration
		if o, waits := cluster.Obstacle(); o.Blocked {
			got = blocked
		} else if waits {
			got = o.Until.Sub(cluster.Now)
		}
		v := cluster.View
		if got != c.want || v.Domains.Value(config.DefaultDomain).Epoch != 1007 || v.Admin("c0") != state.Locked || v.Sessions.Len() != 0 {
			t.Errorf("%s: it waits %s, want %s; the domain is %+v", c.name, got, c.want, v.Domains.Value(config.DefaultDomain))
		}
	}
}

func TestAnEditedFileCannotDropANodeThatMayStillRunAgents(t *testing.T) {
	alone := parse(t, "cluster: edge\nnodes: [{name: c1}]\n"+dirty)
	if _, err := rescued(t, Request{File: alone}, nodes+witness+dirty, "c0", false); !strings.Contains(fmt.Sprint(err), "--confirm-down") {
		t.Errorf("got %v", err)
	}
	for keep, want := range map[bool]int{false: 1, true: 3} {
		c, err := rescued(t, Request{File: alone, OthersDown: true, KeepConfig: keep}, nodes+witness+dirty, "c0", false)
		if err != nil || len(c.Config.Nodes) != want || c.View.Configs.Value(state.Current).Source != c.Config.Source {
			t.Errorf("with KeepConfig %t: %v", keep, err)
		}
	}
}

func TestADomainWaitsForTheStricterOfTheDataAndTheFile(t *testing.T) {
	const trio, never = nodes + witness, 0
	assuming := func(after string) string {
		return "domains: [{name: controller, assume_stopped_after: " + after + "}]\n"
	}
	oneTry := state.Cover{Dirty: true, OneFenceTry: true, Protection: time.Minute}
	assumed := state.Cover{Dirty: true, Assumed: true, Protection: time.Minute}
	for name, row := range map[string]struct {
		stored, file string
		cover        state.Cover
		want         time.Duration
	}{
		"an agent in the file":     {trio + clean, trio + dirty, state.Cover{}, never},
		"an agent in the data":     {trio + dirty, trio + clean, state.Cover{}, never},
		"a longer assumption":      {trio + dirty + assuming("1m"), trio + dirty + assuming("2m"), assumed, 150 * time.Second},
		"a removed assumption":     {trio + dirty + assuming("1m"), trio + dirty, assumed, never},
		"an agent after one try":   {trio + dirty, trio + dirty, oneTry, never},
		"one try without an agent": {trio + clean, trio + clean, oneTry, 90 * time.Second},
		"a pair in the file":       {trio + clean, nodes + clean, state.Cover{}, never},
		"a controller in the file": {"cluster: edge\nnodes: [{name: c1}]\n" + dirty, trio + dirty, state.Cover{}, never},
	} {
		for _, keep := range []bool{false, true} {
			record := state.Domain{Epoch: 7, Holder: "c0", Session: 5, Cover: row.cover}
			c, err := rescuedFrom(t, Request{File: parse(t, row.file), KeepConfig: keep}, row.stored, record, false)
			if err != nil {
				if row.want != never || !strings.Contains(err.Error(), "--confirm-down") {
					t.Errorf("%s: %v", name, err)
				}
			} else if o, waits := c.Obstacle(); !waits || o.Wait != row.want {
				t.Errorf("%s: it waits %s (%t), want %s", name, o.Wait, waits, row.want)
			}
		}
	}
}

func TestAnEditedFileCannotDropANodeThatMayStillRunAllActiveServices(t *testing.T) {
	const everywhere = "groups: [{name: g, services: [{name: s, exec: {command: [/bin/s]}}]}, {name: all, mode: all-active, services: [{name: a, exec: {command: [/bin/a]}}]}]\n"
	alone := parse(t, "cluster: edge\nnodes: [{name: c1}]\n"+clean)
	for _, down := range []bool{false, true} {
		if _, err := rescued(t, Request{File: alone, OthersDown: down}, nodes+witness+everywhere, "c0", false); (err == nil) != down {
			t.Errorf("with OthersDown %t: got %v", down, err)
		}
	}
}

func TestADataDirectoryThatWillNotDoIsRefusedBeforeThePlan(t *testing.T) {
	s := Site{Request: Request{Node: "c0", File: parse(t, nodes+witness+clean)}, DataDir: t.TempDir()}
	if err := raftstore.Restore(s.offline(), []ha.Entry{{Key: "k", Value: []byte("v")}}); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Restore(t.Context(), api.Backup{}); !strings.Contains(fmt.Sprint(err), "holds data already") {
		t.Errorf("over old data: %v", err)
	}
	lock, err := durable.LockDir(s.offline().Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = lock.Unlock() }()
	_, recovered := s.Recover(t.Context())
	_, restored := s.Restore(t.Context(), api.Backup{})
	if strings.Count(fmt.Sprint(recovered, restored), "stop the daemon first") != 2 {
		t.Errorf("beside a daemon: %v, and %v", recovered, restored)
	}
}

var sample = Encode(api.Backup{Cluster: "edge", Records: map[string]string{"lock/c0": `{"v":1}`}})

func TestABackupSurvivesEditorsButNotDamage(t *testing.T) {
	text := string(sample)
	for words, file := range map[string]string{
		"<nil>":           "\ufeff" + strings.ReplaceAll(text, "\n", "  \r\n"),
		"checksum":        strings.Replace(text, "c0", "c1", 1),
		"not a whole":     text[:len(text)/2],
		"use a newer smd": strings.Replace(text, `"smd_backup": 1`, `"smd_backup": 2`, 1),
		"is not a file":   "{}",
	} {
		if _, err := Decode("file", strings.NewReader(file)); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := Decode("file", bytes.NewReader(data)); err == nil && (len(b.Records) != 1 || b.Records["lock/c0"] != `{"v":1}`) {
			t.Errorf("other records passed the checksum: %v", b.Records)
		}
	})
}
