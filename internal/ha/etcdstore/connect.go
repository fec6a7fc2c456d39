package etcdstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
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
		Context: ctx, Endpoints: []string{endpoint}, Username: auth.User, Logger: zap.NewNop(),
		// The timeout also bounds TCP's retransmissions, so a healed link is soon in use again.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 2 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 2 * time.Second,
		})},
	}
	if auth.User != "" {
		password, err := readText(auth.PasswordFile)
		if err != nil {
			return c, fmt.Errorf("etcd's password_file: %w", err)
		}
		if c.Password = strings.TrimRight(string(password), "\r\n"); c.Password == "" {
			return c, fmt.Errorf("etcd's password_file %s is empty", auth.PasswordFile)
		}
		c.DialOptions = append(c.DialOptions, grpc.WithChainUnaryInterceptor(keepToken()))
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

// sameToken marks a context in which the last token will do.
type sameToken struct{}

// keepToken answers a marked login with the last token. The client logs in for each new stream, and so
// for each renewal. That is a bcrypt in etcd, which takes longer than a hedge and can starve every member.
func keepToken() grpc.UnaryClientInterceptor {
	var token atomic.Pointer[string]
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		login, ok := reply.(*etcdserverpb.AuthenticateResponse)
		if last := token.Load(); ok && last != nil && ctx.Value(sameToken{}) != nil {
			login.Token = *last
			return nil
		}
		err := invoke(ctx, method, req, reply, cc, opts...)
		if ok && err == nil {
			token.Store(new(login.Token))
		}
		return err
	}
}

func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return []byte(strings.TrimPrefix(string(data), "\uFEFF")), err
}

func tlsConfig(auth config.EtcdAuth) (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if auth.CAFile != "" {
		bundle, err := pki.ReadPEM(auth.CAFile)
		if err != nil {
			return nil, fmt.Errorf("etcd's ca_file: %w", err)
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(bundle) {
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
		if err = cmp.Or(errCert, errKey, err); err != nil {
			return nil, fmt.Errorf("etcd's cert_file and key_file: %w", err)
		}
		return &pair, nil
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

// connect waits for etcd only if there is a password to check.
func connect(ctx context.Context, endpoint string, auth config.EtcdAuth) (*clientv3.Client, error) {
	c, err := clientConfig(ctx, endpoint, auth)
	if err != nil {
		return nil, err
	}
	return clientv3.New(c)
}
