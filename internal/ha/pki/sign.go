package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// signingContext keeps a signature from passing for one of TLS, which uses the same key.
const signingContext = "smd voucher\x00"

// scheme says how each kind of key that TLS 1.3 allows is used to sign.
func scheme(key crypto.PublicKey) (x509.SignatureAlgorithm, crypto.SignerOpts) {
	switch key.(type) {
	case *ecdsa.PublicKey:
		return x509.ECDSAWithSHA256, crypto.SHA256
	case *rsa.PublicKey:
		return x509.SHA256WithRSAPSS, &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: rsa.PSSSaltLengthEqualsHash}
	case ed25519.PublicKey:
		return x509.PureEd25519, crypto.Hash(0)
	}
	return x509.UnknownSignatureAlgorithm, nil
}

// Chain is the node's certificate and any intermediate CAs, in DER.
func (id *Identity) Chain() [][]byte { return id.Certificate.Certificate }

// Sign signs a text with the node's key.
func (id *Identity) Sign(text []byte) ([]byte, error) {
	key, ok := id.Certificate.PrivateKey.(crypto.Signer)
	_, options := scheme(id.chain[0].PublicKey)
	if !ok || options == nil {
		return nil, fmt.Errorf("a key of type %T cannot sign", id.Certificate.PrivateKey)
	}
	return crypto.SignMessage(key, rand.Reader, slices.Concat([]byte(signingContext), text), options)
}

// Signer returns the name of the cluster's node that signed a text.
//
// The chain must lead to a CA that is trusted now, but may have expired. A
// signature has to outlast its certificate, and the signer could give it any date.
func (id *Identity) Signer(text, signature []byte, chain [][]byte) (string, error) {
	certs, err := x509.ParseCertificates(slices.Concat(chain...))
	if err != nil {
		return "", err
	}
	if len(certs) == 0 {
		return "", errors.New("no certificate")
	}
	algorithm, _ := scheme(certs[0].PublicKey)
	if err := certs[0].CheckSignature(algorithm, slices.Concat([]byte(signingContext), text), signature); err != nil {
		return "", err
	}
	path, err := id.verifyAtSomeTime(certs)
	if err != nil {
		return "", err
	}
	return path[0].Subject.CommonName, nil
}
