//go:build chaos

package etcd

import (
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/ha/storetest"
)

func TestAnIdleStoreFindsOutThatItsUserMayOnlyRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.flags = []string{"--bcrypt-cost", "4"}
	c.startAll(t)
	asRoot := func(command string) {
		etcdctl(t, append([]string{"--endpoints", c.endpoint(0), "--user", "root:root"}, strings.Fields(command)...)...)
	}
	for _, command := range []string{
		"user add root:root", "user grant-role root root", "user add smd:secret", "role add smd",
		"role grant-permission smd --prefix readwrite " + prefix, "user grant-role smd smd", "auth enable",
	} {
		asRoot(command)
	}
	s := c.open(t, t.TempDir(), config.EtcdAuth{User: "smd", PasswordFile: write(t, filepath.Join(c.dir, "password"), []byte("secret"))}, 0)
	before := storetest.Put(t, s, "key", "value")
	asRoot("role grant-permission smd --prefix read " + prefix)
	storetest.Eventually(t, "the refusal is named", func() bool { return strings.Contains(s.Status().ReadOnly, "permission denied") })
	asRoot("role grant-permission smd --prefix readwrite " + prefix)
	storetest.Eventually(t, "it may write again", func() bool { return s.Status().ReadOnly == "" })
	if after := storetest.Put(t, s, "key", "value"); after != before+1 {
		t.Errorf("the trials used up revisions between %d and %d", before, after)
	}
}
