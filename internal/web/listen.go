package web

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Options are the --http flags of smd run.
type Options struct {
	// Address is HOST:PORT. With only a port, the host is loopback.
	Address string
	// CertFile and KeyFile turn TLS on. They are read again when they are renewed.
	CertFile, KeyFile string
	// ClientCAFile, if set, admits only clients with a certificate from that CA.
	ClientCAFile string
}

// Listen opens the address. It returns nil if there is none.
func Listen(o Options) (net.Listener, error) {
	if o.Address == "" {
		if o != (Options{}) {
			return nil, errors.New("--http-cert, --http-key and --http-client-ca need --http")
		}
		return nil, nil
	}
	config, err := o.tlsConfig()
	if err != nil {
		return nil, err
	}
	address := o.Address
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	ln, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve --http %s, which must be a free PORT or HOST:PORT: %w", o.Address, err)
	}
	if config != nil {
		ln = tls.NewListener(ln, config)
	}
	return ln, nil
}

func (o Options) tlsConfig() (*tls.Config, error) {
	if o.CertFile == "" && o.KeyFile == "" && o.ClientCAFile == "" {
		return nil, nil
	}
	if o.CertFile == "" || o.KeyFile == "" {
		return nil, errors.New("TLS needs both --http-cert and --http-key")
	}
	pair := &keyPair{certFile: o.CertFile, keyFile: o.KeyFile}
	if err := pair.load(); err != nil {
		return nil, fmt.Errorf("cannot read --http-cert and --http-key: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get}
	if o.ClientCAFile != "" {
		pem, err := os.ReadFile(o.ClientCAFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read --http-client-ca: %w", err)
		}
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", o.ClientCAFile)
		}
	}
	return config, nil
}

// A keyPair reloads its files in the background, so that no handshake waits for the disk.
type keyPair struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
	loading           sync.Mutex
	loaded            time.Time
}

func (k *keyPair) load() error {
	pair, err := tls.LoadX509KeyPair(k.certFile, k.keyFile)
	k.loaded = time.Now()
	if err == nil {
		k.current.Store(&pair)
	}
	return err
}

func (k *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if k.loading.TryLock() {
		go func() {
			defer k.loading.Unlock()
			if time.Since(k.loaded) > time.Second {
				_ = k.load() // halfway through a renewal the files do not match, and the last pair stays
			}
		}()
	}
	return k.current.Load(), nil
}
