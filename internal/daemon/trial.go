package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/driver/systemd"
	"smd/internal/engine"
	"smd/internal/guard"
	"smd/internal/ha/peer"
	"smd/internal/ha/pki"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/sys/proc"
	"smd/internal/text/say"
	"smd/internal/version"
)

const (
	// trialPatience is how long an online node has for its verdict, and knockPatience how long a new one has to pick up.
	trialPatience = 10 * time.Second
	knockPatience = time.Second
	// maxMissing bounds what one node lists.
	maxMissing = 20
)

// verdict is a node's Trial, or why there is none.
type verdict struct {
	api.Trial
	err error
}

// tryEverywhere asks each node of the new config whether it could run it, and adds what they say to the answer.
func (d *daemon) tryEverywhere(ctx context.Context, s *engine.Snapshot, next *config.Config, req api.ConfigRequest, answer *api.ConfigChange) {
	if !s.Trust.IsController(d.Node) {
		answer.Warnings = append(answer.Warnings, "the config was not tried on the nodes, since only a controller may ask for that")
		return
	}
	if len(next.Nodes) > 1 && !req.DryRun && d.checkPlace(s.Config, next) == nil {
		_ = d.openNetwork(next.Cluster, reconfig.Members(next)) // the no-network alarm names a cause that remains
	}
	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	if d.network.Load() != nil {
		// A node that was alone until now must have its key at hand to vouch for the config.
		_, _ = d.await(ctx, func(s *engine.Snapshot) bool { return s.Trust.Notary != nil })
	}
	nodes := slices.Concat(next.Nodes, leavingWithWork(s, next))
	verdicts := make([]verdict, len(nodes))
	var trying sync.WaitGroup
	for i, n := range nodes {
		trying.Go(func() { verdicts[i].Trial, verdicts[i].err = d.tryOn(ctx, s, n, next) })
	}
	trying.Wait()
	for i, n := range nodes {
		_, member := s.Config.Node(n.Name)
		var doubts []string
		switch v := verdicts[i]; {
		case v.err != nil && s.Stored.Online(n.Name) && d.diskStaysBehind(n.Name):
			answer.Problems = append(answer.Problems, fmt.Sprintf("%s is online, but could not be asked whether it can store the config: %v", n.Name, v.err))
		case v.err != nil && s.Stored.Online(n.Name):
			doubts = []string{fmt.Sprintf("it is online, but could not be asked: %v", v.err)}
		case v.err != nil:
			answer.Warnings = append(answer.Warnings, n.Name+" is not online, so the config was not tried there")
		default:
			answer.Problems = append(answer.Problems, onNode(n.Name, v.Fatal, "")...)
			doubts = v.Missing
			if !member {
				answer.Joining = append(answer.Joining, n.Name)
			}
		}
		if req.Force {
			answer.Warnings = append(answer.Warnings, onNode(n.Name, doubts, "")...)
		} else {
			answer.Problems = append(answer.Problems, onNode(n.Name, doubts, " (--force goes ahead anyway)")...)
		}
	}
}

func onNode(node string, findings []string, hint string) (lines []string) {
	for _, finding := range findings {
		lines = append(lines, "on "+node+", "+finding+hint)
	}
	return lines
}

func (d *daemon) tryOn(ctx context.Context, s *engine.Snapshot, n config.Node, next *config.Config) (api.Trial, error) {
	was, member := s.Config.Node(n.Name)
	network := d.network.Load()
	switch {
	case n.Name == d.Node:
		// A hung disk must not hang the command.
		return proc.Abandonable(ctx, func() (api.Trial, error) { return d.try(next), nil })
	case member && !s.Stored.Online(n.Name):
		return api.Trial{}, errors.New("it is offline")
	case network == nil:
		return api.Trial{}, fmt.Errorf("%s has no certificates", d.Node)
	}
	client := api.NewPeerClient(n.Name, func(ctx context.Context) (net.Conn, error) {
		if !member {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, knockPatience)
			defer cancel()
		}
		return network.DialAt(ctx, n.Name, slices.Concat(was.Addresses, n.Addresses), peer.API)
	})
	defer client.Close()
	return client.Trial(ctx, api.TrialRequest{Source: next.Source})
}

// peerName is the key under which a request's context holds the name in the caller's certificate.
type peerName struct{}

func withPeerName(ctx context.Context, conn net.Conn) context.Context {
	if c, ok := conn.(*peer.Conn); ok {
		return context.WithValue(ctx, peerName{}, c.Node)
	}
	return ctx
}

// tryForPeer answers a peer's question.
func (d *daemon) tryForPeer(ctx context.Context, req api.TrialRequest) api.Trial {
	select {
	case <-d.started:
	case <-d.done.Done():
		return api.Trial{Fatal: []string{"the daemon is ending"}}
	}
	if req.Source == "" && len(req.Programs) == 0 {
		return api.Trial{Quorum: d.store.Status().Quorum}
	}
	// A trial runs the agents that the config names, to read their meta-data.
	caller, _ := ctx.Value(peerName{}).(string)
	if j := d.snapshot().Trust; j.Enforcing() && !j.IsController(caller) {
		return api.Trial{Fatal: []string{fmt.Sprintf("only a controller may have a config tried, and %s is not one; run this on %s", caller, say.Or(j.Running.Controllers()))}}
	}
	if len(req.Programs) > 0 {
		return api.Trial{Missing: d.missingPrograms(req.Programs)}
	}
	next, err := config.Parse("the config", []byte(req.Source))
	if err != nil {
		return api.Trial{Fatal: []string{fmt.Sprintf("smd %s cannot read it; upgrade every node before you use a new key: %v", version.Version, err)}}
	}
	return d.try(next)
}

// try checks what a config asks of this node beyond what it runs already. It changes nothing.
func (d *daemon) try(next *config.Config) (trial api.Trial) {
	d.tried.Store(next)
	s := d.snapshot()
	old := s.Config
	if s.ConfigVersion == 0 {
		old = nil
	}
	if err := d.checkPlace(s.Config, next); err != nil {
		trial.Fatal = []string{err.Error()}
	}
	if err := d.checkDisk(s.Config, next); err != nil {
		trial.Fatal = append(trial.Fatal, err.Error())
	}
	// A witness need not have the right to ask systemd.
	runs := func(service string) bool {
		return slices.Contains(next.Controllers(), d.Node) && runsOnline(s, service)
	}
	trial.Fatal = append(trial.Fatal, systemd.WouldRunTwice(s.Config.ForNode(d.Node).Services(), next.ForNode(d.Node).Services(), runs)...)
	for _, service := range reconfig.Unproven(old, next, d.Node) {
		if err := preflight(service); err != nil {
			trial.Missing = append(trial.Missing, fmt.Sprintf("service %s: %v", service.Name, err))
		}
	}
	if slices.Contains(next.Controllers(), d.Node) {
		trial.Missing = append(trial.Missing, unprotectedUnits(old, next, d.Node)...)
		trial.Missing = append(trial.Missing, systemd.SharedByDomains(s.Config.ForNode(d.Node).Services(), next.ForNode(d.Node).Services())...)
		trial.Missing = append(trial.Missing, closedByChange(old, next, d.Node)...)
		for _, hook := range next.ForNode(d.Node).Hooks {
			known := old != nil && slices.ContainsFunc(old.ForNode(d.Node).Hooks, func(h config.Hook) bool { return h.Command[0] == hook.Command[0] })
			if _, err := exec.LookPath(hook.Command[0]); err != nil && !known {
				trial.Missing = append(trial.Missing, fmt.Sprintf("hook %s: %v", hook.Name, err))
			}
		}
	}
	if more := len(trial.Missing) - maxMissing; more > 0 {
		trial.Missing = append(trial.Missing[:maxMissing], fmt.Sprintf("%d more cannot run", more))
	}
	return trial
}

// runsOnline reports whether a node that is online has yet to stop a service.
func runsOnline(s *engine.Snapshot, service string) bool {
	return slices.ContainsFunc(s.Config.Controllers(), func(node string) bool {
		r, reported := s.Stored.Services.Get(state.OnNode(node, service))
		return reported && r.State != state.Disabled && s.Stored.Online(node)
	})
}

// checkPlace makes sure that the node's peers could still reach it.
func (d *daemon) checkPlace(old, next *config.Config) error {
	was, _ := old.Node(d.Node)
	self, _ := next.Node(d.Node)
	alone := d.network.Load() == nil
	if len(next.Nodes) == 1 || (alone && next.Etcd != nil) {
		return nil
	}
	if _, err := pki.Load(d.TLSDir, next.Cluster, d.Node); err != nil && alone {
		return fmt.Errorf("a cluster of several nodes needs certificates in %s ('smd certs init' makes them): %w", d.TLSDir, err)
	}
	for _, address := range self.Addresses {
		if alone || !slices.Contains(was.Addresses, address) {
			// A port of this daemon's own can be in the way, as when an address has two names.
			if err := d.canListen(address); err != nil && (alone || !errors.Is(err, syscall.EADDRINUSE) || !samePort(address, was.Addresses)) {
				return fmt.Errorf("smd cannot listen on %s; give the machine that address first: %w", address, err)
			}
		}
	}
	return nil
}

func samePort(address string, others []string) bool {
	port := address[strings.LastIndexByte(address, ':'):]
	return slices.ContainsFunc(others, func(other string) bool { return strings.HasSuffix(other, port) })
}

func preflight(s *config.Service) error {
	if err := guard.Preflight(*s); err != nil {
		return err
	}
	for _, c := range s.Health {
		if len(c.Exec) > 0 {
			if _, err := exec.LookPath(c.Exec[0]); err != nil {
				return fmt.Errorf("its check %q: %w", c.Exec[0], errors.Unwrap(err))
			}
		}
	}
	return nil
}
