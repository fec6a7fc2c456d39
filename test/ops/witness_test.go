//go:build chaos

package ops

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/ha/peer"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/strategy"
	"smd/test/rig"
)

const witnessConfig = `
hooks:
  - {name: note, on: after-lock, command: [$DIR/hook]}
groups:
  - name: main
    services:
      - {name: web, exec: {command: [$STANDIN]}}
`

// forgedService leaves the file "forged" behind if it ever runs.
const forgedService = "      - {name: forged, exec: {command: [$DIR/forge]}}\n"

// forgedAgent does the same when it is asked for its meta-data.
const forgedAgent = `  - {name: more, mode: all-active, services: [{name: forged, ocf: {agent: "test:Forge", params: {a: b}}}]}` + "\n"

func newWitnessSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, rig.Options{Loopback: true, Config: witnessConfig})
	s.WriteFile("forge", "#!/bin/sh\necho \"$SMD_NODE $*\" >>$DIR/forged\n")
	s.WriteAgent("Forge", s.Written("forge"))
	s.WriteFile("hook", "#!/bin/bash\nenv >$DIR/hook-env.new && mv $DIR/hook-env.new $DIR/hook-env\n")
	s.WriteFile("step", "#!/bin/sh\necho \"$SMD_NODE $*\" >>$DIR/steps\n")
	return s
}

func TestAWitnessCannotForgeAConfig(t *testing.T) {
	t.Parallel()
	s := newWitnessSite(t)
	s.Boot()
	s.settle()
	active, standby := s.Nodes[0], s.Nodes[1]
	f := s.takeOverWitness()
	first := f.view()
	s.body += service("extra", "")
	s.apply(active)

	f.forgeConfig()
	f.refusedEverywhere("config-unvouched")
	if shown := active.MustSmd("config", "show"); strings.Contains(shown, "forged") {
		t.Errorf("an operator who edits the config would sign this:\n%s", shown)
	}
	// A controller that restarts goes by its copy, and one that lost its disk by its file.
	active.RestartDaemon()
	// With the witness gone it has handed its vote to the standby, whose disk is about to be lost.
	standby.Await("the active votes again", func(st rig.Status) bool { return st.Member(active).Online && st.Member(active).Voter })
	standby.StopDaemon(syscall.SIGINT)
	standby.Wipe()
	standby.Boot()
	f.refusedEverywhere("config-unvouched")
	s.apply(active)
	noAlarm(active, "config-unvouched")

	// The first version has true vouchers, and lacks a service.
	f.write(func(v *state.View, c *state.Change) {
		v.Configs.Put(c, state.Current, first.Configs.Value(state.Current))
		for name, voucher := range first.Vouchers.All() {
			v.Vouchers.Put(c, name, voucher)
		}
	})
	f.refusedEverywhere("config-unvouched")
	s.apply(standby)
	noAlarm(active, "config-unvouched")

	f.write(func(v *state.View, c *state.Change) {
		for name, past := range v.PastConfigs.All() {
			past.Source = f.parse(f.text() + forgedService).Source
			v.PastConfigs.Put(c, name, past)
		}
	})
	s.refused(active, "has vouched for the stored text", "config", "rollback")

	f.write(func(v *state.View, c *state.Change) { v.Configs.Delete(c, state.Current) })
	s.Eventually("a controller stores its config again", func() bool { return f.view().Configs.Value(state.Current).Source == s.Written("smd.yaml") })
	s.ranOnce("web", "extra")

	// A failover needs no stored config.
	f.forgeConfig()
	f.refusedEverywhere("config-unvouched")
	active.StopDaemon(syscall.SIGINT)
	s.AwaitRunning("web", standby)

	standby.StopDaemon(syscall.SIGINT)
	rig.Must(t, f.store.Close())
	contains(t, standby.MustSmd(standby.WithPaths("recover", "--confirm-down", "--keep-config")...), "No controller has vouched")
	standby.Boot()
	s.AwaitRunning("extra", standby)
	s.nothingForgedRan()
}

func TestAWitnessCannotPoseAsAnOldNodeAfterTheUpgrade(t *testing.T) {
	t.Parallel()
	s := newWitnessSite(t)
	for _, n := range s.Nodes {
		n.Binary = rig.ReleasedBinary(t)
	}
	s.Boot()
	s.settle()
	active := s.Nodes[0]
	s.body += service("extra", "")
	s.apply(s.Nodes[2])
	active.MustSmd("strategy", "create", s.WriteFile("plan.yaml", witnessPlan))
	for _, n := range s.Nodes {
		n.Binary = ""
		n.RestartDaemon()
		s.settle()
	}
	s.Eventually("both controllers need vouchers", func() bool { return strings.Count(active.MustSmd("events"), "vouchers-required") == 2 })

	// What the release stored carries over.
	active.MustSmd("strategy", "apply")
	contains(t, s.Written("steps"), "controller-1 first", "witness first", "controller-0 second")
	active.MustSmd("config", "rollback")

	f := s.takeOverWitness()
	f.write(func(v *state.View, c *state.Change) {
		for name := range v.Vouchers.All() {
			v.Vouchers.Delete(c, name)
		}
		for name, report := range v.Reports.All() {
			v.Reports.Put(c, name, state.Report{Session: report.Session, Version: rig.ReleasedCommit, Config: report.Config})
		}
		v.Configs.Put(c, state.Current, state.Config{Version: 4, Source: f.parse(f.text() + forgedService).Source})
	})
	f.refusedEverywhere("config-unvouched")
	active.RestartDaemon()
	f.refusedEverywhere("config-unvouched")
	s.ranOnce("web")
}

const witnessPlan = `
name: patch
stages:
  - name: each
    nodes: all
    steps:
      - {name: first, run: [$DIR/step, first]}
  - name: once
    steps:
      - {name: second, run: [$DIR/step, second]}
`

// startStep makes the stored progress say that a node is to run a step now.
func startStep(v *state.View, c *state.Change, plan state.Plan, step int, node string) {
	progress := state.Strategy{ID: uint64(v.Rev), State: state.Applying, Serial: 1, Steps: make([]state.StepProgress, len(plan.Steps))}
	progress.Steps[step].Do = state.Run{
		Status: state.RunActive, Node: node, Tries: 1, Try: state.Try{Deadline: v.Clocks.Value(node).Time.Add(time.Hour)},
		Task: state.Task{Serial: 1, Session: v.Sessions.Value(node).ID},
	}
	v.Plans.Put(c, state.Current, plan)
	v.Strategies.Put(c, state.Current, progress)
}

func TestAWitnessCannotForgeAStepAHookOrATrial(t *testing.T) {
	t.Parallel()
	s := newWitnessSite(t)
	s.Boot()
	s.settle()
	active := s.Nodes[0]
	planFile := s.WriteFile("plan.yaml", strings.Replace(witnessPlan, "nodes: all", "nodes: controllers", 1))
	s.refused(s.Nodes[2], "run this on controller-0", "strategy", "create", planFile)
	f := s.takeOverWitness()
	clearUp := func() {
		t.Helper()
		f.refusedEverywhere("strategy-unvouched")
		s.refused(active, "no controller has vouched", "strategy", "retry")
		s.refused(active, "no controller has vouched", "strategy", "create", "--dry-run", planFile)
		active.MustSmd("strategy", "delete", "--force")
		noAlarm(active, "strategy-unvouched")
	}

	// A plan of its own, under its own signature.
	forged, err := strategy.Parse("plan", []byte(strings.ReplaceAll(s.Written("plan.yaml"), "/step", "/forge")), f.config)
	rig.Must(t, err)
	f.write(func(v *state.View, c *state.Change) {
		startStep(v, c, forged, 0, active.Name)
		rig.Must(t, f.judge().VouchForStrategy(v, c))
	})
	clearUp()

	// The last step of a true plan that nobody has applied.
	active.MustSmd("strategy", "create", planFile)
	f.write(func(v *state.View, c *state.Change) {
		plan := v.Plans.Value(state.Current)
		startStep(v, c, plan, len(plan.Steps)-1, active.Name)
	})
	clearUp()
	if ran := s.Written("steps"); ran != "" {
		t.Fatalf("a step ran out of turn: %s", ran)
	}

	// True records from before a strategy was applied, put back afterwards.
	active.MustSmd("strategy", "create", planFile)
	before := f.view()
	active.MustSmd("strategy", "apply")
	f.write(func(v *state.View, c *state.Change) {
		v.Strategies.Put(c, state.Current, before.Strategies.Value(state.Current))
		for name, voucher := range before.Vouchers.All() {
			v.Vouchers.Put(c, name, voucher)
		}
	})
	clearUp()

	f.write(func(v *state.View, c *state.Change) {
		v.Hooks.Put(c, "000000000001", state.HookRun{
			Point: config.AfterLock, Subject: active.Name, Node: active.Name, Left: []string{"note"},
			Env: []string{"BASH_ENV=" + s.Path("forge"), "LD_PRELOAD=/forged.so", "SMD_EPOCH=a[$(forged)]", "SMD_NODE=forged", "SMD_BY=somebody"},
		})
	})
	s.Eventually("the hook has run", func() bool { return s.Written("hook-env") != "" })
	s.nothingForgedRan()
	if env := s.Written("hook-env"); strings.Contains(env, "forged") || !strings.Contains(env, "SMD_BY=somebody") {
		t.Errorf("the hook's environment is:\n%s", env)
	}

	client := api.NewPeerClient(active.Name, func(ctx context.Context) (net.Conn, error) { return f.network.Dial(ctx, active.Name, peer.API) })
	defer client.Close()
	trial, err := client.Trial(f.context(), api.TrialRequest{Source: f.parse(f.text() + forgedAgent).Source})
	rig.Must(t, err)
	s.nothingForgedRan()
	contains(t, fmt.Sprint(trial.Fatal), "only a controller")
	s.ranOnce("web")
}

func TestAControllerThatWasAwayFollowsTheReplacementOfTheOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{Nodes: []string{"controller-0", "controller-1", "witness", "witness-2", "witness-3", "controller-2"}})
	old, away, successor := s.Nodes[0], s.Nodes[1], s.Nodes[5]
	s.members = s.Nodes[:5]
	s.WriteFile("smd.yaml", s.text())
	for _, n := range s.members {
		n.Boot()
	}
	s.settle()
	away.ConfigFile = s.WriteFile("stale.yaml", s.text())
	away.StopDaemon(syscall.SIGINT)

	s.members = s.Nodes
	s.apply(old)
	successor.Boot()
	old.Await("the successor can take over", func(st rig.Status) bool { return st.Member(successor).Online && len(st.AlarmsOf("no-standby")) == 0 })
	old.MustSmd("swact")
	s.members = s.Nodes[1:]
	s.apply(successor)
	old.Kill()
	// More versions than the history keeps.
	for i := range reconfig.KeptVersions + 1 {
		s.body += fmt.Sprintln("# change", i)
		s.apply(successor)
	}
	s.body += service("extra", "")
	s.apply(successor)

	away.Boot()
	successor.Await("it is a standby again", func(st rig.Status) bool { return st.Member(away).Online && len(st.AlarmsOf("no-standby")) == 0 })
	successor.MustSmd("swact")
	s.AwaitRunning("extra", away)
}
