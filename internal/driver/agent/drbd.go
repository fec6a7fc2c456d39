package agent

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/proc"
)

// maxDRBDAnswer has room for a resource with some dozens of volumes.
const maxDRBDAnswer = 64 << 10

// Only with this policy does DRBD hold writes until its fence-peer handler has succeeded.
var drbdHoldsWrites = regexp.MustCompile(`(?m)^\s*fencing\s+resource-and-stonith;`)

// askDRBD asks the kernel for what DRBD's agent does not tell. Without an answer, the last link stands.
func (a *Agent) askDRBD(ctx context.Context, call host.Call) (link driver.Link, inStep bool) {
	ctx, cancel := host.WithTimeout(ctx, call.Timeout)
	defer cancel()
	settings, shown := a.drbdsetup(ctx, call, "show")
	states, listed := a.drbdsetup(ctx, call, "events2", "--now")
	switch {
	case shown && listed:
		a.link = new(drbdLink(settings, states))
	case a.link == nil:
		return driver.Link{Unguarded: "drbdsetup does not tell whether DRBD has a fencing policy"}, false
	}
	return *a.link, listed && drbdInStep(states)
}

// drbdInStep reports whether some peer has a disk, and each such disk is known to be up to date.
// A client is diskless on purpose. Any other diskless peer may attach an old disk again.
func drbdInStep(states string) (inStep bool) {
	states = strings.ReplaceAll(states, "peer-disk:Diskless peer-client:yes", "")
	for word := range strings.FieldsSeq(states) {
		switch disk, ofPeer := strings.CutPrefix(word, "peer-disk:"); {
		case !ofPeer:
		case disk == "UpToDate":
			inStep = true
		default:
			return false
		}
	}
	return inStep
}

func drbdLink(settings, states string) (link driver.Link) {
	if !drbdHoldsWrites.MatchString(settings) {
		link.Unguarded = "DRBD lacks 'fencing resource-and-stonith' and smd's fence-peer handler"
	}
	if slices.Contains(strings.Fields(states), "connection:StandAlone") {
		link.Split = "DRBD is StandAlone, as it is after a split brain or 'drbdadm disconnect'"
	}
	return link
}

func (a *Agent) drbdsetup(ctx context.Context, call host.Call, args ...string) (printed string, ok bool) {
	args = slices.Concat([]string{"drbdsetup"}, args, []string{a.service.OCF.Params["drbd_resource"]})
	cmd := proc.Command{Name: a.service.Name, Args: args, Env: call.Env}
	status, printed, err := run(ctx, a.host.Procs, &output.Log{}, cmd, maxDRBDAnswer)
	return printed, err == nil && status.Code() == 0
}
