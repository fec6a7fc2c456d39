package smapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"smd/internal/api"
)

// SM's error codes, which are text.
const (
	codeSuccess      = "0"
	codeFailed       = "-1001"
	codeSoleProvider = "-1003"
)

// command is the body of a PATCH.
type command struct {
	Origin string `json:"origin"`
	Action string `json:"action"`
	Admin  string `json:"admin"`
	Oper   string `json:"oper"`
	Avail  string `json:"avail"`
}

// result is the answer to one.
type result struct {
	command
	Hostname string   `json:"hostname"`
	Code     string   `json:"error_code"`
	Details  string   `json:"error_details,omitempty"`
	Impact   []string `json:"impact_service_list,omitempty"`
}

// request is a command for a controller that the cluster knows.
type request struct {
	command
	by     caller
	host   string
	status api.Status
}

type action struct {
	do func(*Server, context.Context, request) error
	// onlyChecks says that a refusal is an answer like any other.
	onlyChecks bool
}

var actions = map[string]action{
	"swact-pre-check": {do: (*Server).checkSwact, onlyChecks: true},
	"lock-pre-check":  {do: (*Server).checkLock, onlyChecks: true},
	"swact":           {do: (*Server).swact},
	"swact-force":     {do: (*Server).swact},
	"lock":            {do: (*Server).setStates},
	"unlock":          {do: (*Server).setStates},
	"event":           {do: (*Server).setStates},
}

func refuse(format string, args ...any) error { return api.Errorf(api.Refused, format, args...) }

func (s *Server) patch(w http.ResponseWriter, r *http.Request, by caller, host string) {
	var c command
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&c); err != nil {
		fail(w, http.StatusBadRequest, fmt.Sprintf("the body must be a JSON object of up to %d bytes, with origin, action, admin, oper and avail: %v", maxBody, err))
		return
	}
	a, known := actions[c.Action]
	if !known {
		fail(w, http.StatusBadRequest, fmt.Sprintf("there is no action %.40q", c.Action))
		return
	}
	// A swact stops the very mtce that asked for it, so the caller's going must not end the work halfway.
	err := s.carryOut(context.WithoutCancel(r.Context()), a, request{command: c, by: by, host: host})

	answer := result{command: c, Hostname: host, Code: codeSuccess}
	answer.Origin = "sm"
	if err != nil {
		answer.Code = codeFailed
		answer.Details = err.Error()
	}
	if sole, ok := errors.AsType[*soleProvider](err); ok {
		answer.Code = codeSoleProvider
		answer.Impact = sole.services
	}
	s.Logger.Info("answered a command", "action", c.Action, "host", host, "admin", c.Admin, "oper", c.Oper, "avail", c.Avail,
		"origin", c.Origin, "user", by.User, "code", answer.Code, "details", answer.Details)
	// sysinv shows the details only with status 200. So a pre-check that could not be made is a refusal too.
	if err == nil || a.onlyChecks {
		respond(w, http.StatusOK, answer)
		return
	}
	respondWrapped(w, statusOf(err), answer)
}

func (s *Server) carryOut(ctx context.Context, a action, r request) (err error) {
	// One of the steps may be a question to another service, with a patience of its own.
	ctx, cancel := context.WithTimeout(ctx, daemonPatience+softwarePatience)
	defer cancel()
	r.status, err = s.Daemon.Status(ctx, api.StatusQuery{})
	if err != nil {
		return err
	}
	if _, known := findNode(r.status, r.host); !known {
		return refuse("smd's config has no controller %.80q", r.host)
	}
	return a.do(s, ctx, r)
}

// statusOf is never 404, which mtce takes for a success.
func statusOf(err error) int {
	switch api.CodeOf(err) {
	case api.Refused, api.Invalid, api.NotFound:
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}
