package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha/etcdstore"
	"smd/internal/kube"
	"smd/internal/kube/kubename"
	"smd/internal/maintenance"
	"smd/internal/services/driver"
	"smd/internal/state"
)

// errandRetry follows an error that only a person can mend, such as a missing right.
const errandRetry = 2 * time.Second

// errands is the slow I/O that runs beside the loop.
type errands struct {
	// recall ends an errand, by ticket. Only the loop touches it.
	recall map[uint64]context.CancelFunc
	// clients holds a *kube.Client for each kubeconfig, so that connections are kept.
	clients sync.Map
}

func (d *daemon) runErrands(out engine.Output) {
	if d.errands.recall == nil {
		d.errands.recall = map[uint64]context.CancelFunc{}
	}
	for _, errand := range out.Errands {
		ctx, cancel := context.WithCancel(d.done)
		d.errands.recall[errand.Ticket] = cancel
		go d.runErrand(ctx, errand)
	}
	for _, ticket := range out.Recall {
		d.errands.recall[ticket]()
		delete(d.errands.recall, ticket)
	}
}

func (d *daemon) runErrand(ctx context.Context, errand engine.Errand) {
	if errand.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, errand.Timeout)
		defer cancel()
	}
	say := func(news engine.ErrandNews) { d.tell(func(e *engine.Engine) { e.ErrandSaid(errand.Ticket, news) }) }
	report := func(waitingFor string) { say(engine.ErrandNews{Reason: waitingFor}) }
	news := engine.ErrandNews{Ended: true}
	var err error
	switch {
	case errand.Rollout != nil:
		news.Reason, err = d.awaitRollout(ctx, *errand.Rollout, report)
	case errand.Snapshot != nil:
		news.Reason, err = saveSnapshot(ctx, *errand.Snapshot)
	case errand.Lock != nil:
		err = d.runLockErrand(ctx, *errand.Lock, report)
	default:
		err = errors.New("this version of smd does not know the step")
	}
	if err != nil {
		news.Reason, news.Failed, news.TimedOut = err.Error(), true, ctx.Err() != nil
	}
	say(news)
}

func saveSnapshot(ctx context.Context, s state.EtcdSnapshot) (string, error) {
	size, err := etcdstore.Snapshot(ctx, s.Endpoint, s.EtcdAuth, s.Path)
	return fmt.Sprintf("saved %d bytes in %s", size, s.Path), err
}

func (d *daemon) kube() (*kube.Client, error) {
	cfg := d.look().Config
	if cfg.Kubernetes == nil {
		return nil, errors.New("the config has no key kubernetes")
	}
	node, _ := cfg.Node(d.Node)
	path, _ := node.Expand(cfg.Kubernetes.Kubeconfig)
	client, _ := d.errands.clients.LoadOrStore(path, kube.New(path))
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

// runLockErrand tries until it is done or recalled. The lock has the deadline.
func (d *daemon) runLockErrand(ctx context.Context, errand engine.LockErrand, report kube.Report) error {
	for {
		err := d.tryLockErrand(ctx, errand, func(text string) { report("Kubernetes: " + text) })
		if err == nil || ctx.Err() != nil {
			return err
		}
		report("Kubernetes: " + err.Error())
		select {
		case <-ctx.Done():
		case <-time.After(errandRetry):
		}
	}
}

func (d *daemon) tryLockErrand(ctx context.Context, errand engine.LockErrand, report kube.Report) error {
	client, err := d.kube()
	settings := d.look().Config.ForNode(errand.Node).Kubernetes
	switch {
	case err != nil || settings == nil:
		return err
	case errand.What == maintenance.AwaitWork:
		return client.WaitForJobs(ctx, settings.NodeName, report)
	case errand.What == maintenance.Drain:
		return client.Evacuate(ctx, settings.NodeName, errand.Force, report)
	}
	return client.Restore(ctx, settings.NodeName, report)
}
