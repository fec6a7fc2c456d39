package exec

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/driver"
	"smd/internal/sys/clock"
	"smd/internal/text/plain"
)

const (
	maxNotice = 200
	// Each piece of news is a write to the store, and some programs update their status without end.
	// So the pause between two doubles from the first to the last, until the service has been quiet for long.
	firstNewsPause = 100 * time.Millisecond
	lastNewsPause  = time.Minute
)

// message is what smd reads of one datagram of sd_notify.
type message struct {
	ready, reloading bool
	mainPID          int
	extend           time.Duration
	// status is nil if the message has none. An empty one clears the last.
	status *string
}

func parseMessage(text string) (m message) {
	for line := range strings.SplitSeq(text, "\n") {
		switch name, value, _ := strings.Cut(line, "="); name {
		case "READY":
			m.ready = value == "1"
		case "RELOADING":
			m.reloading = value == "1"
		case "MAINPID":
			if pid, err := strconv.ParseUint(value, 10, 31); err == nil {
				m.mainPID = int(pid)
			}
		case "EXTEND_TIMEOUT_USEC":
			if usec, err := strconv.ParseUint(value, 10, 64); err == nil {
				m.extend = time.Duration(min(usec, 1<<50)) * time.Microsecond
			}
		case "STATUS":
			m.status = new(plain.Line(strings.ToValidUTF8(value[:min(len(value), maxNotice)], "")))
		}
	}
	return m
}

// listen acts on the service's messages from now on.
func (p *Process) listen() {
	p.notices.listen(func(sender *unix.Ucred, text string) {
		if p.trusts(sender) {
			p.heed(parseMessage(text))
		}
	})
	go p.passNewsOn()
}

// trusts goes by the user, since the sender may be a helper that has exited. A service
// that starts as root may have become anyone, so any of its processes will do too.
func (p *Process) trusts(sender *unix.Ucred) bool {
	return int(sender.Uid) == os.Geteuid() || sender.Uid == p.uid || slices.Contains(p.tree.PIDs(), int(sender.Pid))
}

func (p *Process) heed(m message) {
	if m.mainPID != 0 && m.mainPID != p.main().pid {
		if err := p.passTo(m.mainPID); err != nil {
			p.host.Log.Note("smd: ignoring MAINPID, as " + err.Error())
		}
	}
	p.mu.Lock()
	extend := p.extend
	if m.status != nil && *m.status != p.notice {
		p.notice = *m.status
		p.news.Raise()
	}
	p.mu.Unlock()
	if m.extend > 0 && extend != nil {
		extend(m.extend)
	}
	if m.reloading {
		p.ready.Lower() // an earlier one says nothing of this reload
		p.reloading.Raise()
	}
	if m.ready {
		p.ready.Raise()
	}
}

// passNewsOn tells the guard of a new status or main process.
func (p *Process) passNewsOn() {
	var lastAt time.Time
	for pause := firstNewsPause; ; pause = min(2*pause, lastNewsPause) {
		select {
		case <-p.news:
		case <-p.life.Done():
			return
		}
		if time.Since(lastAt) > 2*lastNewsPause {
			pause = firstNewsPause
		}
		p.host.Told(p.withNotice(driver.Result{PID: p.main().pid}))
		lastAt = time.Now()
		clock.SleepOrWake(p.life, pause, p.urgent)
	}
}

func (p *Process) withNotice(r driver.Result) driver.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.Notice = p.notice
	return r
}
