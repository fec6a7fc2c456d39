package daemon

import (
	"errors"
	"syscall"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/pki"
)

// lonePort is the port of a node that lists only itself. It answers nothing but introductions.
type lonePort struct {
	network   *peer.Network
	addresses []string
}

// openLonePort lets a node that lists only itself hear from nodes that list it. Its
// certificates suggest that there are some: it may be wiped, and have an old file.
func (d *daemon) openLonePort(cluster string, self ha.Member) {
	if _, err := pki.Load(d.TLSDir, cluster, d.Node); err != nil {
		return
	}
	if len(self.Addresses) == 0 {
		self.Addresses = []string{":" + config.DefaultPort}
	}
	network, err := peer.Listen(peer.Options{Cluster: cluster, Self: d.Node, Members: []ha.Member{self}, TLSDir: d.TLSDir, Logger: d.Logger})
	if err != nil {
		d.Logger.Warn("this node cannot hear whether another cluster lists it", "error", err)
		return
	}
	d.lonePort.Store(&lonePort{network: network, addresses: self.Addresses})
	go acceptPeers(network.Listener(introChannel), d.answerCaller)
}

func (d *daemon) closeLonePort() {
	if port := d.lonePort.Swap(nil); port != nil {
		_ = port.network.Close()
	}
}

// canListen says why the node could not take peers at an address. The lone port would be closed by then.
func (d *daemon) canListen(address string) error {
	err := peer.CanListen(address)
	if port := d.lonePort.Load(); port != nil && errors.Is(err, syscall.EADDRINUSE) && samePort(address, port.addresses) {
		return nil
	}
	return err
}
