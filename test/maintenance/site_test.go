//go:build chaos

// Package maintenance tests jobs, locks and hooks with real daemons and real commands.
package maintenance

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/sys/proc"
	"smd/test/rig"
)

const services = rig.WebConfig + `
  - name: everywhere
    mode: all-active
    services:
      - name: agent
        exec: {command: [$STANDIN, -everywhere]}
`

// site is a healthy cluster. Active and standby are as they were at the start.
type site struct {
	*rig.Cluster
	t                        *testing.T
	active, standby, witness *rig.Node
}

func newSite(t *testing.T, opts rig.Options) site {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, opts)
	return site{c, t, c.Nodes[0], c.Nodes[1], c.Nodes[2]}
}

func usualSite(t *testing.T) site {
	t.Helper()
	return newSite(t, rig.Options{Config: services})
}

func alone(t *testing.T) (site, *rig.Node) {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: services, Nodes: []string{"controller-0"}})
	return site{Cluster: c, t: t}, c.Nodes[0]
}

// work is a job's command, with a helper that has left its session and ignores SIGTERM.
type work struct {
	*rig.Process
	s    site
	name string
	pids []int
}

// work runs a job whose command goes on until end is called.
func (s site) work(n *rig.Node, name string, flags ...string) work {
	s.t.Helper()
	script := s.WriteFile(name+".sh", `#!/bin/sh
(setsid sh -c 'trap "" TERM; echo $$ > "$0.helper"; while [ ! -e "$0.end" ]; do sleep 0.05; done' "$0" &)
echo $PPID > "$0.supervisor"
echo $$ > "$0.pid"
while [ ! -e "$0.end" ]; do sleep 0.05; done
`)
	w := work{Process: n.SpawnSmd(slices.Concat([]string{"job", "run", name}, flags, []string{"--", script})...), s: s, name: name}
	s.Eventually("the command of "+name+" runs", func() bool {
		w.pids = []int{w.pid("pid"), w.pid("helper")}
		return !slices.Contains(w.pids, 0)
	})
	return w
}

func (w work) pid(which string) int {
	pid, _ := strconv.Atoi(strings.TrimSpace(w.s.Written(w.name + ".sh." + which)))
	return pid
}

// alive counts the command's processes that run.
func (w work) alive() int {
	return len(slices.DeleteFunc(slices.Clone(w.pids), proc.Ended))
}

func (w work) end() {
	w.s.t.Helper()
	w.s.WriteFile(w.name+".sh.end", "")
	w.MustSucceed()
}

func (s site) awaitAdmin(asked, n *rig.Node, admin string) rig.Status {
	s.t.Helper()
	return asked.Await(n.Name+" is "+admin, func(st rig.Status) bool { return st.Member(n).Admin == admin })
}

func (s site) says(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// fails checks that a command exited with 1 and named its cause.
func (s site) fails(r rig.Result, parts ...string) {
	s.t.Helper()
	if r.Code != 1 {
		s.t.Fatalf("the command should have exited with 1: %s", r)
	}
	s.says(r.Stderr, parts...)
}

// job returns the last job of a name.
func (s site) job(n *rig.Node, name string) api.Job {
	jobs, _ := n.API.Jobs(s.t.Context(), api.JobQuery{All: true})
	for _, job := range slices.Backward(jobs) {
		if job.Name == name {
			return job
		}
	}
	return api.Job{}
}

func (s site) awaitJob(n *rig.Node, name, state string) {
	s.t.Helper()
	s.Eventually("job "+name+" is "+state, func() bool { return s.job(n, name).State == state })
}

func token(n *rig.Node, name string, flags ...string) string {
	return strings.TrimSpace(n.MustSmd(append([]string{"job", "start", name, "--ttl", "10m"}, flags...)...))
}
