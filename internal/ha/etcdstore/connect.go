package etcdstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"smd/internal/config"
	"smd/internal/ha/pki"
)

// clientConfig reads the files of auth, for a client of one member.
func clientConfig(ctx context.Context, endpoint string, auth config.EtcdAuth) (clientv3.Config, error) {
	c := clientv3.Config{
		Context: ctx, Endpoints: []string{endpoint}, Logger: zap.NewNop(),
		// The timeout also bounds TCP's retransmissions, so a healed link is soon in use again.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 2 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 2 * time.Second,
		})},
	}
	if auth.User != "" {
		l := newLogin(auth)
		if _, err := l.password(); err != nil {
			return c, err
		}
		c.DialOptions = append(c.DialOptions, grpc.WithChainUnaryInterceptor(l.unary), grpc.WithChainStreamInterceptor(l.stream))
	}
	if auth.CAFile == "" && auth.CertFile == "" && !strings.HasPrefix(endpoint, "https://") {
		return c, nil
	}
	if strings.HasPrefix(endpoint, "http://") {
		return c, fmt.Errorf("etcd's endpoint %s has no TLS, yet certificates are given: write https://", endpoint)
	}
	var err error
	c.TLS, err = tlsConfig(auth)
	return c, err
}

func tlsConfig(auth config.EtcdAuth) (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if auth.CAFile != "" {
		bundle, err := pki.ReadPEM(auth.CAFile)
		if err != nil {
			return nil, fmt.Errorf("etcd's ca_file: %w", err)
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("etcd's ca_file %s holds no PEM certificate", auth.CAFile)
		}
	}
	if auth.CertFile == "" {
		return c, nil
	}
	// Read for each connection, so that a renewed certificate needs no restart.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, errCert := pki.ReadPEM(auth.CertFile)
		key, errKey := pki.ReadPEM(auth.KeyFile)
		pair, err := tls.X509KeyPair(cert, key)
		err = cmp.Or(errCert, errKey, err)
		if err != nil {
			return nil, fmt.Errorf("etcd's cert_file and key_file: %w", err)
		}
		return &pair, nil
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

// connect does not wait for etcd. The first call logs in.
func connect(ctx context.Context, endpoint string, auth config.EtcdAuth, options ...grpc.DialOption) (*clientv3.Client, error) {
	c, err := clientConfig(ctx, endpoint, auth)
	if err != nil {
		return nil, err
	}
	c.DialOptions = append(c.DialOptions, options...)
	return clientv3.New(c)
}
