package smapi

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/state"
)

// soleProvider is the refusal that sysinv has its own words for.
type soleProvider struct {
	host     string
	services []string
}

func (e *soleProvider) Error() string {
	return fmt.Sprintf("only %s runs %s", e.host, strings.Join(e.services, ", "))
}

// checkLock refuses a lock that would have to wait. mtce cannot wait, so this is the only chance.
func (s *Server) checkLock(ctx context.Context, r request) error {
	if services := onlyRunOn(r.status, r.host); len(services) > 0 {
		return &soleProvider{r.host, services}
	}
	pending, err := s.Locks.Pending()
	if err != nil {
		return err
	}
	// The announcement comes before the look for jobs; see package hostlock.
	if err := s.Locks.Announce(r.host); err != nil {
		return err
	}
	err = s.previewLock(ctx, r)
	// An earlier pre-check has passed, and its lock may be under way.
	if err != nil && !slices.Contains(pending, r.host) {
		s.Locks.Withdraw(r.host)
	}
	return err
}

func (s *Server) previewLock(ctx context.Context, r request) error {
	if adminOf(r.status, r.host) == state.Locked {
		return nil
	}
	preview, err := s.Daemon.Lock(ctx, api.LockRequest{Node: r.host, Owner: owner, DryRun: true})
	if err == nil && len(preview.Blockers) > 0 {
		return refuse("cannot lock %s while it is needed by %s; wait, or see 'smd job list'", r.host, describeJobs(preview.Blockers))
	}
	return err
}

func adminOf(s api.Status, host string) state.Admin {
	return state.Admin(s.Nodes[slices.IndexFunc(s.Nodes, func(n api.Node) bool { return n.Name == host })].Admin)
}

// onlyRunOn lists the critical all-active services that run on the host and on no other controller.
// The only controller keeps its services while it is locked.
func onlyRunOn(s api.Status, host string) (names []string) {
	if len(nodes(s)) == 1 {
		return nil
	}
	for _, here := range s.Services {
		allActive := slices.ContainsFunc(s.Groups, func(g api.Group) bool { return g.Name == here.Group && g.Domain == "" })
		if here.Node != host || !allActive || here.Impact != string(config.Critical) || here.State != state.EnabledActive {
			continue
		}
		elsewhere := slices.ContainsFunc(s.Services, func(other api.Service) bool {
			return other.Name == here.Name && other.Node != host && other.State == state.EnabledActive
		})
		if !elsewhere {
			names = append(names, here.Name)
		}
	}
	return names
}

func jobsThatNeed(s api.Status, host string) []api.Job {
	return slices.DeleteFunc(slices.Clone(s.Jobs), func(job api.Job) bool {
		return job.State == string(state.JobWaiting) || (!job.AllNodes && !slices.Contains(job.Nodes, host))
	})
}

func describeJobs(jobs []api.Job) string {
	const most = 5
	var words []string
	for _, job := range jobs[:min(len(jobs), most)] {
		words = append(words, fmt.Sprintf("job %s of %s", job.Name, job.Owner))
	}
	if len(jobs) > most {
		words = append(words, "more")
	}
	return strings.Join(words, " and ")
}

var availability = regexp.MustCompile(`^[a-z-]{0,32}$`)

// setStates follows what mtce says of a host. It says so again after each swact, so nothing here may be an event.
// The host is barred before it is unlocked, and unlocked before the bar is lifted.
func (s *Server) setStates(ctx context.Context, r request) error {
	if (r.Admin != locked && r.Admin != unlocked) || (r.Oper != enabled && r.Oper != disabled) || !availability.MatchString(r.Avail) {
		return api.Errorf(api.Invalid, "admin must be locked or unlocked, oper enabled or disabled, and avail one word")
	}
	unfit := r.Oper == disabled || r.Avail == failed
	if unfit {
		// "Failed" is mtce's guess from missed heartbeats. It does not show that the host has stopped.
		bar := api.BarRequest{Node: r.host, Owner: owner, Reason: "the host is disabled", AllowFailover: true}
		if r.Avail == failed {
			bar = api.BarRequest{Node: r.host, Owner: owner, Reason: "the host has failed"}
		}
		if _, err := s.Daemon.Bar(ctx, bar); err != nil {
			return err
		}
	}
	if err := s.setAdmin(ctx, r); err != nil || unfit {
		return err
	}
	_, err := s.Daemon.Unbar(ctx, api.UnbarRequest{Node: r.host, Owner: owner})
	return err
}

func (s *Server) setAdmin(ctx context.Context, r request) error {
	switch {
	case r.Admin == locked:
		// mtce goes on whatever the answer, so the lock waits for nothing.
		_, err := s.Daemon.Lock(ctx, api.LockRequest{Node: r.host, Owner: owner, Reason: "system host-lock", Force: true})
		if api.CodeOf(err) == api.Refused && adminOf(r.status, r.host) == state.Locked {
			err = nil // someone else has locked it already
		}
		if err == nil {
			s.Locks.Withdraw(r.host)
		}
		return err
	case r.Action == "lock":
		// At the start of a lock mtce still calls the host unlocked.
		return nil
	}
	_, err := s.Daemon.Unlock(ctx, api.LockRequest{Node: r.host, Owner: owner})
	if api.CodeOf(err) == api.Refused {
		// The lock is someone else's, and stays. An error would make mtce fail the host and reboot it.
		return nil
	}
	return err
}
