// Command demo shows smd at work: three real daemons on loopback, a swact, a lock that
// waits for a job, a failover, and a crash loop that costs one swact. It needs no root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/dev"
	"smd/internal/state"
)

// patience bounds each wait for the cluster.
const patience = time.Minute

func main() {
	binary := flag.String("smd", "bin/smd", "the smd to run")
	file := flag.String("config", "configs/starlingx.yaml", "the config, with a service vim")
	pause := flag.Duration("pause", 3*time.Second, "the time to read each part")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *binary, *file, *pause)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary, file string, pause time.Duration) (err error) {
	d := &demo{ctx: ctx, pause: pause}
	d.binary, err = filepath.Abs(binary)
	if err != nil {
		return err
	}
	cfg, err := load(file)
	if err != nil {
		return err
	}
	d.Cluster, err = dev.Start(dev.Options{Binary: d.binary, Config: cfg})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	for _, part := range []func(){d.start, d.swact, d.lock, d.failover, d.crashLoop, d.recovery} {
		part()
		if ctx.Err() != nil {
			return errors.New("interrupted")
		} else if d.err != nil {
			return d.err
		}
	}
	d.say("That is all. To try it yourself: bin/smd dev")
	return nil
}

// load gives vim a crash file of this run's own, and shortens its waits from minutes to seconds.
func load(file string) (*config.Config, error) {
	cfg, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	const vim, crashFile = "        exec: *vim\n", `"$VIM_CRASH_FILE`
	if !strings.Contains(cfg.Source, vim) || !strings.Contains(cfg.Source, crashFile) {
		return nil, fmt.Errorf("%s has no vim that can be made to crash", file)
	}
	edit := strings.NewReplacer(vim, vim+"        restart: {stable_after: 3s, retry: 5s}\n", crashFile, `"$SMD_DEV_DIR/vim-crash`)
	return config.Parse(file, []byte(edit.Replace(cfg.Source)))
}

// A demo keeps its first error, and does nothing more after it.
type demo struct {
	*dev.Cluster
	ctx    context.Context
	binary string
	pause  time.Duration
	err    error
}

func (d *demo) start() {
	d.say("Two controllers and a witness start, with services shaped like a StarlingX controller's.")
	fmt.Printf("While this runs, the status page is at http://%s/\n", d.Any().HTTP)
	d.await("every service runs", healthy)
	d.smd(d.Nodes[0], "dump")
}

func (d *demo) swact() {
	d.chapter("A planned swact moves every active-standby service to the other controller.")
	d.smd(d.Any(), "swact", "--yes")
	d.await("the old active is a ready standby", healthy)
}

func (d *demo) lock() {
	active := d.Nodes[1]
	standby := d.Nodes[0]
	d.chapter("An application apply is running as a job, and an operator locks the standby. The lock waits.")
	if d.err != nil {
		return
	}
	args := []string{"job", "run", "platform-integ-apps", "--progress", "applying 5 charts", "--", "sleep", "4"}
	fmt.Printf("%s$ smd job run platform-integ-apps --progress 'applying 5 charts' -- sleep 4 &\n", active.Name)
	apply := exec.CommandContext(d.ctx, d.binary, append([]string{"--socket", active.Socket}, args...)...)
	d.err = apply.Start()
	if d.err != nil {
		return
	}
	d.await("the job runs", func(s api.Status) bool { return len(s.Jobs) > 0 })
	d.smd(active, "lock", standby.Name, "--yes")
	d.err = errors.Join(d.err, apply.Wait())
	d.chapter("The apply has ended unharmed, and only then has " + standby.Name + " stopped its services.")
	d.smd(active, "job", "list", "--all")
	d.smd(active, "unlock", standby.Name)
	d.await("it is a ready standby", healthy)
}

func (d *demo) failover() {
	active := d.Nodes[1]
	d.chapter("Now the active, " + active.Name + ", loses its power: SIGKILL for its daemon, its guard and its services.")
	died := time.Now()
	active.Kill()
	d.await("the other controller has taken over", func(s api.Status) bool {
		domain := s.Domains[0]
		return domain.Active == d.Nodes[0].Name && domain.Swact.Ended()
	})
	if d.err != nil {
		return
	}
	fmt.Printf("%s runs everything, %s later.\n", d.Nodes[0].Name, time.Since(died).Round(10*time.Millisecond))
	d.smd(d.Any(), "status")
	d.chapter(active.Name + " comes back as the standby. Nothing fails back by itself.")
	d.err = errors.Join(d.err, active.Start())
	d.await("it is a ready standby", healthy)
	d.smd(d.Any(), "status")
}

func (d *demo) crashLoop() {
	d.chapter("Now vim crashes wherever it runs. Under StarlingX's SM this swacted back and forth for hours.")
	before := d.await("all is well", healthy)
	d.err = errors.Join(d.err, os.WriteFile(d.crashFile(), nil, 0o600))
	after := d.await("vim is quarantined", func(s api.Status) bool {
		return slices.ContainsFunc(s.Alarms, func(a api.Alarm) bool { return a.Kind == "crash-loop" })
	})
	if d.err != nil {
		return
	}
	fmt.Printf("Swacts that this cost: %d. All that does not need vim stays up.\n", after.Domains[0].Epoch-before.Domains[0].Epoch)
	d.smd(d.Any(), "status")
	d.chapter("Why is vim-api down?")
	d.smd(d.Any(), "why", "vim-api")
}

func (d *demo) recovery() {
	d.chapter("The cause goes away, and nobody tells smd. It keeps trying vim in place, and it comes back.")
	d.err = errors.Join(d.err, os.Remove(d.crashFile()))
	d.await("vim has recovered", func(s api.Status) bool {
		return len(s.Alarms) == 1 && s.Alarms[0].Kind == state.AlarmFailedOnStandby.String()
	})
	d.smd(d.Any(), "alarms")
	d.smd(d.Any(), "service", "reset", "vim")
	d.await("all is well", healthy)
	d.smd(d.Any(), "status")
}

func (d *demo) crashFile() string { return filepath.Join(d.Dir, "vim-crash") }

func healthy(s api.Status) bool { return s.Healthy && len(s.Domains[0].Standbys) > 0 }

func (d *demo) say(text string) {
	if d.err == nil && d.ctx.Err() == nil {
		fmt.Printf("\n=== %s\n\n", text)
	}
}

func (d *demo) chapter(text string) {
	select {
	case <-time.After(d.pause):
	case <-d.ctx.Done():
	}
	d.say(text)
}

func (d *demo) await(what string, condition func(api.Status) bool) api.Status {
	if d.err != nil {
		return api.Status{}
	}
	ctx, cancel := context.WithTimeout(d.ctx, patience)
	defer cancel()
	status, err := d.Await(ctx, condition)
	if err != nil {
		d.err = fmt.Errorf("while waiting until %s: %w (the last status: %s)", what, err, status.Summary)
	}
	return status
}

// smd runs a command on a node, as an operator would.
func (d *demo) smd(on *dev.Node, args ...string) {
	if d.err != nil {
		return
	}
	fmt.Printf("\n%s$ smd %s\n", on.Name, strings.Join(args, " "))
	cmd := exec.CommandContext(d.ctx, d.binary, append(args, "--socket", on.Socket)...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stdout
	if err := cmd.Run(); err != nil {
		d.err = fmt.Errorf("smd %s: %w", args[0], err)
	}
}
