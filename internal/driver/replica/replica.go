// Package replica adds a service's replica commands to its driver.
package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
)

// Copy is one life of a promotable service.
type Copy struct {
	host.Instance
	host    host.Host
	service config.Service
	// started says that a start has succeeded in this life.
	started bool
	// promoted says that the promote command has run, and promoteFailure how it failed, if it did.
	promoted       bool
	promoteFailure string
	// followed and followedNode are the promotion and the primary that the follow command has succeeded with.
	followed     uint64
	followedNode string
}

// killableCopy is a Copy whose service a kill ends. The guard cuts a command short by its context.
type killableCopy struct {
	*Copy
	host.Killer
}

// New wraps the instance that runs the service itself.
func New(h host.Host, s config.Service, inner host.Instance) host.Instance {
	c := &Copy{Instance: inner, host: h, service: s}
	if killer, ok := inner.(host.Killer); ok {
		return killableCopy{c, killer}
	}
	return c
}

// Do implements host.Instance.
func (c *Copy) Do(ctx context.Context, call host.Call) driver.Result {
	c.service.Replica = call.Replica
	var r driver.Result
	if c.service.PromotedByCommand() {
		r = c.doByCommand(ctx, call)
	} else {
		r = c.Instance.Do(ctx, call)
	}
	if call.Action == driver.Probe && c.service.Positioned() && r.OK() && r.Presence != driver.Absent {
		r.Position = c.position(ctx, call)
	}
	return r
}

func (c *Copy) doByCommand(ctx context.Context, call host.Call) driver.Result {
	switch call.Action {
	case driver.Start:
		return c.start(ctx, call)
	case driver.Promote:
		return c.promote(ctx, call)
	case driver.Follow:
		return c.follow(ctx, call)
	case driver.Demote, driver.Stop:
		call.Action = driver.Stop
		return c.Instance.Do(ctx, call)
	case driver.Reload:
		return c.Instance.Do(ctx, call)
	case driver.Probe:
	}
	r := c.Instance.Do(ctx, call)
	// Nothing tells the role of a copy that smd did not start, so it counts as promoted, and is restarted.
	if r.Presence == driver.Running && (c.promoted || !c.started) {
		r.Presence = driver.Promoted
	}
	return r
}

func (c *Copy) start(ctx context.Context, call host.Call) driver.Result {
	copies := call.Copies
	if !copies.Promoted || copies.Primary == call.Node {
		copies.Primary = ""
		copies.PrimaryHost = ""
	}
	call.Env = slices.Concat(call.Env, variables(copies))
	r := c.Instance.Do(ctx, call)
	c.started = c.started || r.OK()
	return r
}

func (c *Copy) promote(ctx context.Context, call host.Call) driver.Result {
	if c.promoteFailure != "" {
		return host.Failed(driver.Running, c.promoteFailure)
	}
	if !c.promoted {
		// Even a promotion that fails may have taken effect.
		c.promoted = true
		if r, _ := c.run(ctx, call, "promote", c.service.Replica.Promote); !r.OK() {
			c.promoteFailure = r.Reason
			return r
		}
	}
	call.Action = driver.Probe
	return c.doByCommand(ctx, call)
}

func (c *Copy) follow(ctx context.Context, call host.Call) driver.Result {
	copies, command := call.Copies, c.service.Replica.Follow
	// A store that has gone back gives a number out again.
	follows := copies.Promotion == c.followed && copies.Primary == c.followedNode
	if len(command) == 0 || c.promoted || !copies.Promoted || copies.Primary == call.Node || follows {
		return host.Healthy(driver.Running)
	}
	r, _ := c.run(ctx, call, "follow", command)
	if r.OK() {
		c.followed = copies.Promotion
		c.followedNode = copies.Primary
	}
	return r
}

// variables tells a command how the copies stand.
func variables(c driver.Copies) []string {
	env := []string{"SMD_NODES=" + strings.Join(c.Nodes, " "), "SMD_CURRENT=" + strings.Join(c.Current, " ")}
	if c.Primary != "" {
		env = append(env, "SMD_PRIMARY="+c.Primary, "SMD_PRIMARY_HOST="+c.PrimaryHost)
		env = append(env, fmt.Sprint("SMD_PROMOTION=", c.Promotion))
	}
	return env
}

// Save implements host.Instance.
func (c *Copy) Save() (host.Saved, bool) {
	saved, steady := c.Instance.Save()
	saved.Copy = host.SavedCopy{Started: c.started, Promoted: c.promoted, PromoteFailure: c.promoteFailure, Followed: c.followed, FollowedNode: c.followedNode}
	return saved, steady
}

// Resume implements host.Instance.
func (c *Copy) Resume(saved host.Saved) {
	c.started = saved.Copy.Started
	c.promoted = saved.Copy.Promoted
	c.promoteFailure = saved.Copy.PromoteFailure
	c.followed = saved.Copy.Followed
	c.followedNode = saved.Copy.FollowedNode
	c.Instance.Resume(saved)
}

// Strike implements host.Striker.
func (c *Copy) Strike() { host.Strike(c.Instance) }
