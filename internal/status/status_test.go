package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/status/statustest"
)

type cluster = statustest.Cluster

func waitingFor(other string) state.ServiceReport {
	return state.ServiceReport{Desired: state.EnabledActive, State: state.Disabled, Reason: "held up", WaitsFor: other}
}

var (
	failed   = state.ServiceReport{Desired: state.EnabledActive, State: state.Disabled, Status: state.StatusFailed, Reason: "it exited"}
	starting = state.ServiceReport{Desired: state.EnabledActive, State: state.Enabling, Reason: "starting"}
	doubted  = state.ServiceReport{Desired: state.EnabledActive, State: state.EnabledActive, Status: state.StatusWarn, Reason: "a check is slow"}
	locked   = state.Lock{ID: 1, Admin: state.Locked, Evict: true, By: "ann"}
)

func setSwact(c *cluster, phase state.Phase) {
	c.Write(func(v *state.View, change *state.Change) {
		v.Swacts.Put(change, statustest.Domain, state.Swact{ID: 1, Cause: state.Planned, From: "c0", To: "c2", Phase: phase, Epoch: 7, Reason: "ann asked"})
	})
}

func TestHealth(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(c *cluster)
		tone    status.Tone
		summary string
	}{
		"nothing is wrong":     {func(*cluster) {}, status.OK, "all is well; active: c0"},
		"a swact has ended":    {func(c *cluster) { setSwact(c, state.Failed) }, status.OK, "all is well"},
		"a swact is under way": {func(c *cluster) { setSwact(c, state.Stopping) }, status.Warn, "(stopping)"},
		"a service starts":     {func(c *cluster) { c.SetService("c0", "vim", starting) }, status.Warn, "vim on c0: starting"},
		"a check is doubted":   {func(c *cluster) { c.SetService("c0", "db", doubted) }, status.Warn, "db on c0: a check is slow"},
		"a standby still runs a service": {func(c *cluster) {
			c.SetService("c1", "db", state.ServiceReport{Desired: state.EnabledStandby, State: state.EnabledActive, Reason: "a leftover"})
		}, status.Warn, "db on c1: a leftover"},
		"the witness is offline": {func(c *cluster) { c.EndSession("w") }, status.Warn, "w is offline"},
		"two nodes are offline": {func(c *cluster) {
			c.EndSession("c2")
			c.EndSession("w")
		}, status.Warn, "(3 alarms in all)"},
		"there is no quorum":                     {(*cluster).LoseQuorum, status.Bad, "c0 has no quorum: it hears no peer"},
		"the lease lapsed before the store knew": {func(c *cluster) { c.Leased = false }, status.Warn, "c0 holds no lease"},
		"an unlock is under way": {func(c *cluster) {
			c.SetLock("c2", state.Lock{ID: 2, Admin: state.Unlocked, Phase: state.UnlockConcluding, Since: c.Now, PhaseBegan: c.Now})
		}, status.Warn, "c2 was unlocked; waiting for"},
		"this node has a problem that is not stored": {func(c *cluster) {
			c.Own.Problems = []state.Alarm{state.AlarmConfigDrift.Raise("c0", "its file differs")}
		}, status.Warn, "its file differs"},
		"an alarm gives no reason": {func(c *cluster) {
			c.Own.Problems = []state.Alarm{state.AlarmConfigDrift.Raise("c0", "")}
		}, status.Warn, "config-drift c0"},
		"this node was removed": {func(c *cluster) { c.Node = "old" }, status.Bad, "old is not in the cluster's config"},
	} {
		t.Run(name, func(t *testing.T) {
			c := statustest.New(t)
			test.change(c)
			s := c.Status()
			if s.Healthy != (test.tone == status.OK) || !strings.Contains(s.Summary, test.summary) {
				t.Errorf("healthy is %v, with %q; want %q", s.Healthy, s.Summary, test.summary)
			}
			if got := status.Headline(s); got.Tone != test.tone {
				t.Errorf("the headline is %v, want the tone %s", got, test.tone)
			}
		})
	}
}

func TestANodeThatNeverHeardFromTheClusterRaisesOnlyThat(t *testing.T) {
	c := statustest.New(t)
	c.LoseQuorum()
	c.Stored = &state.View{}
	c.View = c.Stored
	c.ConfigVersion = 0
	s := c.Status()
	if len(s.Alarms) != 1 || s.Alarms[0].Kind != state.AlarmNoQuorum.String() || s.AgeSeconds != 42 {
		t.Errorf("the alarms are %+v, and the age is %v", s.Alarms, s.AgeSeconds)
	}
	if status.KnowledgeOf(s, s.Nodes[0]) != status.Known || status.KnowledgeOf(s, s.Nodes[1]) != status.NeverHeard {
		t.Error("it should know itself, and no other node")
	}
}

func TestRoles(t *testing.T) {
	for name, test := range map[string]struct {
		change func(c *cluster)
		node   int
		want   string
	}{
		"the active":      {func(*cluster) {}, 0, "active (ok): "},
		"a ready standby": {func(*cluster) {}, 1, "standby (off): "},
		"the witness":     {func(*cluster) {}, 3, "witness (off): "},
		"a standby, while another node is in trouble": {func(c *cluster) { c.SetLock("c2", locked) }, 1, "standby (off): it is ready to take over"},
		"a standby without a vote to spare": {
			func(c *cluster) { c.EndSession("c2") }, 1, "standby (warn): no failover can happen: no quorum would outlive c0, as c2 is offline",
		},
		"an offline controller": {func(c *cluster) { c.EndSession("c1") }, 1, "unavailable (bad): it is offline"},
		"an offline witness":    {func(c *cluster) { c.EndSession("w") }, 3, "witness (bad): it is offline"},
		"a locked controller":   {func(c *cluster) { c.SetLock("c1", locked) }, 1, "unavailable (warn): c1 is locked by ann"},
		"an unclean controller": {func(c *cluster) { c.SetFitness("c1", state.Fitness{Unclean: "db is left there"}) }, 1, "unavailable (warn): db is left there"},
		"a standby that failed a service": {func(c *cluster) {
			c.SetLedger("c1", "vim", state.LedgerEntry{Marked: true, MarkedAt: c.Now})
		}, 1, "standby (off): it can take over, but vim spent its restart budget here"},
		"an active that was cut off":  {(*cluster).LoseQuorum, 0, "unavailable (warn): it holds no lease"},
		"a peer, seen without quorum": {(*cluster).LoseQuorum, 1, "standby (old): "},
	} {
		c := statustest.New(t)
		test.change(c)
		s := c.Status()
		n := s.Nodes[test.node]
		if got := fmt.Sprintf("%s (%s): %s", n.Role, status.JudgeNode(s, n).Tone, status.Remark(s, n)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestProbes(t *testing.T) {
	held := map[string]uint64{statustest.Domain: 7}
	for name, test := range map[string]struct {
		node    string
		change  func(c *cluster)
		holding map[string]uint64
		want    string
	}{
		"the active":                       {"c0", func(*cluster) {}, held, api.RoleActive},
		"an active that holds nothing now": {"c0", func(*cluster) {}, nil, api.RoleUnavailable},
		"a standby":                        {"c1", func(*cluster) {}, nil, api.RoleStandby},
		"a standby without a lease":        {"c1", func(c *cluster) { c.Leased = false }, nil, api.RoleUnavailable},
		"a standby without quorum":         {"c1", func(c *cluster) { c.Store.Quorum = false }, nil, api.RoleUnavailable},
		"a locked controller":              {"c1", func(c *cluster) { c.SetLock("c1", locked) }, nil, api.RoleUnavailable},
		"the witness":                      {"w", func(*cluster) {}, nil, api.RoleUnavailable},
	} {
		c := statustest.New(t)
		c.Node = test.node
		test.change(c)
		if got, err := c.ProbeRole("", test.holding); got != test.want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, test.want)
		}
	}
	c := statustest.New(t)
	c.Config.Domains = []config.Domain{{Name: "a"}, {Name: "b"}}
	for domain, want := range map[string]string{"": "?domain=NAME: a, b", "c": `no domain "c"`} {
		if _, err := c.ProbeRole(domain, held); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the domain %q gave %v", domain, err)
		}
	}
}

func TestGroups(t *testing.T) {
	stopping := state.ServiceReport{Desired: state.EnabledStandby, State: state.Disabling}
	for name, test := range map[string]struct {
		change func(c *cluster)
		node   int
		want   string
	}{
		"on the active":           {func(*cluster) {}, 0, "active active "},
		"on a standby":            {func(*cluster) {}, 1, "standby standby "},
		"while a member starts":   {func(c *cluster) { c.SetService("c0", "vim", starting) }, 0, "active go-active "},
		"while a member stops":    {func(c *cluster) { c.SetService("c1", "vim", stopping) }, 1, "standby go-standby "},
		"a critical member fails": {func(c *cluster) { c.SetService("c0", "vim", failed) }, 0, "active active failed"},
		"a minor member fails":    {func(c *cluster) { c.SetService("c0", "web", failed) }, 0, "active active warn"},
		"on an offline node":      {func(c *cluster) { c.EndSession("c1") }, 1, "disabled unknown "},
	} {
		c := statustest.New(t)
		test.change(c)
		g := c.Status().Groups[test.node]
		if got := g.Desired + " " + g.State + " " + g.Status; got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestMembers(t *testing.T) {
	c := statustest.New(t)
	c.Store.Members = []ha.MemberStatus{
		{Name: "c0", Voter: true, Reachable: true},
		{Name: "c0"}, // the one that it replaced
		{Name: "c1", Reachable: true},
		{Name: "w", Voter: true, Reachable: true},
		{Name: "old", Voter: true},
	}
	var got []string
	for _, m := range c.Members().Members {
		got = append(got, m.Name+" "+m.Role+" "+m.Vote)
	}
	want := []string{"c0 active voter", "c1 standby catching-up", "c2 standby joining", "w witness leader", "old removed leaving"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStoredTimesAreShownOnTheWallClock(t *testing.T) {
	c := statustest.New(t)
	s := c.Status()
	if got, want := s.Domains[0].Since, c.Wall.Add(-59*time.Minute); !got.Equal(want) || !s.Services[0].Since.IsZero() {
		t.Errorf("got %v, want %v; a time that is not set became %v", got, want, s.Services[0].Since)
	}
}

func TestEventTones(t *testing.T) {
	for kind, want := range map[string]status.Tone{
		"swact": status.Move, "swact-failed": status.Bad, "alarm-cleared": status.OK, "locked": status.Off, "of-a-newer-smd": status.Off,
	} {
		if got := status.EventTone(api.Event{Kind: kind}); got != want {
			t.Errorf("%s is %s, want %s", kind, got, want)
		}
	}
}

func TestAStandbyIsNotReadyWithoutTheVotesThatItWouldNeed(t *testing.T) {
	for want, change := range map[string]func(*state.Report){
		"c1 cannot reach c2":   func(r *state.Report) { r.Unreached = []string{"c1"} },
		"c2 can store nothing": func(r *state.Report) { r.Problems = []state.Alarm{state.AlarmDisk.Raise("c2", "it is full")} },
	} {
		c := statustest.New(t)
		c.Write(func(v *state.View, ch *state.Change) {
			r := v.Reports.Value("c2")
			change(&r)
			v.Reports.Put(ch, "c2", r)
		})
		s := c.Status()
		if len(s.Domains[0].Standbys) > 0 || s.Healthy || !strings.Contains(s.Nodes[1].Reason, want) {
			t.Errorf("%s: the standbys are %v, and c1 says %q", want, s.Domains[0].Standbys, s.Nodes[1].Reason)
		}
	}
}

func TestALockAndAQuarantineAreTimedFromWhenTheyBegan(t *testing.T) {
	c := statustest.New(t)
	c.SetLock("c1", state.Lock{Admin: state.Locked, Since: c.Now.Add(-3 * time.Second), LockedAt: c.Now.Add(-time.Second)})
	c.SetLedger("c0", "vim", state.LedgerEntry{Marked: true, MarkedAt: c.Now.Add(-2 * time.Second), Quarantine: "it fails everywhere"})
	c.SetService("c0", "vim", state.ServiceReport{Desired: state.EnabledActive, State: state.Disabled, Since: c.Now})
	s := c.Status()
	if l := s.Nodes[1].Lock; l.LockedSince.Sub(l.Since) != 2*time.Second {
		t.Errorf("the lock is %+v", l)
	}
	if vim := status.Troubled(status.Rows(s))[0].Worst; vim.Since.Sub(status.InStateSince(vim)) != 2*time.Second {
		t.Errorf("the service is %+v", vim)
	}
}
