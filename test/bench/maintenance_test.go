//go:build chaos

package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

func init() {
	register(figure{name: "jobs/start", about: "what running a command as a job adds", samples: 30, measure: measureJobStart})
	register(figure{name: "jobs/lock", about: "a waiting lock's last job ends", samples: 15, measure: measureWaitingLock})
	register(figure{name: "jobs/many", about: "status with 1,000 running jobs", samples: 20, measure: measureManyJobs})
}

func jobCluster(b *bench) *rig.Cluster {
	return rig.Start(b, rig.Options{Config: rig.WebConfig, PlainPriority: true, Instant: true})
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func (b *bench) startJob(n *rig.Node, name string) api.Job {
	job, err := n.API.StartJob(b.Context(), api.StartJobRequest{Name: name})
	rig.Must(b, err)
	return job
}

func (b *bench) finishJob(n *rig.Node, job api.Job) {
	_, err := n.API.FinishJob(b.Context(), api.FinishJobRequest{Token: job.Token})
	rig.Must(b, err)
}

func measureJobStart(b *bench) {
	n := jobCluster(b).Active()
	// The command tells when it began, so that the job's end is not counted.
	untilStart := func(program string, args ...string) time.Duration {
		var nanos int64
		start := time.Now()
		_, err := fmt.Sscan(n.MustRun(program, append(args, "+%s%N")...), &nanos)
		rig.Must(b, err)
		return time.Unix(0, nanos).Sub(start)
	}
	for range b.samples {
		var job api.Job
		b.addTime("Start of a job through the API", "smd", timed(func() { job = b.startJob(n, "api") }))
		b.finishJob(n, job)
		b.addTime("Delay that job run adds to a command's start", "smd",
			untilStart(rig.Binary(b), "--socket", n.Socket, "job", "run", "cli", "--", "date")-untilStart("date"))
	}
}

func measureWaitingLock(b *bench) {
	c := jobCluster(b)
	n := c.Active()
	standby := c.Standby()
	for range b.samples {
		job := b.startJob(n, "apply")
		n.MustSmd("lock", standby.Name, "--no-wait")
		var ended time.Time
		for status, err := range n.API.WatchStatus(b.Context(), api.StatusQuery{Brief: true}) {
			rig.Must(b, err)
			if ended.IsZero() {
				ended = time.Now()
				b.finishJob(n, job)
			} else if (rig.Status{Status: status}).Member(standby).Lock.Phase != "waiting" {
				break
			}
		}
		b.addTime("End of the last job until its lock goes on", "smd", time.Since(ended))
		n.MustSmd("lock", standby.Name)
		n.MustSmd("unlock", standby.Name)
	}
}

func measureManyJobs(b *bench) {
	const jobs, renewEvery = 1000, 6 * time.Second
	c := jobCluster(b)
	var owners sync.WaitGroup
	ctx, stop := context.WithCancel(b.Context())
	defer owners.Wait()
	defer stop()
	for i := range jobs {
		n := c.Nodes[i%len(c.Nodes)]
		job := b.startJob(n, fmt.Sprint("job-", i))
		client := api.NewClient(n.Socket)
		// Each makes the calls of smd job run, on a connection of its own. One that fails shows as a lost job.
		owners.Go(func() {
			defer client.Close()
			for ctx.Err() == nil {
				_, _ = client.AwaitJob(ctx, job, renewEvery)
				_, _ = client.RenewJob(ctx, api.RenewJobRequest{Token: job.Token})
			}
		})
	}
	n := c.Active()
	for range b.samples {
		time.Sleep(2 * time.Second)
		b.addTime("smd status with 1,000 running jobs", "smd", timed(func() { n.MustSmd("status") }))
	}
	events, err := n.API.Events(b.Context(), api.EventQuery{})
	rig.Must(b, err)
	lapses := len(slices.DeleteFunc(events, func(e api.Event) bool { return e.Kind != "lease-lapsed" }))
	b.add("Leases of nodes and jobs lost under 1,000 running jobs", "smd", float64(lapses+jobs-len(n.Status().Jobs)), "leases")
}
