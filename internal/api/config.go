package api

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// Configurer is the part of Backend that shows and changes the cluster's config.
type Configurer interface {
	// Config returns one version with its text.
	Config(ctx context.Context, by Caller, q ConfigQuery) (Config, error)
	// ConfigHistory lists the kept versions without their text, the present one first.
	ConfigHistory(ctx context.Context, _ None) ([]Config, error)
	// ApplyConfig checks a config on every node, stores it and returns.
	ApplyConfig(ctx context.Context, by Caller, req ConfigRequest) (ConfigChange, error)
	ConfigProgress(ctx context.Context, q ConfigProgressQuery) (ConfigProgress, error)
}

var (
	// The text can hold what only root should see, so it is not offered as a read.
	configRoute         = change("/v1/config/show", "The text of the cluster's config; changes nothing", Backend.Config)
	configHistoryRoute  = read("/v1/config/history", "The kept versions of the config", Backend.ConfigHistory)
	applyConfigRoute    = change("/v1/config", "Apply a config, or preview one", Backend.ApplyConfig)
	configProgressRoute = read("/v1/config/progress", "How far the nodes are with a version of the config", Backend.ConfigProgress)

	// trialRoute is for peers alone.
	trialRoute = endpoint[TrialRequest, Trial]{&route{method: http.MethodPost, path: "/v1/peer/trial"}}
)

// ConfigQuery names a version. Zero is the present one.
type ConfigQuery struct {
	Version uint64 `json:"version,omitempty"`
}

// Config is one version of the cluster's config.
type Config struct {
	Version uint64    `json:"version"`
	By      string    `json:"by"`
	Time    time.Time `json:"time,omitzero"`
	Summary string    `json:"summary"`
	Source  string    `json:"source,omitempty"`
	// File is the path of the answering daemon's own config file.
	File string `json:"file,omitempty"`
}

// ConfigRequest asks for a new config: one of Source, Rollback and Reload.
type ConfigRequest struct {
	Source string `json:"source,omitempty"`
	// Rollback goes back to version To, by default the one before the present.
	Rollback bool   `json:"rollback,omitempty"`
	To       uint64 `json:"to,omitempty"`
	// Reload takes the answering daemon's own file.
	Reload bool `json:"reload,omitempty"`
	// Base, unless zero, must still be the present version.
	Base   uint64 `json:"base,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Force goes ahead although a node lacks a program or does not answer.
	Force bool `json:"force,omitempty"`
}

// ConfigChange is what a config did, or in a dry run would do.
type ConfigChange struct {
	From    uint64       `json:"from"`
	Version uint64       `json:"version"`
	Changed bool         `json:"changed"`
	Steps   []ConfigStep `json:"steps"`
	// Problems are why a dry run's config would be refused.
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`
	// Joining lists the new nodes whose daemons are running already.
	Joining []string `json:"joining,omitempty"`
}

// ConfigStep is one effect of a change.
type ConfigStep struct {
	// Action is start, stop or restart; or add, remove or update, which touch nothing that runs.
	Action string `json:"action" enum:"reconfig.Action"`
	// Kind is service, node, domain or setting.
	Kind   string   `json:"kind" enum:"reconfig.Kind"`
	Name   string   `json:"name"`
	Nodes  []string `json:"nodes,omitempty"`
	Reason string   `json:"reason"`
}

// ConfigProgressQuery names a version, and the joining nodes to wait for, with commas between them.
type ConfigProgressQuery struct {
	Version uint64 `json:"version"`
	Joining string `json:"joining,omitempty"`
}

// ConfigProgress is how far the nodes are with a version.
type ConfigProgress struct {
	// Reached says that every online node runs it, and Done that they have nothing under way.
	Reached bool     `json:"reached"`
	Done    bool     `json:"done"`
	Failed  bool     `json:"failed"`
	Reason  string   `json:"reason,omitempty"`
	Offline []string `json:"offline,omitempty"`
	// Halted says, for each all-active service whose change has failed on a node and goes no further, how it did.
	Halted map[string]string `json:"halted,omitempty"`
}

// TrialRequest asks a peer whether it could run a config. Without one, it only asks how the peer is.
// A peer of another version refuses a field that it does not know, so a config's trial must set no new one.
type TrialRequest struct {
	Source string `json:"source,omitempty"`
	// Programs are those of a plan, to be looked for in place of a config.
	Programs []string `json:"programs,omitempty"`
}

// Trial is one node's verdict on a config.
type Trial struct {
	Quorum bool `json:"quorum"`
	// Fatal says why the node could not run the config at all.
	Fatal []string `json:"fatal,omitempty"`
	// Missing lists the programs, agents and the like that the node lacks.
	Missing []string `json:"missing,omitempty"`
}

// Config returns one version of the config.
func (c *Client) Config(ctx context.Context, version uint64) (Config, error) {
	return configRoute.call(ctx, c, ConfigQuery{version})
}

// ConfigHistory lists the kept versions, the present one first.
func (c *Client) ConfigHistory(ctx context.Context) ([]Config, error) {
	return configHistoryRoute.call(ctx, c, None{})
}

// ApplyConfig stores a config, or previews one.
func (c *Client) ApplyConfig(ctx context.Context, req ConfigRequest) (ConfigChange, error) {
	return applyConfigRoute.call(ctx, c, req)
}

// WatchConfigProgress yields a version's progress now and at each change, until it yields an error.
func (c *Client) WatchConfigProgress(ctx context.Context, q ConfigProgressQuery) iter.Seq2[ConfigProgress, error] {
	return configProgressRoute.watch(ctx, c, q)
}

// Trial asks a peer whether it could run a config.
func (c *Client) Trial(ctx context.Context, req TrialRequest) (Trial, error) {
	return trialRoute.call(ctx, c, req)
}

// WithTrials adds Client.Trial to what a handler serves to peers.
func WithTrials(rest http.Handler, try func(context.Context, TrialRequest) Trial) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != trialRoute.method || r.URL.Path != trialRoute.path {
			rest.ServeHTTP(w, r)
			return
		}
		var req TrialRequest
		if err := decodeRequest(r, &req); err != nil {
			respond(w, nil, err)
			return
		}
		respond(w, try(r.Context(), req), nil)
	})
}
