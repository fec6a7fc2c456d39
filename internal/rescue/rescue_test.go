package rescue

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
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
func rescued(t *testing.T, r Request, text, holder string) (swact.Cluster, error) {
	t.Helper()
	c, _, err := rescuedFrom(t, r, text, state.Domain{Epoch: 7, Holder: holder, Session: 5})
	return c, err
}

func rescuedFrom(t *testing.T, r Request, text string, record state.Domain) (swact.Cluster, *Plan, error) {
	t.Helper()
	v := state.NewView()
	c := &state.Change{}
	v.Configs.Put(c, state.Current, state.Config{Version: 3, Source: text})
	own := state.Identity{NodeID: "disk"}
	if !r.fromBackup {
		r.self = cmp.Or(r.self, own)
	}
	v.Sessions.PutLeased(c, "c1", state.Session{ID: 6, Identity: own}, 6)
	v.Sessions.PutLeased(c, record.Holder, state.Session{ID: 5}, 5)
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
		return swact.Cluster{}, nil, err
	}
	for i := range p.entries {
		p.entries[i].Rev = 1
	}
	return swact.Cluster{Config: p.Config, View: v.Apply(ha.Update{Put: p.entries}), Now: 1, Domain: p.Config.Domains[0]}, p, nil
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// confirmEach confirms down each node that blocks the domain, until it is free, and lists them.
func confirmEach(t *testing.T, c swact.Cluster) (confirmed []string) {
	t.Helper()
	for {
		o, waits := c.Obstacle()
		if !waits {
			return confirmed
		}
		if !o.Blocked || slices.Contains(confirmed, o.Node) {
			t.Fatalf("after %v, the obstacle is %+v", confirmed, o)
		}
		confirmed = append(confirmed, o.Node)
		change := &state.Change{}
		f := swact.Fencing{Config: c.Config, View: c.View, Now: c.Now, Target: config.Node{Name: o.Node}}
		if _, err := f.ConfirmDown(change, "test", 0); err != nil {
			t.Fatal(err)
		}
		next := *c.View
		next.Rev = 2
		c.View = next.With(change)
	}
}

func TestADomainWaitsForWhatAnOldNodeMayStillRun(t *testing.T) {
	const (
		trio     = nodes + witness
		alone    = "cluster: edge\nnodes: [{name: c1}]\n"
		third    = "  - {name: c2, address: \"10.0.0.13:7420\"}\n"
		assuming = "domains: [{name: controller, assume_stopped_after: 90s}]\n"
		address  = "groups: [{name: g, services: [{name: s, ip: {address: 10.0.0.9/24, interface: eth0}}]}]\n"
		optional = "domains: [{name: controller, quorum: optional}]\n"
	)
	unfenced := strings.ReplaceAll(trio, ", fence: {agent: fence_x}", "")
	held := state.Domain{Epoch: 7, Holder: "c0", Session: 5}
	own := state.Domain{Epoch: 7, Holder: "c1", Session: 5, Identity: state.Identity{NodeID: "disk"}}
	onLink := state.Domain{Epoch: 7, Holder: "c0", Session: 5, OnlyAddresses: true}
	timed := state.Domain{Epoch: 7, Holder: "c0", Cover: state.Cover{Dirty: true, Protection: time.Minute}}
	for name, row := range map[string]struct {
		Request
		text   string
		record state.Domain
		want   []string
	}{
		"services that a kill ends":    {Request{}, trio + clean, held, []string{"c0"}},
		"an assumption":                {Request{}, trio + dirty + assuming, held, []string{"c0"}},
		"a pair":                       {Request{}, nodes + clean, held, []string{"c0"}},
		"a record with a timed wait":   {Request{}, trio + clean, timed, []string{"c0"}},
		"three controllers":            {Request{}, nodes + third + clean, held, []string{"c0", "c2"}},
		"a spare for the holder":       {Request{self: state.Identity{NodeID: "spare"}}, trio + clean, own, []string{"c0", "c1"}},
		"a spare for the standby":      {Request{self: state.Identity{NodeID: "spare"}}, trio + clean, held, []string{"c0", "c1"}},
		"a restore":                    {Request{fromBackup: true}, trio + clean, held, []string{"c0", "c1"}},
		"a controller in the file":     {Request{File: parse(t, trio+clean)}, alone + clean, own, []string{"c0"}},
		"optional only in the file":    {Request{File: parse(t, unfenced+address+optional)}, unfenced + address, held, []string{"c0"}},
		"addresses that need no votes": {Request{}, unfenced + address + optional, onLink, nil},
		"a cluster of one":             {Request{fromBackup: true}, alone + dirty, own, nil},
		"the operator's word":          {Request{OthersDown: true, fromBackup: true}, nodes + dirty, held, nil},
	} {
		c, p, err := rescuedFrom(t, row.Request, row.text, row.record)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		// The daemon clears its own name if it is the node that the data knows.
		got := slices.DeleteFunc(confirmEach(t, c), func(node string) bool { return node == "c1" && !slices.Contains(p.ConfirmDown, node) })
		if !slices.Equal(got, row.want) || !slices.Equal(p.ConfirmDown, row.want) {
			t.Errorf("%s: it waits for %v and tells of %v, want %v", name, got, p.ConfirmDown, row.want)
		}
		if v := c.View; v.Domains.Value(config.DefaultDomain).Epoch != 1007 || v.Admin("c0") != state.Locked || v.Sessions.Len() != 0 {
			t.Errorf("%s: the domain is %+v", name, v.Domains.Value(config.DefaultDomain))
		}
	}
}

func TestAnEditedFileCannotDropANodeThatMayStillRunADomain(t *testing.T) {
	alone := parse(t, "cluster: edge\nnodes: [{name: c1}]\n"+clean)
	if _, err := rescued(t, Request{File: alone}, nodes+witness+clean, "c0"); !strings.Contains(fmt.Sprint(err), "--confirm-down") {
		t.Errorf("got %v", err)
	}
	for keep, want := range map[bool]int{false: 1, true: 3} {
		c, err := rescued(t, Request{File: alone, OthersDown: true, KeepConfig: keep}, nodes+witness+clean, "c0")
		if err != nil || len(c.Config.Nodes) != want || c.View.Configs.Value(state.Current).Source != c.Config.Source {
			t.Errorf("with KeepConfig %t: %v", keep, err)
		}
	}
}

func TestAnEditedFileCannotDropANodeThatMayStillRunAllActiveServices(t *testing.T) {
	const everywhere = "groups: [{name: g, services: [{name: s, exec: {command: [/bin/s]}}]}, {name: all, mode: all-active, services: [{name: a, exec: {command: [/bin/a]}}]}]\n"
	alone := parse(t, "cluster: edge\nnodes: [{name: c1}]\n"+clean)
	for _, down := range []bool{false, true} {
		if _, err := rescued(t, Request{File: alone, OthersDown: down}, nodes+witness+everywhere, "c0"); (err == nil) != down {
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
