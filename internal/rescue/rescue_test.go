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
	"smd/internal/ha/durable"
	"smd/internal/ha/raftstore"
	"smd/internal/state"
	"smd/internal/swact"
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
	v, c := state.NewView(), &state.Change{}
	v.Configs.Put(c, state.Current, state.Config{Version: 3, Source: text})
	v.Sessions.PutLeased(c, holder, state.Session{ID: 5, Away: away}, 5)
	v.Domains.Put(c, config.DefaultDomain, state.Domain{Epoch: 7, Holder: holder, Session: 5})
	v.Locks.Put(c, "c0", state.Lock{Admin: state.Locked})
	var entries []ha.Entry
	for _, op := range c.Txn(state.Origin{Node: "c0"}).Then {
		entries = append(entries, ha.Entry{Key: op.Key, Value: op.Value, Lease: op.Lease, Rev: 1})
	}
	if r.Node = "c1"; r.File == nil {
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
		{"its lease", nodes + witness + clean, "c0", false, false, 2 * time.Second},
		{"even if the data names this node", nodes + witness + clean, "c1", false, false, 2 * time.Second},
		{"the lease of a restart", nodes + witness + clean, "c0", true, false, 30 * time.Second},
		{"its agents", nodes + witness + dirty + "domains: [{name: controller, assume_stopped_after: 90s}]", "c0", false, false, 92 * time.Second},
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
