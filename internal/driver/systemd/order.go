package systemd

import (
	"context"
	"os"
	"slices"

	"smd/internal/driver/host"
)

// ordering tells which units come after the guard's. To put one of those before it
// would close a cycle, which systemd breaks by dropping any job in it.
type ordering struct {
	surveyor
	// guard is empty if the guard has no unit.
	guard string
	later map[string]bool
}

func newOrdering(ctx context.Context) *ordering {
	o := &ordering{guard: os.Getenv(host.GuardUnitVar), later: map[string]bool{}}
	if o.guard != "" {
		o.addLater(ctx, o.guard)
	}
	return o
}

func (o *ordering) addLater(ctx context.Context, unit string) {
	if o.later[unit] {
		return
	}
	o.later[unit] = true
	for _, next := range o.state(ctx, unit).list("Before") {
		o.addLater(ctx, next)
	}
}

// mayPrecedeGuard reports whether a part can be ordered before the guard.
func (o *ordering) mayPrecedeGuard(ctx context.Context, p part) bool {
	return o.guard != "" && !o.follows(ctx, p.state, map[string]bool{}) && o.err == nil
}

// follows looks backward too, since systemd forgets a unit that is down, and then no other unit lists it.
func (o *ordering) follows(ctx context.Context, s state, visited map[string]bool) bool {
	return o.later[s.id] || slices.ContainsFunc(s.list("After"), func(name string) bool {
		if o.later[name] || visited[name] {
			return o.later[name]
		}
		visited[name] = true
		earlier := o.state(ctx, name)
		return earlier.down() && !earlier.systemdsOwn() && o.follows(ctx, earlier, visited)
	})
}
