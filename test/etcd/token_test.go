//go:build chaos

package etcd

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/ha/etcdstore"
	"smd/internal/ha/storetest"
	"smd/test/rig"
)

// A signed token expires however often it is used. It counts in whole seconds.
const tokenLife = 2 * time.Second

func TestAnExpiredTokenLeadsToAFreshLogin(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	rig.Must(t, err)
	keyFile := write(t, filepath.Join(c.dir, "jwt.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	c.flags = []string{"--auth-token", "jwt,sign-method=ES256,ttl=" + tokenLife.String() + ",priv-key=" + keyFile}
	c.startAll(t)
	for _, command := range []string{"user add root:root", "user grant-role root root", "auth enable"} {
		etcdctl(t, append([]string{"--endpoints", c.endpoint(0)}, strings.Fields(command)...)...)
	}
	auth := config.EtcdAuth{User: "root", PasswordFile: write(t, filepath.Join(c.dir, "password"), []byte("root"))}
	s := c.open(t, t.TempDir(), auth, 0)
	m := storetest.Watch(t, s, "")
	held := storetest.Grant(t, s, time.Minute, "held")

	everyCall := func() {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if _, err := s.Renew(ctx, held.ID); err != nil {
			t.Fatalf("a renewal failed: %v", err)
		}
		lease, err := s.Grant(ctx, time.Minute)
		rig.Must(t, err)
		rig.Must(t, s.Revoke(ctx, lease.ID))
		m.Reach(storetest.Put(t, s, "key", "value"))
	}
	for end := time.Now().Add(2*tokenLife + time.Second); time.Now().Before(end); {
		everyCall()
	}

	// The watch must open a new stream, and its last token has long expired.
	c.kill(0)
	c.start(t, 0)
	storetest.Get(t, s, "key")
	everyCall()
	// A change of etcd's users outdates every token.
	etcdctl(t, "--endpoints", c.endpoint(0), "--user", "root:root", "user", "add", "other:other")
	everyCall()
	_, err = etcdstore.Snapshot(storetest.Context(t), c.endpoint(0), auth, filepath.Join(c.dir, "snapshot"))
	rig.Must(t, err)
}
