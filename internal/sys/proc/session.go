package proc

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A program that logs in, as su does, is moved by logind into a cgroup of that session's own.
// So a kill of the cgroup that it was started in would miss it, with all that it starts.
// The scope that 'systemd-run --scope' moves a program to counts as a session too.

// session is a login session, with the timer slacks of its processes.
type session struct {
	cgroup string
	slacks map[int]bool
}

var sessions = scanner[session]{list: allSessions}

func allSessions() []session {
	// A process can move from a login to a scope, so the logins come first.
	return slices.Concat(sessionsIn("/user.slice", "user-*.slice/session-*.scope"), sessionsIn("/system.slice", "*.scope"))
}

// containerID shows the scope of a container. That is its engine's to end, and may have too many processes to look at before a kill.
var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

func sessionsIn(slice, pattern string) (found []session) {
	dir := CgroupDir(slice)
	if dir == "" {
		return nil
	}
	cgroups, _ := filepath.Glob(filepath.Join(dir, pattern))
	for _, cgroup := range cgroups {
		if !containerID.MatchString(filepath.Base(cgroup)) {
			found = append(found, session{cgroup: cgroup, slacks: slacksIn(cgroup)})
		}
	}
	return found
}

// slacksIn lists a cgroup again if a process has gone meanwhile, since a daemon forks and exits as it starts.
func slacksIn(cgroup string) map[int]bool {
	const maxRounds = 16
	slacks := map[int]bool{}
	seen := map[int]bool{}
	for range maxRounds {
		complete := true
		for _, pid := range CgroupPIDs(cgroup) {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			if slack, err := slackOf(pid); err == nil {
				slacks[slack] = true
			} else {
				complete = false
			}
		}
		if complete {
			break
		}
	}
	return slacks
}

func (s session) carries(m Mark) bool { return s.slacks[m.Slack(false)] || s.slacks[m.Slack(true)] }

func (s session) belongsTo(m Mark, allScopes bool) bool {
	return m != 0 && (s.slacks[m.Slack(false)] || s.slacks[m.Slack(true)] && s.switchesUser() || allScopes && !s.isLogin() && s.carries(m))
}

func (s session) isLogin() bool { return filepath.Base(filepath.Dir(s.cgroup)) != "system.slice" }

// switchesUser asks logind's file, which names the PAM service even when its program has exited.
func (s session) switchesUser() bool {
	id := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(s.cgroup), "session-"), ".scope")
	facts, _ := os.ReadFile("/run/systemd/sessions/" + id)
	_, service, _ := strings.Cut(string(facts), "\nSERVICE=")
	service, _, _ = strings.Cut(service, "\n")
	return slices.Contains([]string{"su", "su-l", "runuser", "runuser-l", "sudo", "sudo-i"}, service)
}

// Sessions finds login sessions by their marks. It keeps one until it is empty,
// since a process that exits is no longer listed while it still holds its locks and ports.
type Sessions struct {
	// AllScopes takes in the scopes of processes whose mark spares logins, as one that was adopted does.
	AllScopes bool

	mu    sync.Mutex
	found []string
}

// Of returns the cgroups of the sessions that processes with one of the marks have opened.
//
// A process moves only from its own cgroup to a session. So look at that cgroup first, and none slips between the two.
func (f *Sessions) Of(marks ...Mark) []string {
	if len(marks) == 0 {
		return nil
	}
	open := sessions.scan()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range open {
		if slices.ContainsFunc(marks, func(m Mark) bool { return s.belongsTo(m, f.AllScopes) }) && !slices.Contains(f.found, s.cgroup) {
			f.found = append(f.found, s.cgroup)
		}
	}
	f.found = slices.DeleteFunc(f.found, func(cgroup string) bool { return !Populated(cgroup) })
	return slices.Clone(f.found)
}

// outside leaves out the session that holds a cgroup: it is that of the user who has started the supervisor.
func (f *Sessions) outside(cgroup string, marks ...Mark) []string {
	return slices.DeleteFunc(f.Of(marks...), func(session string) bool { return strings.HasPrefix(cgroup, session+"/") })
}

// loginsByAncestor maps each process that is in a session, or above one that is, to those processes.
func loginsByAncestor() map[int][]int {
	const maxDepth = 64
	below := map[int][]int{}
	for _, s := range sessions.scan() {
		for _, pid := range CgroupPIDs(s.cgroup) {
			for above, depth := pid, 0; above > 1 && depth < maxDepth; above, depth = Parent(above), depth+1 {
				below[above] = append(below[above], pid)
			}
		}
	}
	return below
}

// loginsAtStart lets a new program look once for all the trees that it takes over.
var loginsAtStart = sync.OnceValue(loginsByAncestor)

// Adopt marks processes that were started without a mark, and what they have in sessions. It spares real logins.
func (m Mark) Adopt(pids []int) {
	pids = slices.DeleteFunc(pids, func(pid int) bool {
		slack, err := slackOf(pid)
		return err != nil || MarkIn(slack) == m
	})
	if m == 0 || len(pids) == 0 {
		return
	}
	// These come first, so that whatever they start from now on inherits it.
	for _, pid := range pids {
		setSlack(pid, m.Slack(true))
	}
	below := loginsByAncestor()
	for _, pid := range pids {
		for _, login := range below[pid] {
			setSlack(login, m.Slack(true))
		}
	}
}
