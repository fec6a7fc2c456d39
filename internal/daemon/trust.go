package daemon

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/engine"
	"smd/internal/ha/pki"
	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/trust"
)

// readTrust returns what the node last trusted.
func (o *Options) readTrust(from startConfigs) trust.Memory {
	last := from.last
	if from.version == 0 {
		last = nil
	}
	_, err := pki.Load(o.TLSDir, from.file.Cluster, o.Node)
	memory, err := datadir.ReadTrust(o.DataDir, trust.FirstMemory(o.Node, from.file, err == nil), last, from.version)
	if err != nil {
		o.Logger.Error("cannot read what the node last trusted, so it goes by its copy of the config", "error", err)
	}
	return memory
}

// followIdentity gives the engine the certificate and the key that the network uses now.
func (d *daemon) followIdentity() {
	identity := d.network.Load().Identity()
	if d.identity.Swap(identity) != identity {
		d.tell(func(e *engine.Engine) { e.SetNotary(identity) })
	}
}

// trustFiles keeps what the node trusts in the data directory: its memory, and the copy of the config.
type trustFiles struct {
	mu      sync.Mutex
	memory  *trust.Memory
	version uint64
	// bootsBy is the config that the next daemon would start from. It can be read while a write hangs.
	bootsBy atomic.Pointer[config.Config]
}

// saveTrust writes what the node trusts now, unless that is written already.
func (d *daemon) saveTrust() error {
	f := &d.trustFiles
	f.mu.Lock()
	defer f.mu.Unlock()
	d.mu.Lock()
	memory, running, version := d.engine.Trusted()
	d.mu.Unlock()
	// A copy without a memory marks a directory from before vouchers. Otherwise the
	// copy goes first: a memory can be brought up to its copy, but a text is lost.
	if f.memory == nil {
		if err := f.writeMemory(d.DataDir, d.engine.Trust); err != nil {
			return err
		}
	}
	if version != 0 && version != f.version {
		if err := d.writeUnfinished(); err != nil {
			return err
		}
		if err := datadir.WriteConfig(d.DataDir, running, version); err != nil {
			return err
		}
		f.version = version
		f.bootsBy.Store(running)
		d.tell(func(e *engine.Engine) { e.SetSavedConfig(version) })
	}
	return f.writeMemory(d.DataDir, memory)
}

func (f *trustFiles) writeMemory(dataDir string, memory trust.Memory) error {
	if reflect.DeepEqual(&memory, f.memory) {
		return nil
	}
	if err := datadir.WriteTrust(dataDir, memory); err != nil {
		return err
	}
	f.memory = &memory
	return nil
}

// saveTrustAgain shows whether the disk takes a copy of the config now.
func (d *daemon) saveTrustAgain() error {
	d.trustFiles.mu.Lock()
	d.trustFiles.version = 0
	d.trustFiles.mu.Unlock()
	return d.saveTrust()
}

// saveAtExit lets the next daemon start from what this one ran, and knew of its cluster. A hung disk does not hold up the exit for long.
func (d *daemon) saveAtExit() {
	saved := make(chan error, 1)
	go func() {
		saved <- errors.Join(d.saveTrust(), d.writeMemory())
	}()
	select {
	case <-saved: // a disk that fails has its alarm already
	case <-time.After(2 * time.Second):
	}
}

// keepTrustSaved writes each change at once, since after a crash the node goes by what it had written.
func (d *daemon) keepTrustSaved() {
	failing := false
	for {
		changed := d.Changed()
		err := d.saveTrust()
		if failing != (err != nil) {
			failing = err != nil
			var alarms []state.Alarm
			if failing {
				alarms = append(alarms, state.AlarmDisk.Raise(d.Node, fmt.Sprintf("%s cannot keep its copy of the config in %s", d.Node, d.DataDir), d.DataDir))
			}
			d.tell(func(e *engine.Engine) { e.SetProblems("trust", alarms) })
		}
		if failing && clock.Sleep(d.done, lookInterval) {
			continue
		}
		select {
		case <-changed:
		case <-d.done.Done():
			return
		}
	}
}
