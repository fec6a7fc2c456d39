package etcdstore

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"smd/internal/config"
)

// tokenServer checks the token of a lease's stream, which etcd 3.4 does not. Its tokens are the numbers of the logins.
type tokenServer struct {
	etcdserverpb.UnimplementedAuthServer
	etcdserverpb.UnimplementedLeaseServer
	logins, expired atomic.Int64
}

func (s *tokenServer) Authenticate(ctx context.Context, _ *etcdserverpb.AuthenticateRequest) (*etcdserverpb.AuthenticateResponse, error) {
	if len(metadata.ValueFromIncomingContext(ctx, rpctypes.TokenFieldNameGRPC)) > 0 {
		return nil, rpctypes.ErrGRPCInvalidAuthToken
	}
	return &etcdserverpb.AuthenticateResponse{Token: strconv.FormatInt(s.logins.Add(1), 10)}, nil
}

func (s *tokenServer) LeaseKeepAlive(stream etcdserverpb.Lease_LeaseKeepAliveServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	tokens := metadata.ValueFromIncomingContext(stream.Context(), rpctypes.TokenFieldNameGRPC)
	if len(tokens) != 1 || tokens[0] == strconv.FormatInt(s.expired.Load(), 10) {
		return rpctypes.ErrGRPCInvalidAuthToken
	}
	return stream.Send(&etcdserverpb.LeaseKeepAliveResponse{TTL: 8})
}

func TestARenewalLogsInOnlyOnceItsTokenIsRefused(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	etcd := &tokenServer{}
	server := grpc.NewServer()
	etcdserverpb.RegisterAuthServer(server, etcd)
	etcdserverpb.RegisterLeaseServer(server, etcd)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	auth := config.EtcdAuth{User: "smd", PasswordFile: filepath.Join(t.TempDir(), "password")}
	if err := os.WriteFile(auth.PasswordFile, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	client, err := connect(ctx, "http://"+listener.Addr().String(), auth)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for i, want := range []struct {
		expired, logins int64
		renewed         bool
	}{{0, 1, true}, {0, 1, true}, {1, 1, false}, {1, 2, true}, {1, 2, true}} {
		etcd.expired.Store(want.expired)
		if _, err := client.KeepAliveOnce(ctx, 1); (err == nil) != want.renewed || etcd.logins.Load() != want.logins {
			t.Fatalf("renewal %d gave %v, after %d logins", i, err, etcd.logins.Load())
		}
	}
}
