package host

import (
	"context"
	"fmt"
	"sync"
	"time"

	"smd/internal/text/say"
)

// maxExtended bounds an action however often it asks for more time.
const maxExtended = 24 * time.Hour

// WithExtendableTimeout is WithTimeout, with a function that gives the action at least so much longer from now.
func WithExtendableTimeout(parent context.Context, limit time.Duration) (ctx context.Context, extend func(time.Duration), cancel context.CancelFunc) {
	ctx, end := context.WithCancelCause(parent)
	began, longest := time.Now(), max(limit, maxExtended)
	var mu sync.Mutex
	timer := time.AfterFunc(limit, func() {
		mu.Lock()
		defer mu.Unlock()
		// An extension that came just now has set the timer again.
		if time.Since(began) >= limit {
			end(fmt.Errorf("%w after %s", ErrTimeout, say.Duration(limit.Round(time.Millisecond))))
		}
	})
	extend = func(more time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		spent := time.Since(began)
		if wanted := min(spent+min(more, longest), longest); wanted > limit && ctx.Err() == nil {
			limit = wanted
			timer.Reset(limit - spent)
		}
	}
	return ctx, extend, func() {
		end(context.Canceled)
		timer.Stop()
	}
}
