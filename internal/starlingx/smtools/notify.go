package smtools

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"
)

// notifyPatience is short, since DRBD holds a resync until its handler ends.
const notifyPatience = 2 * time.Second

type rechecker interface {
	Recheck(ctx context.Context, service string) error
}

// notify has a service looked at now. It always succeeds, since DRBD drops its connection if the handler fails.
func (t tool) notify(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet(t.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	service := flags.StringP("service", "s", "", "")
	flags.StringP("event", "e", "", "")
	if flags.Parse(args) != nil || *service == "" {
		fmt.Fprintf(t.err, "usage: %s -s SERVICE [-e EVENT]\n", t.name)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, notifyPatience)
	defer cancel()
	if err := t.daemon.(rechecker).Recheck(ctx, *service); err != nil {
		fmt.Fprintf(t.err, "%s: %v\n", t.name, err)
	}
	return nil
}
