// Package daemon is the shell around the engine. It owns the clock, the store,
// the guard's connection and the API, and decides nothing itself.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/engine"
	"smd/internal/guard"
	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/pki"
	"smd/internal/metrics"
	"smd/internal/sys/clock"
	"smd/internal/sys/footprint"
	"smd/internal/sys/priority"
	"smd/internal/sys/wakeup"
	"smd/internal/version"
	"smd/internal/web"
)

// Options are the flags of smd run.
type Options struct {
	ConfigFile string
	// Node is by default the only node of the config, or the one named like this host.
	Node                string
	DataDir, TLSDir     string
	Socket, SocketGroup string
	HTTP                web.Options
	// Logger must never block; see package logging.
	Logger *slog.Logger
}

type daemon struct {
	Options
	store   ha.Store
	metrics *metrics.Recorder
	// network is nil while the node is alone.
	network atomic.Pointer[peer.Network]
	opening sync.Mutex
	// identity is the one that the engine was last given.
	identity   atomic.Pointer[pki.Identity]
	trustFiles trustFiles
	guard      atomic.Pointer[guard.Client]
	// lonePort is open in place of network, if the node has certificates.
	lonePort   atomic.Pointer[lonePort]
	introducer introducer
	// readingsLinks is by node, and belongs to the loop.
	readingsLinks map[string]*readingsLink
	cluster       clusterFacts
	// news carries calls of the engine to the loop.
	news chan func(*engine.Engine)
	// started is closed once there is an engine, and reconfigured whenever that has a new config.
	started      chan struct{}
	reconfigured atomic.Pointer[chan struct{}]
	// tried is the last config that the node was asked about, which is likely to be stored next.
	tried atomic.Pointer[config.Config]
	// done ends with the daemon.
	done context.Context
	// deadline is when the lease lapses, as a clock.Instant, or zero without one.
	deadline   atomic.Int64
	serial     atomic.Uint64
	background background
	// killing is held while the daemon ends the services of a lost guard.
	killing sync.Mutex

	// mu guards the rest. The loop holds it for one step at a time.
	mu      sync.Mutex
	engine  *engine.Engine
	cached  *engine.Snapshot
	changed chan struct{}
	// readingOutput is full while the saved output is being read.
	readingOutput chan struct{}
}

// Run runs the daemon until a signal ends it. SIGTERM ends the daemon alone,
// for a restart. SIGINT, or the end of ctx, hands over and stops everything.
// In a pause SIGINT leaves the services alone.
func Run(ctx context.Context, o Options) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer signal.Stop(signals)
	asked, unask := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer unask()
	// A closed pipe for the log must not end the daemon.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	from, err := o.begin()
	if err != nil {
		return err
	}
	priority.Raise(o.Logger)
	listener, err := api.Listen(o.Socket, o.SocketGroup)
	if err != nil {
		return err
	}
	defer listener.Close()
	httpListener, err := web.Listen(o.HTTP)
	if err != nil {
		return err
	}

	done, stop := context.WithCancel(context.WithoutCancel(ctx))
	d := &daemon{
		Options: o, metrics: metrics.NewRecorder(), done: done, readingsLinks: map[string]*readingsLink{},
		news: make(chan func(*engine.Engine), 2*config.MaxServices), changed: make(chan struct{}), started: make(chan struct{}),
		readingOutput: make(chan struct{}, 1), cluster: clusterFacts{news: wakeup.New()},
	}
	d.followConfig()
	defer d.closeStore()
	defer stop()
	if err := d.start(asked, from); errors.Is(err, errSignalled) {
		d.Logger.Info("ending before the guard has answered")
		return nil
	} else if err != nil {
		return err
	}
	close(d.started)
	d.watchSurroundings()
	go d.watchReadiness()
	server := api.NewServer(d, o.Node, o.Logger)
	defer server.Close()
	go d.serve("the API", func() error { return server.Serve(listener) })
	defer d.serveHTTP(httpListener)()
	go d.followSignals(ctx, signals)
	go d.followStoreStatus()
	go d.introduceToPeers()
	go d.notifySystemd()
	footprint.KeepSmall()
	finishOutput := d.keepOutput()
	d.loop()
	finishOutput()
	d.saveAtExit()
	d.killing.Lock()
	defer d.killing.Unlock()
	return nil
}

// start gives the engine what the node last knew, and what its guard is running.
func (d *daemon) start(asked context.Context, from startConfigs) error {
	d.Logger.Info("starting", "version", version.Version, "cluster", from.last.Cluster, "node", d.Node, "socket", d.Socket)
	trusted := d.readTrust(from)
	d.trustFiles.bootsBy.Store(from.last)
	if err := d.openStore(from); err != nil {
		return err
	}
	updates := d.store.Watch(d.done, "")
	parsed := engine.Prepare(d.Node, from.last)
	d.engine = engine.New(engine.Options{
		Node: d.Node, Identity: datadir.Identity(d.DataDir, d.store.Status().NodeID), Version: version.Version,
		File: from.file, Last: parsed, LastVersion: from.version, Trust: trusted,
		Peers: d.peerOptions(),
	}, clock.Now())
	d.engine.SetSavedConfig(from.version)
	d.engine.SetRaftID(d.store.Status().ClusterID)
	if identity := d.identity.Load(); identity != nil {
		d.engine.SetNotary(identity)
	}
	first, ok := <-updates
	if !ok {
		return errors.New("the store closed as it opened")
	}
	parsed = parsed.After(d.Node, first, from.file)
	d.engine.ConfigParsed(parsed)
	d.engine.Watched(first)
	client, hello, err := d.firstGuard(asked)
	if err != nil {
		return err
	}
	d.guard.Store(client)
	d.engine.GuardFound(hello)
	d.step()
	go d.followGuard(client)
	go func() {
		for u := range updates {
			next := parsed.After(d.Node, u, d.tried.Load())
			parsed = next
			d.tell(func(e *engine.Engine) {
				e.ConfigParsed(next)
				e.Watched(u)
			})
		}
	}()
	return nil
}

// PickNode returns name if the config has such a node. Without a name it looks for this host.
func PickNode(cfg *config.Config, name string) (string, error) {
	names := cfg.NodeNames()
	candidates := []string{name}
	if name == "" {
		if len(names) == 1 {
			return names[0], nil
		}
		name, _ = os.Hostname()
		short, _, _ := strings.Cut(name, ".")
		candidates = []string{name, short}
	}
	for _, candidate := range candidates {
		if _, ok := cfg.Node(candidate); ok {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("the config has no node %q; say which one this is with --node: %s", name, strings.Join(names, ", "))
}

func (d *daemon) serve(what string, serve func() error) {
	if err := serve(); err != nil && !errors.Is(err, http.ErrServerClosed) && d.done.Err() == nil {
		d.Logger.Error("no longer serving "+what, "error", err)
	}
}

func (d *daemon) followSignals(ctx context.Context, signals <-chan os.Signal) {
	cancelled := ctx.Done()
	for {
		select {
		case <-d.done.Done():
			return
		case <-cancelled:
			cancelled = nil
			d.tell((*engine.Engine).Leave)
		case sig := <-signals:
			d.Logger.Info("got a signal", "signal", sig.String())
			switch sig {
			case syscall.SIGTERM:
				d.tell((*engine.Engine).Suspend)
			case syscall.SIGINT:
				d.stop()
			default:
				go d.reload()
			}
		}
	}
}
