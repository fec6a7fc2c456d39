package pki

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// Identity is a node's certificate and key, and the CAs that it trusts.
type Identity struct {
	Certificate tls.Certificate
	cluster     string
	chain       []*x509.Certificate
	bundle      []*x509.Certificate
	roots       *x509.CertPool
	expiry      time.Time
}

// Load reads a node's directory. A certificate that is out of date is no
// error here, so that a daemon can run until it gets a new one: see Check.
func Load(dir, cluster, node string) (*Identity, error) {
	certPath, keyPath := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	bundle, err := readCerts(filepath.Join(dir, CAFile))
	if err != nil {
		return nil, err
	}
	id := &Identity{cluster: cluster, bundle: bundle, roots: x509.NewCertPool()}
	for _, ca := range bundle {
		id.roots.AddCert(ca)
	}
	id.chain, err = readCerts(certPath)
	if err != nil {
		return nil, err
	}
	key, err := ReadPEM(keyPath)
	if err != nil {
		return nil, err
	}
	id.Certificate, err = tls.X509KeyPair(encodeCerts(id.chain...), key)
	if err != nil {
		return nil, fmt.Errorf("%s is not the key of %s: %w", keyPath, certPath, err)
	}
	path, err := id.verifyAtSomeTime(id.chain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", certPath, err)
	}
	id.expiry = slices.MinFunc(path, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if name := path[0].Subject.CommonName; name != node {
		return nil, fmt.Errorf("%s is the certificate of node %q, not of %q", certPath, name, node)
	}
	return id, nil
}

// verifyAtSomeTime checks all but the dates of a chain.
func (id *Identity) verifyAtSomeTime(chain []*x509.Certificate) (path []*x509.Certificate, err error) {
	for _, cert := range slices.Concat(id.bundle, chain) {
		for _, at := range []time.Time{cert.NotBefore, cert.NotAfter} {
			path, err = id.verify(chain, at)
			if err == nil {
				return path, nil
			}
		}
	}
	return nil, err
}

// Stamp changes whenever the files in a node's directory do.
func Stamp(dir string) [sha256.Size]byte {
	var all []byte
	for _, name := range []string{CAFile, CertFile, KeyFile} {
		data, _ := ReadPEM(filepath.Join(dir, name)) // Load reports a file that cannot be read.
		all = append(all, data...)
	}
	return sha256.Sum256(all)
}

// Expiry is when the node's certificate, or a CA above it, ends.
func (id *Identity) Expiry() time.Time { return id.expiry }

// Check says why peers would refuse this node's certificate now.
func (id *Identity) Check(now time.Time) error {
	_, err := id.verify(id.chain, now)
	return err
}

// Verify returns the name of the cluster's node that a chain stands for.
func (id *Identity) Verify(chain []*x509.Certificate, now time.Time) (string, error) {
	path, err := id.verify(chain, now)
	if err != nil {
		return "", err
	}
	return path[0].Subject.CommonName, nil
}

func (id *Identity) verify(chain []*x509.Certificate, now time.Time) (path []*x509.Certificate, err error) {
	if len(chain) == 0 {
		return nil, errors.New("no certificate")
	}
	leaf := chain[0]
	between := x509.NewCertPool()
	for _, cert := range chain[1:] {
		between.AddCert(cert)
	}
	if now.After(leaf.NotAfter) {
		return nil, fmt.Errorf("the certificate of %q expired at %s: renew it with `smd certs renew`",
			leaf.Subject.CommonName, leaf.NotAfter.Format(time.RFC3339))
	}
	// Every node both calls and answers, so its certificate must allow both.
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		paths, err := leaf.Verify(x509.VerifyOptions{
			Roots: id.roots, Intermediates: between, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage},
		})
		if err != nil {
			return nil, fmt.Errorf("the certificate of %q is not trusted: %w", leaf.Subject.CommonName, err)
		}
		path = paths[0]
	}
	if !slices.Contains(leaf.Subject.Organization, id.cluster) {
		return nil, fmt.Errorf("the certificate of %q is for cluster %q, not %q",
			leaf.Subject.CommonName, leaf.Subject.Organization, id.cluster)
	}
	return path, nil
}
