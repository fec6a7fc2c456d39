// Package check makes one attempt of a health check. Counting the answers is
// package health's job.
package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/text/say"
)

// Env is what a check needs beside its config.
type Env struct {
	// Vars are KEY=value pairs that an exec check gets.
	Vars []string
	// Etcd and Rollout make the checks of those kinds. Their context ends at the check's timeout.
	Etcd    func(context.Context, config.EtcdCheck) driver.Result
	Rollout func(context.Context, config.RolloutCheck) driver.Result
}

// Run makes one attempt, which ends by the check's timeout. No answer in time
// is Unsure. The Reason names the check, and holds neither output nor credentials.
func Run(ctx context.Context, c config.Check, env Env) driver.Result {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	r := attempt(limited, c, env)
	r.Took = time.Since(began)
	switch {
	case r.OK():
	case ctx.Err() != nil:
		r.Health = driver.Unsure
		r.Reason = "interrupted"
	// A socket's deadline can pass just before the context's does.
	case r.Took >= c.Timeout:
		r.Health = driver.Unsure
		r.Reason = fmt.Sprintf("no answer within %s", say.Duration(c.Timeout))
	}
	r.Reason = Name(c) + ": " + r.Reason
	return r
}

func attempt(ctx context.Context, c config.Check, env Env) driver.Result {
	switch {
	case c.HTTP != "":
		return get(ctx, c)
	case c.TCP != "":
		return connect(ctx, c.TCP)
	case len(c.Exec) > 0:
		return execute(ctx, c.Exec, env.Vars)
	case c.Link != "":
		return carrier(c.Link)
	case c.Gateway != "":
		return ping(ctx, c.Gateway, c.Timeout)
	case c.Etcd != nil && env.Etcd != nil:
		return env.Etcd(ctx, *c.Etcd)
	case c.Rollout != nil && env.Rollout != nil:
		return env.Rollout(ctx, *c.Rollout)
	}
	return answer(driver.Unsure, "this kind of check is not available here")
}

// Name tells a check from its siblings. It leaves out arguments, queries and
// user names, which can be secret.
func Name(c config.Check) string {
	switch {
	case c.HTTP != "":
		return "check of " + publicURL(c.HTTP)
	case c.TCP != "":
		return "check of tcp " + c.TCP
	case len(c.Exec) > 0:
		return "check " + c.Exec[0]
	case c.Link != "":
		return "check of link " + c.Link
	case c.Gateway != "":
		return "check of gateway " + c.Gateway
	case c.Etcd != nil && strings.Contains(c.Etcd.Endpoint, "://"):
		return "check of etcd " + publicURL(c.Etcd.Endpoint)
	case c.Etcd != nil:
		return "check of etcd " + c.Etcd.Endpoint
	case c.Rollout != nil:
		return "check of " + c.Rollout.Workload
	}
	return "check"
}

func answer(health driver.Health, format string, args ...any) driver.Result {
	return driver.Result{Health: health, Reason: fmt.Sprintf(format, args...)}
}

// failure describes an error without using its text, which can quote what the other side sent.
// A shortage on this node says nothing about the service.
func failure(err error, otherwise string) driver.Result {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return answer(driver.Failed, "no such host")
		}
		return answer(driver.Unsure, "the name server gave no answer")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return answer(driver.Unsure, "timed out")
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return answer(driver.Failed, "%s", otherwise)
	}
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EAGAIN, syscall.ETXTBSY:
		return answer(driver.Unsure, "cannot be made: %v", errno)
	}
	return answer(driver.Failed, "%v", errno)
}

func connect(ctx context.Context, address string) driver.Result {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return failure(err, "cannot connect")
	}
	conn.Close()
	return answer(driver.Healthy, "connected")
}

// carrier finds an interface Absent if it is missing or has been set down, which a dead cable does not do.
func carrier(name string) driver.Result {
	link, err := netlink.LinkByName(name)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: "no such interface"}
	} else if err != nil {
		return answer(driver.Unsure, "cannot look the interface up: %v", err)
	}
	switch flags := link.Attrs().Flags; {
	case flags&net.FlagUp == 0:
		return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: "the interface is down"}
	case flags&net.FlagRunning == 0:
		return answer(driver.Failed, "no carrier")
	}
	return answer(driver.Healthy, "has carrier")
}
