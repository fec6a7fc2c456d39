package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/text/plain"
)

const (
	readinessInterval = 500 * time.Millisecond
	// readinessPatience is how long a look may hang before the node counts as not ready.
	readinessPatience = 30 * time.Second
)

// watchReadiness tells the engine of the files that gate this node.
func (d *daemon) watchReadiness() {
	var told engine.Readiness
	tell := func(found engine.Readiness) {
		if found.Obstacle != told.Obstacle || !found.Files.Equal(told.Files) {
			told = found
			d.tell(func(e *engine.Engine) { e.SetReadiness(found) })
		}
	}
	for {
		reconfigured := *d.reconfigured.Load()
		files := d.snapshot().Config.ReadinessOf(d.Node)
		lookWithPatience(files, tell)
		var again <-chan time.Time
		if files.Gates() {
			again = time.After(readinessInterval)
		}
		select {
		case <-reconfigured:
		case <-again:
		case <-d.done.Done():
			return
		}
	}
}

// lookWithPatience tells of a look that hangs, and still waits for its end, so that no more pile up behind it.
func lookWithPatience(files config.Readiness, tell func(engine.Readiness)) {
	found := make(chan engine.Readiness, 1)
	go func() { found <- lookAtReadiness(files) }()
	select {
	case r := <-found:
		tell(r)
	case <-time.After(readinessPatience):
		first := slices.Concat(files.Forbid, files.Require)[0]
		tell(engine.Readiness{Files: files, File: first, Obstacle: fmt.Sprintf("a look at its readiness files has hung for %s", readinessPatience)})
		tell(<-found)
	}
}

// lookAtReadiness names the first file that is in the way. One that cannot be looked at is.
func lookAtReadiness(files config.Readiness) engine.Readiness {
	for _, file := range files.Forbid {
		if why := obstacle(file, false); why != "" {
			return engine.Readiness{Files: files, File: file, Obstacle: why}
		}
	}
	for _, file := range files.Require {
		if why := obstacle(file, true); why != "" {
			return engine.Readiness{Files: files, File: file, Obstacle: why}
		}
	}
	return engine.Readiness{Files: files}
}

func obstacle(file string, wanted bool) string {
	_, err := os.Stat(file)
	missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	switch name := plain.Line(file); {
	case err != nil && !missing:
		return fmt.Sprintf("cannot tell whether %s exists: %v", name, errors.Unwrap(err))
	case missing && wanted:
		return name + " does not exist"
	case !missing && !wanted:
		return name + " exists"
	}
	return ""
}

// closedByChange tells of a new config that would take this node out of service.
func closedByChange(old, next *config.Config, node string) []string {
	if old == nil || !slices.Contains(old.Controllers(), node) || old.ReadinessOf(node).Equal(next.ReadinessOf(node)) {
		return nil
	}
	after := lookAtReadiness(next.ReadinessOf(node))
	if after.Obstacle == "" || lookAtReadiness(old.ReadinessOf(node)).Obstacle != "" {
		return nil
	}
	return []string{"the node would no longer be ready, and would stop its services: " + after.Obstacle}
}
