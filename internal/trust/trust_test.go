package trust

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/ha/pki"
	"smd/internal/state"
)

var everyNode = []string{"a", "b", "c", "w"}

// site is a store, and the certificates of its nodes.
type site struct {
	t    *testing.T
	dir  string
	view *state.View
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir(), view: state.NewView()}
	must(t, pki.Init("edge", everyNode, s.dir))
	return s
}

// config has the given controllers. Every other node is a witness.
func (s *site) config(controllers string, version uint64) *config.Config {
	text := fmt.Sprintf("# %d\ncluster: edge\ngroups: []\nnodes:\n", version)
	for i, node := range everyNode {
		text += fmt.Sprintf("  - {name: %s, address: \"10.0.0.%d:7420\", witness: %t}\n", node, i+1, !strings.Contains(controllers, node))
	}
	cfg, err := config.Parse("test", []byte(text))
	must(s.t, err)
	return cfg
}

// judge is a strict node that runs a version. Version zero is a node that has only its file.
func (s *site) judge(node, controllers string, version uint64) Judge {
	identity, err := pki.Load(filepath.Join(s.dir, node), "edge", node)
	must(s.t, err)
	j := Judge{Node: node, Running: s.config(controllers, version), Notary: identity, Memory: Memory{Strict: true}}
	if version != 0 {
		j.Memory.Config = j.Memory.Config.Then(version, j.Running)
	}
	return j
}

// store writes a version that one node signs, whether or not it may.
func (s *site) store(signer, controllers string, version uint64) {
	cfg := s.config(controllers, version)
	c := &state.Change{}
	s.view.Configs.Put(c, state.Current, state.Config{Version: version, Source: cfg.Source})
	must(s.t, s.judge(signer, signer, 0).VouchForConfig(s.view, c, ConfigStatement{}.Then(version, cfg)))
	s.view = s.view.With(c)
}

func (s *site) renew(j Judge) int {
	c := &state.Change{}
	must(s.t, j.Renew(s.view, c))
	s.view = s.view.With(c)
	return c.Len()
}

func (s *site) want(j Judge, vouched bool, why string) {
	s.t.Helper()
	if _, got := j.VouchedConfig(s.view); got != vouched {
		s.t.Errorf("%s: vouched is %t", why, got)
	}
}

func TestOnlyAControllerOfTheKnownConfigVouchesAndOnlyForward(t *testing.T) {
	s := newSite(t)
	a := s.judge("a", "ab", 5)
	s.store("w", "abw", 6)
	s.want(a, false, "a witness made itself a controller")
	s.store("b", "ab", 4)
	s.want(a, false, "an older version")
	s.store("b", "abc", 5)
	s.want(a, false, "another text under the same version")
	s.store("b", "ab", 6)
	s.want(a, true, "the next version")

	c := &state.Change{}
	s.view.Configs.Put(c, state.Current, state.Config{Version: 7, Source: s.config("ab", 6).Source})
	s.view = s.view.With(c)
	s.want(a, false, "a signed text under another version")

	stranger := newSite(t)
	stranger.store("b", "ab", 6)
	stranger.want(a, false, "a key of another CA")
}

func TestANodeThatWasAwayFollowsTheChangesOfControllers(t *testing.T) {
	s := newSite(t)
	s.store("b", "ab", 1)
	s.store("b", "abc", 2)
	for version := uint64(3); version < 30; version++ {
		s.store("c", "ac", version)
		s.renew(s.judge("c", "ac", version))
	}
	s.want(s.judge("a", "ab", 1), true, "b handed over to c")
	if n := s.view.Vouchers.Len(); n != 4 {
		t.Errorf("%d vouchers are kept, for three sets of controllers and the present version", n)
	}

	s.store("b", "ab", 30)
	s.want(s.judge("a", "ab", 1), false, "b signed after it became a witness")
	s.want(s.judge("a", "ac", 29), false, "b signed for a node that knows better")
	s.store("a", "ab", 1)
	s.store("b", "ab", 2)
	s.want(s.judge("c", "ac", 0), false, "a new node was shown the time when b was a controller")
}

func TestAVoucherOutlastsItsCertificateButNotItsCA(t *testing.T) {
	s := newSite(t)
	must(t, pki.Renew("edge", everyNode, s.dir, time.Nanosecond))
	s.store("b", "ab", 2)
	must(t, pki.Renew("edge", everyNode, s.dir, 0))
	s.want(s.judge("a", "ab", 1), true, "the certificate has expired")

	for _, step := range []pki.Step{pki.Trust, pki.Issue, pki.Retire} {
		must(t, pki.Rotate("edge", everyNode, s.dir, step))
	}
	s.want(s.judge("a", "ab", 1), false, "the CA is retired")
	b := s.judge("b", "ab", 2)
	if first, second := s.renew(b), s.renew(b); first != 1 || second != 0 {
		t.Errorf("the renewals wrote %d and %d records", first, second)
	}
	s.want(s.judge("a", "ab", 1), true, "b has signed again")
}

func TestADeletedStrategyCannotBePutBack(t *testing.T) {
	s := newSite(t)
	a := s.judge("a", "ab", 1)
	c := &state.Change{}
	s.view.Strategies.Put(c, state.Current, state.Strategy{State: state.Applying})
	must(t, s.judge("b", "ab", 1).VouchForStrategy(s.view, c))
	applying := s.view.With(c)
	for i, step := range []struct {
		view *state.View
		want bool
	}{{applying, true}, {applying, true}, {s.view, true}, {applying, false}} {
		known, vouched := a.VouchedStrategy(step.view)
		a.Memory.Strategy = known
		if vouched != step.want {
			t.Errorf("at step %d, vouched is %t", i, vouched)
		}
	}
}
