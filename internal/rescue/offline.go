package rescue

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/raftstore"
	"smd/internal/reconfig"
	"smd/internal/sys/durable"
)

// askTimeout is how long the old nodes have to say that they still have quorum.
const askTimeout = time.Second

// Site is the node on which the new cluster begins. Its daemon must not be running.
type Site struct {
	Request
	DataDir, TLSDir string
	// Approve sees the plan before anything is written, and stops it with an error.
	Approve func(*Plan) error
}

func (s Site) offline() raftstore.Offline {
	return raftstore.Offline{Dir: datadir.StoreDir(s.DataDir), Cluster: s.File.Cluster, Self: s.Node}
}

func (s Site) inUse() error {
	return fmt.Errorf("data directory %s: %w; stop the daemon first, as with 'systemctl stop smd'", s.DataDir, durable.ErrInUse)
}

// Recover makes the node the only voter of a new cluster, with the data that it has.
func (s Site) Recover(ctx context.Context) (p *Plan, err error) {
	if s.File.Etcd != nil {
		return nil, errors.New("this cluster keeps its state in etcd: bring etcd back, or use 'smd restore' with a new etcd")
	}
	s.standpoint = s.ownStandpoint()
	err = raftstore.Recover(s.offline(), func(entries []ha.Entry) ([]ha.Entry, error) {
		p, err = s.approved(ctx, "recovered", entries)
		if err != nil {
			return nil, err
		}
		return p.entries, nil
	})
	if errors.Is(err, durable.ErrInUse) {
		return nil, s.inUse()
	} else if err != nil {
		return nil, err
	}
	return p, errors.Join(s.remember(p), datadir.ForgetMemory(s.DataDir))
}

// Restore makes a new cluster from a backup, in an empty data directory or under an unused prefix of etcd.
func (s Site) Restore(ctx context.Context, b api.Backup) (*Plan, error) {
	if err := s.checkEmpty(); err != nil {
		return nil, err
	}
	s.standpoint = s.newStandpoint()
	s.fromBackup = true
	p, err := s.approved(ctx, "restored", entriesOf(b.Records))
	if err != nil {
		return nil, err
	}
	if s.File.Etcd != nil {
		if err := s.restoreToEtcd(ctx, p.entries); err != nil {
			return p, err
		}
		return p, datadir.ForgetMemory(s.DataDir)
	}
	if err := raftstore.Restore(s.offline(), p.entries); err != nil {
		return nil, err
	}
	return p, errors.Join(s.remember(p), datadir.ForgetMemory(s.DataDir))
}

// checkEmpty comes before the plan, so that neither a dry run nor a question promises a restore that would be refused.
func (s Site) checkEmpty() error {
	occupied := fmt.Errorf("data directory %s holds data already: move it away first", s.DataDir)
	// A recovery that is given up changes nothing.
	switch err := raftstore.Recover(s.offline(), func([]ha.Entry) ([]ha.Entry, error) { return nil, occupied }); {
	case errors.Is(err, durable.ErrInUse):
		return s.inUse()
	case errors.Is(err, occupied) && s.File.Etcd == nil:
		return occupied
	}
	return nil
}

func (s Site) approved(ctx context.Context, verb string, entries []ha.Entry) (*Plan, error) {
	s.self = datadir.KeptIdentity(s.DataDir)
	p, err := s.plan(verb, entries)
	if err != nil {
		return nil, err
	}
	alive, err := s.nodeWithQuorum(ctx, p.Config)
	if alive != "" {
		return nil, fmt.Errorf("%s still has quorum, so this would make a second cluster; to bring %s back, "+
			"move its data directory away and start its daemon", alive, s.Node)
	} else if err != nil {
		p.notef("The other nodes were not asked whether they still have quorum: %v.", err)
	}
	return p, s.Approve(p)
}

// nodeWithQuorum asks the other nodes. Their silence proves nothing; it only spares the operator a plain mistake.
func (s Site) nodeWithQuorum(ctx context.Context, cfg *config.Config) (alive string, err error) {
	if len(cfg.Nodes) == 1 {
		return "", nil
	}
	network, err := peer.Listen(peer.Options{Cluster: cfg.Cluster, Self: s.Node, Members: reconfig.Members(cfg), TLSDir: s.TLSDir})
	if err != nil {
		return "", err
	}
	defer network.Close()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var first sync.Once
	for _, n := range cfg.Nodes {
		if n.Name == s.Node {
			continue
		}
		asking.Go(func() {
			client := api.NewPeerClient(n.Name, func(ctx context.Context) (net.Conn, error) { return network.Dial(ctx, n.Name, peer.API) })
			defer client.Close()
			if trial, err := client.Trial(ctx, api.TrialRequest{}); err == nil && trial.Quorum {
				first.Do(func() { alive = n.Name })
			}
		})
	}
	asking.Wait()
	return alive, nil
}
