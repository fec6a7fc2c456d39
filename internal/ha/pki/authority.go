package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// backdate lets a node whose wall clock is behind accept a new certificate.
const backdate = 24 * time.Hour

// authority is a CA that can sign.
type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func newCA(cluster string) (authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return authority{}, err
	}
	template := &x509.Certificate{
		// The suffix tells the two CAs of a rotation apart.
		Subject:               pkix.Name{Organization: []string{cluster}, CommonName: "smd CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(CAValidity),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	cert, err := authority{template, key}.sign(template, key.Public())
	return authority{cert, key}, err
}

// loadCA reads dir's bundle, and finds in it the CA whose key is in keyFile.
func loadCA(dir, keyFile string) (authority, []*x509.Certificate, error) {
	bundlePath, keyPath := filepath.Join(dir, CAFile), filepath.Join(dir, keyFile)
	key, err := ReadPEM(keyPath)
	if err != nil {
		return authority{}, nil, fmt.Errorf("%w (give the directory that `smd certs init` made)", err)
	}
	bundle, err := readCerts(bundlePath)
	if err != nil {
		return authority{}, nil, err
	}
	for _, cert := range bundle {
		pair, err := tls.X509KeyPair(encodeCerts(cert), key)
		if signer, ok := pair.PrivateKey.(crypto.Signer); err == nil && ok && cert.IsCA {
			return authority{cert, signer}, bundle, nil
		}
	}
	return authority{}, nil, fmt.Errorf("%s is not the unencrypted key of a CA in %s", keyPath, bundlePath)
}

func (a authority) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a authority) writeNode(cluster, node, dir string, validity time.Duration) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	cert, err := a.sign(&x509.Certificate{
		Subject:     pkix.Name{Organization: []string{cluster}, CommonName: node},
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    time.Now().Add(validity),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, key.Public())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := writeKey(filepath.Join(dir, KeyFile), key); err != nil {
		return err
	}
	return writeCerts(filepath.Join(dir, CertFile), cert)
}
