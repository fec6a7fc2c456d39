package smapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/starlingx/keystone"
	"smd/internal/state"
)

const (
	// jobPatience ends a swact's wait for jobs well before mtce gives up, so that none comes as a surprise later.
	jobPatience      = time.Minute
	softwarePatience = 2 * time.Second
)

// checkSwact refuses a swact that would have to wait, so that the operator learns for what.
func (s *Server) checkSwact(ctx context.Context, r request) error {
	domains := heldBy(r.status, r.host)
	if len(domains) == 0 {
		return refuse("cannot swact from %s: it is not active", r.host)
	}
	if err := s.previewSwacts(ctx, r, domains); err != nil {
		return err
	}
	if jobs := jobsThatNeed(r.status, r.host); len(jobs) > 0 {
		return refuse("cannot swact from %s while it is needed by %s", r.host, describeJobs(jobs))
	}
	return nil
}

// swact returns once the swacts are stored. mtce repeats a request whose answer it has missed, so that succeeds too.
func (s *Server) swact(ctx context.Context, r request) error {
	var toMove []api.Domain
	for _, d := range r.status.Domains {
		leaving := d.Swact != nil && !d.Swact.Ended() && d.Swact.From == r.host && d.Swact.To != r.host
		switch {
		case leaving && (d.Active != r.host || !r.forced() || d.Swact.Phase != string(state.Waiting)):
		case d.Active == r.host:
			toMove = append(toMove, d)
		case d.Active == "":
			return refuse("cannot swact from %s: %s", r.host, d.Reason)
		}
	}
	if len(toMove) == 0 {
		return nil
	}
	if err := s.previewSwacts(ctx, r, toMove); err != nil {
		return err
	}
	for _, d := range toMove {
		if _, err := s.Daemon.Swact(ctx, r.swactOf(d)); err != nil {
			return err
		}
	}
	return nil
}

func (r request) forced() bool { return r.Action == "swact-force" }

func (r request) swactOf(d api.Domain) api.SwactRequest {
	return api.SwactRequest{
		Domain: d.Name, From: r.host, Force: r.forced(), WaitSeconds: jobPatience.Seconds(),
		Reason: fmt.Sprintf("through sm-api, for %.64s", r.by.User),
	}
}

func (s *Server) previewSwacts(ctx context.Context, r request, domains []api.Domain) error {
	for _, d := range domains {
		preview := r.swactOf(d)
		preview.DryRun = true
		if _, err := s.Daemon.Swact(ctx, preview); err != nil {
			return err
		}
	}
	if !r.forced() && s.softwareDiffers(ctx, r.by) {
		return refuse("cannot swact: the controllers' software deployments are not in sync; see 'software deploy show'")
	}
	return nil
}

// softwareDiffers asks StarlingX's software manager. As in SM, only its clear word holds a swact back.
func (s *Server) softwareDiffers(ctx context.Context, by caller) bool {
	base := by.InternalURL("usm", s.Region)
	if base == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, softwarePatience)
	defer cancel()
	question, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base, "/")+"/v1/software/in_sync_controller", nil)
	if err != nil {
		return false
	}
	question.Header.Set("X-Auth-Token", by.token)
	question.Header.Set("Accept", "application/json")
	response, err := keystone.NewClient().Do(question)
	if err != nil {
		s.Logger.Warn("cannot ask whether the controllers' software is in sync", "error", err)
		return false
	}
	defer response.Body.Close()
	var answer struct {
		InSync *bool `json:"in_sync"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(&answer)
	return err == nil && answer.InSync != nil && !*answer.InSync
}

func heldBy(s api.Status, host string) (held []api.Domain) {
	for _, d := range s.Domains {
		if d.Active == host {
			held = append(held, d)
		}
	}
	return held
}
