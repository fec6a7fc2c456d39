package peer

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/ha/pki"
)

const reloadInterval = time.Second

// maintain follows the certificate files. It alone reads them, so a hung disk holds up no handshake.
func (n *Network) maintain(stamp [sha256.Size]byte) {
	tick := time.NewTicker(reloadInterval)
	defer tick.Stop()
	for failed := false; ; {
		select {
		case <-n.ctx.Done():
			return
		case <-tick.C:
		}
		if now := pki.Stamp(n.opts.TLSDir); now != stamp || failed {
			err := n.Reload()
			if err != nil && now != stamp {
				n.log.Warn("keeping the old certificates", "error", err)
			}
			stamp = now
			failed = err != nil
		}
		n.mu.Lock()
		if n.ctx.Err() == nil {
			_ = n.bind() // a port that was taken may be free now; readdress has logged it
		}
		n.mu.Unlock()
	}
}

// Reload reads the certificates now, as the network does by itself within a
// second of a change. Files that would not work are refused, and the old ones stay in use.
func (n *Network) Reload() error {
	identity, err := pki.Load(n.opts.TLSDir, n.opts.Cluster, n.opts.Self)
	if err == nil {
		err = identity.Check(time.Now())
	}
	n.mu.Lock()
	n.reloadErr = err
	conns := slices.Collect(maps.Keys(n.conns))
	n.mu.Unlock()
	if err != nil {
		return err
	}
	n.identity.Store(identity)
	n.log.Info("loaded new certificates", "expiry", identity.Expiry())
	for _, c := range conns {
		if _, err := identity.Verify(c.tls.ConnectionState().PeerCertificates, c.opened); err != nil {
			_ = c.Close()
		}
	}
	return nil
}

// Identity is the certificate and the key in use.
func (n *Network) Identity() *pki.Identity { return n.identity.Load() }

// Expiry is when the certificate in use, or a CA above it, ends.
func (n *Network) Expiry() time.Time { return n.identity.Load().Expiry() }

// CertificateError says what is wrong with the certificate in use, or with the files meant to replace it.
func (n *Network) CertificateError() error {
	if err := n.identity.Load().Check(time.Now()); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.reloadErr != nil {
		return fmt.Errorf("the new certificates are not in use: %w", n.reloadErr)
	}
	return nil
}
