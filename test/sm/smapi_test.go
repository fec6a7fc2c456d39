//go:build chaos

package sm

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

// startSite brings both controllers into service, with sm-api on the first, which is active.
func startSite(t *testing.T) (s *site, api *rig.Process) {
	s = newSite(t)
	for _, n := range s.Controllers() {
		s.touch(n, configured, goEnabled)
	}
	s.Boot()
	s.awaitWell()
	return s, s.startProcess(s.Nodes[0], "sm-api")
}

func TestSMAPIAdmitsOnlyKeystonesAdministrators(t *testing.T) {
	t.Parallel()
	s, process := startSite(t)
	k, active, standby := s.keystone, s.Nodes[0], s.Nodes[1]
	status := func(token string) int { return s.request(active, token, http.MethodGet, "/v1/nodes", "").status }
	refused := func(what, token string, want int) {
		t.Helper()
		// These come from the controller's own address, as those that haproxy passes on do.
		for _, a := range []answer{
			s.request(active, token, http.MethodGet, "/v1/services", ""),
			s.request(active, token, http.MethodGet, "/v1/../v1/servicenode/"+active.Name, ""),
			s.request(active, token, http.MethodPatch, "/v1/servicenode/"+standby.Name, command("mtce", "lock", "locked", "disabled", "online")),
		} {
			if a.status != want || !strings.HasPrefix(a.body, `{"error_message":`) {
				t.Fatalf("%s should get %d, and got %s", what, want, a)
			}
		}
	}
	accepted := func(what, token string) {
		t.Helper()
		if got := status(token); got != http.StatusOK {
			t.Fatalf("%s got %d", what, got)
		}
	}
	k.addUser("operator")
	k.addUser("administrator")
	revoked, unseen := k.token("admin", inProject), k.token("admin", inProject)
	member := k.token("operator", inProject)

	accepted("the role admin", s.token)
	accepted("the role administrator", k.token("administrator", inProject))
	refused("no token", "", http.StatusUnauthorized)
	refused("a forged token", s.token[:len(s.token)-20]+strings.Repeat("A", 20), http.StatusUnauthorized)
	refused("a token without the role", member, http.StatusForbidden)
	refused("a token without a project", k.token("admin", ""), http.StatusForbidden)
	accepted("a token that is yet to be revoked", revoked)
	k.revoke(revoked)
	refused("a revoked token", revoked, http.StatusUnauthorized)
	for _, path := range []string{"/", "/v1", "/v1/"} {
		if a := s.request(active, "", http.MethodGet, path, ""); a.status != http.StatusOK || strings.Contains(a.body, "controller") {
			t.Errorf("%s without a token: %s", path, a)
		}
	}

	// In a swact Keystone's address is away, so a question hangs. The blanks keep the body from arriving with the headers.
	k.process.Signal(syscall.SIGSTOP)
	padded := strings.Repeat(" ", 3900) + command("sysinv", "swact-pre-check", "unknown", "unknown", "")
	if a := s.request(active, s.token, http.MethodPatch, "/v1/servicenode/"+active.Name, padded); a.status != http.StatusOK {
		t.Fatalf("with Keystone silent, a token that it had accepted got %s", a)
	}
	k.stop()
	accepted("with Keystone down, a token that it had accepted", s.token)
	refused("with Keystone down, a token that it has not been asked about", unseen, http.StatusServiceUnavailable)
	refused("with Keystone down, a revoked token", revoked, http.StatusServiceUnavailable)
	refused("with Keystone down, a token without the role", member, http.StatusServiceUnavailable)

	k.start(2)
	brief := k.token("admin", inProject)
	s.Eventually("the token expires", func() bool {
		return call(t, s.Client, http.MethodGet, k.url+"/v3/projects", "", "X-Auth-Token", brief).status == http.StatusUnauthorized
	})
	refused("an expired token", brief, http.StatusUnauthorized)

	s.pmonStop(active, "sm-api", process)
	short := s.WriteFile("short.yaml", strings.Replace(rig.ReadFile(t, active.ConfigFile), "starlingx: {", "starlingx: {token_cache: 1s, ", 1))
	process = s.startProcess(active, "sm-api", "--config", short)
	accepted("with Keystone back, a valid token", unseen)
	k.stop()
	s.Eventually("the verdict runs out", func() bool { return status(unseen) == http.StatusServiceUnavailable })

	if got := active.Status().Member(standby); got.Admin != "unlocked" || len(got.Bars) > 0 {
		t.Errorf("a refused request had an effect: %+v", got)
	}
	if strings.Contains(process.Output(), unseen) {
		t.Error("the log shows a token")
	}
}

func TestMtcesWordGoesNoFurtherThanItShould(t *testing.T) {
	t.Parallel()
	s, _ := startSite(t)
	first, second := s.Nodes[0], s.Nodes[1]

	// Each start of mtce repeats the states of both controllers.
	first.MustSmd("lock", second.Name, "--reason", "a disk is being replaced")
	s.mtce(first, second, "unlock", "unlocked", "enabled", "available")
	s.mtce(first, second, "lock", "locked", "disabled", "online")
	s.mtce(first, second, "event", "unlocked", "enabled", "available")
	if lock := first.Status().Member(second).Lock; lock.Admin != "locked" || lock.Owner != "" {
		t.Fatalf("mtce has released or taken the operator's lock: %+v", lock)
	}
	s.preCheck(first, first, "swact", "-1001", "locked")
	if r := s.preCheck(first, first, "lock", "-1003", "open-ldap"); strings.Join(r.Impact, " ") != "open-ldap horizon" {
		t.Errorf("the sole provider's services are %q", r.Impact)
	}
	first.MustSmd("unlock", second.Name)
	s.awaitWell()

	s.mtce(first, second, "event", "unlocked", "disabled", "available")
	s.preCheck(first, first, "swact", "-1001", "the host is disabled")
	if a := s.request(first, s.token, http.MethodPatch, "/v1/servicenode/"+first.Name, command("mtce", "swact", "unlocked", "enabled", "available")); a.status != http.StatusBadRequest {
		t.Errorf("a swact to a disabled host: %s", a)
	}
	s.mtce(first, second, "event", "unlocked", "enabled", "available")
	s.preCheck(first, first, "swact", "0", "")

	// The active is cut off, and cannot be fenced. mtce's "failed" must not free the takeover.
	s.startProcess(second, "sm-api")
	first.BreakFence()
	first.Isolate()
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	s.mtce(second, first, "event", "unlocked", "disabled", "failed")
	if now := second.Status(); now.Active() != "" || len(now.AlarmsOf("takeover-blocked")) == 0 || len(now.AlarmsOf("node-barred")) == 0 {
		t.Fatalf("mtce's word has freed the takeover, or barred nothing:\n%s", now)
	}
	second.MustSmd("node", "unbar", first.Name, "--owner", "mtce")
	if now := second.Status(); now.Active() != "" || len(now.AlarmsOf("takeover-blocked")) == 0 {
		t.Fatalf("mtce's word has freed the takeover:\n%s", now)
	}
}
