package site

import (
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

const redisConf = `
dir /var/lib/redis
requirepass secret
masterauth secret
appendonly yes
repl-diskless-sync-delay 0
replicaof no-such-master 6379
`

// Redis prepares configs/agents/redis.yaml: two controllers and a witness. A row counts once the standby has it.
func Redis(tb testing.TB, opts rig.Options) *Site {
	tb.Helper()
	testenv.Program(tb, "redis-server")
	s := newSite(tb, "redis.yaml", "heartbeat/redis", opts, "/var/lib/redis", "/etc/redis")
	s.DB = dbrig.Redis{Password: "secret", Replicas: 1}
	for _, n := range s.Controllers() {
		s.Shell(n, "chown redis /var/lib/redis; cp "+s.WriteFile("redis.conf", redisConf)+" /etc/redis")
	}
	return s
}
