package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/engine"
	"smd/internal/ha/etcdstore"
	"smd/internal/kube"
	"smd/internal/kube/kubename"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// lockTaskRetry follows an error that only a person can mend, such as a missing right.
const lockTaskRetry = 2 * time.Second

// background is the slow I/O that runs beside the loop.
type background struct {
	// cancel ends a background task, by ticket. Only the loop touches it.
	cancel map[uint64]context.CancelFunc
	// clients holds a *kube.Client for each kubeconfig, so that connections are kept.
	clients sync.Map
}

func (d *daemon) runBackground(out engine.Output) {
	if d.background.cancel == nil {
		d.background.cancel = map[uint64]context.CancelFunc{}
	}
	for _, task := range out.StartBackground {
		ctx, cancel := context.WithCancel(d.done)
		d.background.cancel[task.Ticket] = cancel
		go d.runBackgroundTask(ctx, task)
	}
	for _, ticket := range out.CancelBackground {
		d.background.cancel[ticket]()
		delete(d.background.cancel, ticket)
	}
}

func (d *daemon) runBackgroundTask(ctx context.Context, task engine.BackgroundTask) {
	if task.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, task.Timeout)
		defer cancel()
	}
	tell := func(news engine.BackgroundStatus) {
		d.tell(func(e *engine.Engine) { e.BackgroundReported(task.Ticket, news) })
	}
	report := func(waitingFor string) { tell(engine.BackgroundStatus{Reason: waitingFor}) }
	news := engine.BackgroundStatus{Ended: true}
	var err error
	switch {
	case task.Rollout != nil:
		news.Reason, err = d.awaitRollout(ctx, *task.Rollout, report)
	case task.Snapshot != nil:
		news.Reason, err = saveSnapshot(ctx, *task.Snapshot)
	case task.Lock != nil:
		err = d.runLockTask(ctx, *task.Lock, report)
	case task.Taint != nil:
		err = d.setTaint(ctx, *task.Taint)
	default:
		err = errors.New("this version of smd does not know the step")
	}
	if err != nil {
		news.Reason = err.Error()
		news.Failed = true
		news.TimedOut = ctx.Err() != nil
	}
	tell(news)
}

func saveSnapshot(ctx context.Context, s state.EtcdSnapshot) (string, error) {
	size, err := etcdstore.Snapshot(ctx, s.Endpoint, s.EtcdAuth, s.Path)
	return fmt.Sprintf("saved %d bytes in %s", size, s.Path), err
}

func (d *daemon) kube() (*kube.Client, error) {
	cfg := d.snapshot().Config
	if cfg.Kubernetes == nil {
		return nil, errors.New("the config has no key kubernetes")
	}
	node, _ := cfg.Node(d.Node)
	path, _ := node.Expand(cfg.Kubernetes.Kubeconfig)
	client, _ := d.background.clients.LoadOrStore(path, kube.New(path))
	return client.(*kube.Client), nil
}

func (d *daemon) workload(r config.RolloutCheck) (*kube.Client, kubename.Workload, error) {
	client, err := d.kube()
	workload, bad := kubename.ParseWorkload(r.Workload, r.Namespace)
	return client, workload, errors.Join(err, bad)
}

func (d *daemon) awaitRollout(ctx context.Context, r config.RolloutCheck, report kube.Report) (string, error) {
	client, workload, err := d.workload(r)
	if err != nil {
		return "", err
	}
	return client.Wait(ctx, workload, func(lack string) { report(workload.String() + ": " + lack) })
}

// checkRollout is the rollout check. A rollout under way is no failure while some pod serves.
func (d *daemon) checkRollout(ctx context.Context, r config.RolloutCheck) driver.Result {
	client, workload, err := d.workload(r)
	var verdict kube.Verdict
	if err == nil {
		verdict, err = client.Rollout(ctx, workload)
	}
	switch {
	case err != nil:
		return driver.Result{Health: driver.Unsure, Reason: err.Error()}
	case verdict.Outcome == kube.Done:
		return driver.Result{Health: driver.Healthy}
	case verdict.Outcome == kube.Rolling && verdict.Serving:
		return driver.Result{Health: driver.Degraded, Reason: verdict.Reason}
	}
	return driver.Result{Health: driver.Failed, Reason: verdict.Reason}
}

// runLockTask tries until it is done or cancelled. The lock has the deadline.
func (d *daemon) runLockTask(ctx context.Context, task engine.LockTask, report kube.Report) error {
	for {
		err := d.tryLockTask(ctx, task, func(text string) { report("Kubernetes: " + text) })
		if err == nil || ctx.Err() != nil {
			return err
		}
		report("Kubernetes: " + err.Error())
		clock.Sleep(ctx, lockTaskRetry)
	}
}

func (d *daemon) tryLockTask(ctx context.Context, task engine.LockTask, report kube.Report) error {
	client, err := d.kube()
	settings := d.snapshot().Config.ForNode(task.Node).Kubernetes
	switch {
	case err != nil || settings == nil:
		return err
	case task.What == maintenance.AwaitWork:
		return client.WaitForJobs(ctx, settings.NodeName, report)
	case task.What == maintenance.Drain:
		return client.Evacuate(ctx, settings.NodeName, task.Force, report)
	}
	return client.Restore(ctx, settings.NodeName, report)
}

func (d *daemon) setTaint(ctx context.Context, task engine.TaintTask) error {
	client, err := d.kube()
	settings := d.snapshot().Config.ForNode(task.Node).Kubernetes
	switch {
	case err != nil || settings == nil:
		return err
	case task.Off:
		return client.Mark(ctx, settings.NodeName, nil, kube.OutOfService)
	}
	return client.Unmark(ctx, settings.NodeName, nil, kube.OutOfService)
}
