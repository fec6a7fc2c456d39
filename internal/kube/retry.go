package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"smd/internal/sys/clock"
)

// Report is told what an operation waits for, each time that changes. It may be nil.
type Report func(waitingFor string)

// ErrGaveUp is wrapped by the error of an operation whose context ended first.
var ErrGaveUp = errors.New("gave up")

// finalError is an error that trying again cannot cure.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func isFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}

// waiter repeats an attempt until it succeeds, and remembers what held it up.
type waiter struct {
	report Report
	// waitingFor is the last thing that the cluster itself said.
	waitingFor string
	said       string
	pause      time.Duration
}

// waiting notes an answer of the cluster.
func (w *waiter) waiting(reason string) {
	if reason != w.waitingFor {
		w.pause = 0
	}
	w.waitingFor = reason
	w.say(reason)
}

func (w *waiter) say(text string) {
	if text != w.said && w.report != nil {
		w.report(text)
	}
	w.said = text
}

// until calls attempt until it is done, it fails for good, or ctx ends.
func (w *waiter) until(ctx context.Context, attempt func() (done bool, err error)) error {
	for {
		done, err := attempt()
		if done && err == nil {
			return nil
		}
		if isFinal(err) || hasCode(err, http.StatusForbidden) {
			return err
		}
		// A request that our own deadline cut short says nothing of the server, unless it is all we know.
		if err != nil && (ctx.Err() == nil || w.said == "") {
			w.say(w.besides(err))
		}
		if !clock.Sleep(ctx, w.nextPause(err)) {
			return fmt.Errorf("%w: %s", ErrGaveUp, w.said)
		}
	}
}

func (w *waiter) besides(err error) string {
	if w.waitingFor == "" {
		return err.Error()
	}
	return fmt.Sprintf("%v; last known: %s", err, w.waitingFor)
}

func (w *waiter) nextPause(err error) time.Duration {
	w.pause = min(max(2*w.pause, firstPause), longestPause)
	if status, ok := errors.AsType[*statusError](err); ok {
		return max(w.pause, status.retryAfter)
	}
	return w.pause
}
