package daemon

import (
	"context"
	"crypto/rand"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/datadir"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/ha/etcdstore"
	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"
)

const (
	// memoryInterval bounds how often the memory is written for etcd's revisions alone, which follow every change.
	memoryInterval = 250 * time.Millisecond
	// locateTimeout bounds one try at asking etcd which one it is.
	locateTimeout = time.Second
)

// clusterFacts is the shell's part in telling one cluster from another of the same name.
type clusterFacts struct {
	// unsaved is the memory that the data directory lacks. saving is held by the goroutine that paces the writes, and writing during one.
	unsaved         atomic.Pointer[engine.Memory]
	saving, writing sync.Mutex
	// news cuts the pause between two writes short.
	news wakeup.Signal
	// question is the engine's last Locate.
	question atomic.Uint64
}

func (d *daemon) peerOptions() engine.PeerOptions {
	memory, err := datadir.ReadMemory(d.DataDir)
	if err != nil {
		d.Logger.Warn("starting without what the node knew of other clusters", "error", err)
	}
	return engine.PeerOptions{
		Random: strings.ToLower(rand.Text()[:14]), Memory: memory, DataDir: d.DataDir,
		Callable: d.lonePort.Load() != nil || d.network.Load() != nil,
	}
}

// followCluster sets off what a step asks for about the cluster's identity.
func (d *daemon) followCluster(out engine.Output) {
	if out.Introduction != nil {
		d.introducer.set(*out.Introduction)
	}
	if out.MemoryIsNews {
		d.cluster.news.Raise()
	}
	if out.Locate != 0 {
		d.cluster.question.Store(out.Locate)
		go d.locate(out.Locate)
	}
}

// saveMemory writes until the newest memory is on disk. The store raises the alarm for a bad disk.
func (d *daemon) saveMemory() {
	d.cluster.saving.Lock()
	defer d.cluster.saving.Unlock()
	for d.cluster.unsaved.Load() != nil {
		d.cluster.news.Lower()
		_ = d.writeMemory()
		if !clock.SleepOrWake(d.done, memoryInterval, d.cluster.news) {
			return
		}
	}
}

// writeUnfinished goes before a new copy of the config, since only the memory then tells of the services that have yet to stop.
// If there are none, the copy need not wait for another write.
func (d *daemon) writeUnfinished() error {
	if memory := d.cluster.unsaved.Load(); memory == nil || memory.Unfinished.Empty() {
		return nil
	}
	return d.writeMemory()
}

func (d *daemon) writeMemory() error {
	d.cluster.writing.Lock()
	defer d.cluster.writing.Unlock()
	memory := d.cluster.unsaved.Load()
	if memory == nil {
		return nil
	}
	err := datadir.WriteMemory(d.DataDir, *memory)
	if err == nil {
		d.cluster.unsaved.CompareAndSwap(memory, nil)
	}
	return err
}

// locate tells the engine each new answer of etcd, until it has a newer question.
func (d *daemon) locate(question uint64) {
	store, ok := d.store.(*etcdstore.Store)
	var told ha.Place
	for ok && d.cluster.question.Load() == question {
		ctx, cancel := context.WithTimeout(d.done, locateTimeout)
		place, err := store.Place(ctx)
		cancel()
		if err != nil {
			ok = clock.Sleep(d.done, locateTimeout/20)
			continue
		}
		if !reflect.DeepEqual(place, told) {
			told = place
			d.tell(func(e *engine.Engine) { e.Located(question, place) })
		}
		ok = clock.Sleep(d.done, etcdstore.ListInterval)
	}
}
