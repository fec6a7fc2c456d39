package exec

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"smd/internal/driver"
	"smd/internal/sys/proc"
)

// forkWindow is how soon after its start an exit that leaves processes behind is taken for a fork into the background.
const forkWindow = 10 * time.Second

// mainProcess is the one that gets signals, and whose end is the service's: the
// tree's leader, or the heir that MAINPID= has named.
type mainProcess struct {
	pid    int
	exited <-chan struct{}
	signal func(syscall.Signal)
	status func() (status proc.Status, known bool)
}

func (p *Process) main() mainProcess {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.heir; h != nil {
		return mainProcess{h.PID, h.Exited(), h.Signal, h.Status}
	}
	t := p.tree
	return mainProcess{t.ID().PID, t.Exited(), t.Signal, func() (proc.Status, bool) { return t.Status(), true }}
}

// passTo makes another process of the service its main one.
func (p *Process) passTo(pid int) error {
	var heir *proc.Heir
	if pid != p.tree.ID().PID || closed(p.tree.Exited()) {
		var err error
		heir, err = p.tree.Heir(pid)
		if err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heir != nil {
		p.heir.Drop()
	}
	p.heir = heir
	p.passed.Raise()
	p.news.Raise()
	p.urgent.Raise()
	return nil
}

// followMain closes ended once a main process has exited without a successor.
func (p *Process) followMain(ended chan<- struct{}) {
	for {
		main := p.main()
		select {
		case <-p.life.Done():
			return
		case <-p.passed:
		case <-main.exited:
			// It may have named its successor just before.
			p.notices.drain()
			if p.main().pid == main.pid {
				close(ended)
				return
			}
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// endOfMain kills what the main process has left, and says how it ended. when is added to a plain exit.
func (p *Process) endOfMain(when string) driver.Result {
	status, known := p.main().status()
	p.mu.Lock()
	killedFor := cmp.Or(p.killedFor, p.tree.KilledFor())
	p.mu.Unlock()
	switch {
	case killedFor != "":
		return p.failAndKill(killedFor)
	case !known:
		return p.failAndKill(fmt.Sprintf("lost its main process %d%s", p.main().pid, when))
	case status.Code() == 0 && time.Since(p.began) < forkWindow && len(p.tree.PIDs()) > 0:
		return p.failAndKill("forked into the background (make it stay in the foreground, or use a systemd unit or an init script)")
	}
	r := p.failAndKill(status.String() + when)
	r.CleanExit = status.Code() == 0 && when == ""
	return r
}
