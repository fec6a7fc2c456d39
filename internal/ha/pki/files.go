package pki

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"smd/internal/sys/durable"
	"smd/internal/text/textfile"
)

const maxFileSize = 1 << 20

// ReadPEM reads a file, and drops what editors and mail add to one.
func ReadPEM(path string) ([]byte, error) {
	text, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	// Where two files were joined, a block can begin in the middle of a line.
	text = strings.ReplaceAll(text, "-----BEGIN", "\n-----BEGIN")
	var clean []byte
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		clean = append(clean, strings.TrimSpace(line)+"\n"...)
	}
	return clean, nil
}

func readCerts(path string) ([]*x509.Certificate, error) {
	data, err := ReadPEM(path)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return certs, nil
}

func encodeCerts(certs ...*x509.Certificate) []byte {
	var data []byte
	for _, cert := range certs {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return data
}

func writeCerts(path string, certs ...*x509.Certificate) error {
	return durable.WriteFile(path, encodeCerts(certs...), 0o644)
}

func writeKey(path string, key crypto.Signer) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
}
