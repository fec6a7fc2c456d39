// Package pki makes and reads the certificates by which nodes know each other.
//
// A certificate names a node (its common name) and a cluster (its
// organization), never an address, so that addresses can change freely.
package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The files of a CA's directory and of a node's.
const (
	CAFile   = "ca.crt" // every CA that is trusted
	CAKey    = "ca.key" // only in the CA's directory
	CertFile = "node.crt"
	KeyFile  = "node.key"

	nextCAKey = "ca-next.key" // exists only during a rotation
)

// How long certificates last, unless told otherwise.
const (
	CAValidity   = 20 * 365 * 24 * time.Hour
	NodeValidity = 5 * 365 * 24 * time.Hour
)

// Init makes a CA in outDir, and outDir/NODE/ for each node. It overwrites nothing.
func Init(cluster string, nodes []string, outDir string) error {
	if err := checkNames(cluster, nodes); err != nil {
		return err
	}
	for _, name := range append([]string{CAFile, CAKey}, nodes...) {
		path := filepath.Join(outDir, name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists already: use `smd certs renew`, or choose another directory", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.MkdirAll(outDir, 0o700); err != nil {
		return err
	}
	ca, err := newCA(cluster)
	if err != nil {
		return err
	}
	if err := writeKey(filepath.Join(outDir, CAKey), ca.key); err != nil {
		return err
	}
	if err := writeCerts(filepath.Join(outDir, CAFile), ca.cert); err != nil {
		return err
	}
	return Renew(cluster, nodes, outDir, NodeValidity)
}

// Renew gives each node a new key and certificate in dir/NODE/, signed by the
// CA in dir, which may be the site's own. A node that has none yet is added.
// A validity of zero means NodeValidity.
func Renew(cluster string, nodes []string, dir string, validity time.Duration) error {
	if err := checkNames(cluster, nodes); err != nil {
		return err
	}
	if validity < 0 {
		return fmt.Errorf("the validity must be positive, not %s", validity)
	}
	if validity == 0 {
		validity = NodeValidity
	}
	ca, bundle, err := loadCA(dir, CAKey)
	if err != nil {
		return err
	}
	if time.Now().After(ca.cert.NotAfter) {
		return fmt.Errorf("the CA in %s expired on %s: rotate it", dir, ca.cert.NotAfter.Format(time.DateOnly))
	}
	for _, node := range nodes {
		if err := ca.writeNode(cluster, node, filepath.Join(dir, node), validity); err != nil {
			return err
		}
	}
	return writeBundles(dir, nodes, bundle)
}

// Step is one step of a CA's rotation. Every node must have the files of one
// step before any gets those of the next.
type Step string

// The steps, in order.
const (
	Trust  Step = "trust"  // makes a new CA, trusted beside the old
	Issue  Step = "issue"  // gives each node a certificate of the new CA
	Retire Step = "retire" // stops trusting the old CA
)

// Rotate takes one step toward a new CA. A step can be repeated.
func Rotate(cluster string, nodes []string, dir string, step Step) error {
	if err := checkNames(cluster, nodes); err != nil {
		return err
	}
	ca, bundle, err := loadCA(dir, CAKey)
	if err != nil {
		return err
	}
	_, _, err = loadCA(dir, nextCAKey)
	begun := err == nil
	switch {
	case step == Trust && begun:
		return writeBundles(dir, nodes, bundle)
	case step == Trust:
		return trustNewCA(cluster, nodes, dir, bundle)
	case step == Issue && !begun && len(bundle) == 1:
		return fmt.Errorf("there is no new CA yet: take the step %q first", Trust)
	case step == Issue:
		if begun {
			if err := os.Rename(filepath.Join(dir, nextCAKey), filepath.Join(dir, CAKey)); err != nil {
				return err
			}
		}
		return Renew(cluster, nodes, dir, NodeValidity)
	case step == Retire && begun:
		return fmt.Errorf("the nodes still have certificates of the old CA: take the step %q first", Issue)
	case step == Retire:
		return retireOldCAs(nodes, dir, ca)
	}
	return fmt.Errorf("%q is no step of a rotation: the steps are %s, %s and %s", step, Trust, Issue, Retire)
}

func trustNewCA(cluster string, nodes []string, dir string, bundle []*x509.Certificate) error {
	next, err := newCA(cluster)
	if err != nil {
		return err
	}
	if err := writeKey(filepath.Join(dir, nextCAKey), next.key); err != nil {
		return err
	}
	bundle = append(bundle, next.cert)
	if err := writeCerts(filepath.Join(dir, CAFile), bundle...); err != nil {
		return err
	}
	return writeBundles(dir, nodes, bundle)
}

func retireOldCAs(nodes []string, dir string, ca authority) error {
	for _, node := range nodes {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, node, CertFile), filepath.Join(dir, node, KeyFile))
		if err != nil || pair.Leaf.CheckSignatureFrom(ca.cert) != nil {
			return fmt.Errorf("%s has no certificate of the new CA: take the step %q first", node, Issue)
		}
	}
	if err := writeCerts(filepath.Join(dir, CAFile), ca.cert); err != nil {
		return err
	}
	return writeBundles(dir, nodes, []*x509.Certificate{ca.cert})
}

func writeBundles(dir string, nodes []string, bundle []*x509.Certificate) error {
	for _, node := range nodes {
		if err := os.MkdirAll(filepath.Join(dir, node), 0o700); err != nil {
			return err
		}
		if err := writeCerts(filepath.Join(dir, node, CAFile), bundle...); err != nil {
			return err
		}
	}
	return nil
}

func checkNames(cluster string, nodes []string) error {
	if cluster == "" || len(nodes) == 0 {
		return errors.New("certificates need a cluster's name and at least one node")
	}
	for i, node := range nodes {
		reserved := slices.Contains([]string{"", ".", "..", CAFile, CAKey, nextCAKey}, node)
		if reserved || strings.ContainsAny(node, "/\x00") {
			return fmt.Errorf("%q cannot be the name of a node's directory", node)
		}
		if slices.Contains(nodes[:i], node) {
			return fmt.Errorf("node %s is listed twice", node)
		}
	}
	return nil
}
