package etcdstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/sys/durable"
)

// Check asks one etcd member whether it can serve. A member that answers but
// has no quorum, or has an alarm, is degraded: to restart it would not help.
func Check(ctx context.Context, c config.EtcdCheck) driver.Result {
	failed := func(err error) driver.Result {
		if ctx.Err() != nil {
			return driver.Result{Health: driver.Unsure, Reason: "etcd did not answer in time"}
		}
		return driver.Result{Health: driver.Failed, Reason: status.Convert(err).Message()}
	}
	if err := reachable(ctx, c.Endpoint, c.EtcdAuth); err != nil {
		return failed(err)
	}
	client, err := connect(ctx, c.Endpoint, c.EtcdAuth)
	if err != nil {
		return failed(err)
	}
	defer client.Close()
	member, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{}, failFast)
	if err == nil && len(member.Errors) > 0 {
		return driver.Result{Health: driver.Degraded, Reason: strings.TrimSpace(strings.Join(member.Errors, "; "))}
	}
	if err != nil && !denied(err) {
		return failed(err)
	}
	// A refusal of the key comes only after the quorum has been asked.
	if _, err := readHeader(ctx, client, "health"); err != nil && !denied(err) {
		return driver.Result{Health: driver.Degraded, Reason: "etcd answers but cannot read: " + status.Convert(err).Message()}
	}
	return driver.Result{Health: driver.Healthy}
}

func denied(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrUserEmpty)
}

// reachable finds a refused connection or certificate at once, where the client would wait.
func reachable(ctx context.Context, endpoint string, auth config.EtcdAuth) error {
	auth.User = ""
	client, err := connect(ctx, endpoint, auth)
	if err != nil {
		return err
	}
	defer client.Close()
	request := &etcdserverpb.RangeRequest{Key: []byte("health"), Serializable: true, CountOnly: true}
	if _, err := etcdserverpb.NewKVClient(client.ActiveConnection()).Range(ctx, request, failFast); err != nil && !denied(err) {
		return err
	}
	return nil
}

// Snapshot saves one member's database to path, for `etcdctl snapshot
// restore`. The file appears only once it is whole and its checksum is right.
func Snapshot(ctx context.Context, endpoint string, auth config.EtcdAuth, path string) (size int64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot save a snapshot of etcd %s: %w", endpoint, err)
		}
	}()
	if err := reachable(ctx, endpoint, auth); err != nil {
		return 0, err
	}
	client, err := connect(ctx, endpoint, auth)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	stream, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return 0, err
	}
	defer stream.Snapshot.Close()
	err = durable.Replace(path, 0o600, func(f *os.File) error {
		size, err = io.Copy(f, stream.Snapshot)
		if err != nil {
			return err
		}
		return verify(f, size)
	})
	return size, err
}

// verify checks the SHA-256 with which etcd ends a snapshot.
func verify(f io.ReaderAt, size int64) error {
	hash := sha256.New()
	want := make([]byte, sha256.Size)
	if _, err := f.ReadAt(want, size-sha256.Size); err != nil {
		return fmt.Errorf("the snapshot is too short: %w", err)
	}
	if _, err := io.Copy(hash, io.NewSectionReader(f, 0, size-sha256.Size)); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), want) {
		return errors.New("the snapshot's checksum is wrong")
	}
	return nil
}
