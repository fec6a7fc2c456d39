//go:build chaos

// Package ops does to live clusters what operators do after the first day.
package ops

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/config"
	"smd/test/rig"
)

// service is one more line for the group of rig.WebConfig.
func service(name, keys string) string {
	return fmt.Sprintf("      - {name: %s, exec: {command: [$STANDIN]}, %s}\n", name, keys)
}

// site is a cluster whose config changes.
type site struct {
	*rig.Cluster
	t       *testing.T
	members []*rig.Node
	body    string
}

func newSite(t *testing.T, opts rig.Options) *site {
	t.Helper()
	if opts.Config == "" {
		opts.Config = rig.WebConfig
	}
	c := rig.New(t, opts)
	c.MakeCerts()
	return &site{Cluster: c, t: t, members: c.Nodes, body: opts.Config}
}

func startSite(t *testing.T, opts rig.Options) *site {
	t.Helper()
	s := newSite(t, opts)
	s.Boot()
	s.settle()
	return s
}

func (s *site) text() string { return s.Header(s.members...) + s.body }

// apply changes the cluster's config through a node, and then every node's file.
func (s *site) apply(via *rig.Node) string {
	s.t.Helper()
	out := via.MustSmd("config", "apply", s.WriteFile("next.yaml", s.text()))
	s.WriteFile("smd.yaml", s.text())
	return out
}

// settle waits until every member votes, runs what it should, and agrees that no other node is left.
func (s *site) settle() {
	s.t.Helper()
	for _, n := range s.members {
		n.Await("the cluster has settled", func(st rig.Status) bool { return st.Settled() && len(st.Nodes) == len(s.members) })
		s.Eventually("the members are the voters, says "+n.Name, func() bool {
			list, err := n.API.Members(context.Background())
			return err == nil && len(list.Members) == len(s.members) && (list.Store == "etcd" ||
				!slices.ContainsFunc(list.Members, func(m api.Member) bool { return m.Vote != "voter" && m.Vote != "leader" }))
		})
	}
}

// refused runs a command that must fail with these words.
func (s *site) refused(n *rig.Node, words string, args ...string) {
	s.t.Helper()
	if r := n.Smd(args...); r.Code != 1 || !strings.Contains(r.Stdout+r.Stderr, words) {
		s.t.Fatalf("smd %s should be refused with %q, but gave %s", strings.Join(args, " "), words, r)
	}
}

// ranOnce fails unless each stand-in has been started once, and still runs.
func (s *site) ranOnce(names ...string) {
	s.t.Helper()
	for _, name := range names {
		if runs := s.Runs(name); len(runs) != 1 || !runs[0].Alive {
			s.t.Fatalf("%s should still be in its first run, but has %+v", name, runs)
		}
	}
}

func (s *site) version(n *rig.Node) uint64 {
	s.t.Helper()
	c, err := n.API.Config(context.Background(), 0)
	rig.Must(s.t, err)
	return c.Version
}

func alarm(n *rig.Node, kind, subject string) (found api.Alarm) {
	n.Await("there is a "+kind+" alarm for "+subject, func(s rig.Status) bool {
		i := slices.IndexFunc(s.Alarms, func(a api.Alarm) bool { return a.Kind == kind && a.Subject == subject })
		if i >= 0 {
			found = s.Alarms[i]
		}
		return i >= 0
	})
	return found
}

func noAlarm(n *rig.Node, kind string) {
	n.Await("there is no "+kind+" alarm", rig.Cleared(kind))
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, w := range words {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), w) {
			t.Fatalf("%q is missing from:\n%s", w, text)
		}
	}
}

// checksums describes every file below a directory.
func checksums(n *rig.Node, dir string) string {
	return n.MustRun("sh", "-c", `cd "$0" && find . -type f | sort | xargs sha256sum`, filepath.Clean(dir))
}

func (s *site) parse(text string) *config.Config {
	s.t.Helper()
	cfg, err := config.Load(s.WriteFile("parsed.yaml", text))
	rig.Must(s.t, err)
	return cfg
}
