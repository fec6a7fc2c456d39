//go:build chaos

package bench

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

func init() {
	register(figure{name: "config", about: "a config change reaches every node", order: 80, samples: 15, measure: measureConfigChange})
	register(figure{name: "years", about: "disk, memory and restart after many jobs; a sample is 1,000 jobs", order: 81, samples: 100, slow: true, measure: measureYears})
}

func measureConfigChange(b *bench) {
	c := rig.Start(b, rig.Options{Config: sleepers(70), PlainPriority: true, Instant: true})
	base, _ := os.ReadFile(c.ConfigFile)
	for i := range b.samples {
		time.Sleep(200 * time.Millisecond)
		via := c.Controllers()[i%len(c.Controllers())]
		source := fmt.Sprintf("%s      - {name: added-%d, exec: {command: [/bin/sleep, infinity]}}\n", base, i)
		start := time.Now()
		change, err := via.API.ApplyConfig(b.Context(), api.ConfigRequest{Source: source})
		if err != nil {
			b.Fatal(err)
		}
		for progress, err := range via.API.WatchConfigProgress(b.Context(), api.ConfigProgressQuery{Version: change.Version}) {
			if err != nil {
				b.Fatal(err)
			} else if progress.Reached {
				break
			}
		}
		b.addTime("A config of 70 services changes: from the request until all 3 nodes report it", "smd", time.Since(start))
	}
}

func measureYears(b *bench) {
	c := rig.Start(b, rig.Options{Config: rig.WebConfig, PlainPriority: true, Instant: true})
	n := c.Active()
	quarter := b.samples * 1000 / 4
	for i := range 4 {
		runJobs(b, n, i*quarter, quarter)
		after := fmt.Sprintf("After %d jobs and their events: ", (i+1)*quarter)
		b.add(after+"the active's data directory", "smd", firstNumber(n.MustRun("du", "-sk", n.DataDir))/1024, "MiB")
		b.add(after+"the active's daemon and guard, RSS", "smd", mebibytes(processesNamed(n, "smd"), "Rss:"), "MiB")
	}
	for range 5 {
		start := time.Now()
		n.RestartDaemon()
		n.Await("it is back", rig.Status.Settled)
		b.addTime(fmt.Sprintf("After %d jobs: the active's daemon restarts, from SIGTERM until it has settled", 4*quarter), "smd", time.Since(start))
	}
}

// runJobs starts and finishes jobs, each under a name of its own.
func runJobs(b *bench, n *rig.Node, first, count int) {
	ctx, cancel := context.WithCancelCause(b.Context())
	defer cancel(nil)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range 16 {
		workers.Go(func() {
			for i := int(taken.Add(1)); i <= count && ctx.Err() == nil; i = int(taken.Add(1)) {
				job, err := n.API.StartJob(ctx, api.StartJobRequest{Name: fmt.Sprint("job-", first+i)})
				if err == nil {
					_, err = n.API.FinishJob(ctx, api.FinishJobRequest{Token: job.Token})
				}
				if err != nil {
					cancel(err)
				}
			}
		})
	}
	workers.Wait()
	if ctx.Err() != nil {
		b.Fatal(context.Cause(ctx))
	}
}
