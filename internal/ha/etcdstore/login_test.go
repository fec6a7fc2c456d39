package etcdstore

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"smd/internal/config"
	"smd/internal/sys/clock"
)

func TestALoginThatOutlastsItsCallServesTheNext(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	busyEtcd := func(ctx context.Context, _ string, _, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		if !clock.Sleep(ctx, tryTimeout*3/2) {
			return ctx.Err()
		}
		reply.(*etcdserverpb.AuthenticateResponse).Token = "token"
		return nil
	}
	conn, err := grpc.NewClient("passthrough:///unused", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(busyEtcd))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	synctest.Test(t, func(t *testing.T) {
		l := newLogin(config.EtcdAuth{User: "smd", PasswordFile: file})
		call := func() (*string, error) {
			ctx, cancel := context.WithTimeout(t.Context(), tryTimeout)
			defer cancel()
			return l.current(ctx, conn)
		}
		if _, err := call(); err == nil {
			t.Fatal("the first call has outlasted its deadline")
		}
		time.Sleep(tryTimeout)
		if token, err := call(); err != nil || *token != "token" {
			t.Fatalf("the next call has no token: %v", err)
		}
	})
}
