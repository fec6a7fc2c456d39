//go:build chaos

package databases

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"smd/internal/api"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// redisSite runs configs/redis, set up as docs/howto/redis.md says, under a writer and a judge. Only the
// addresses and paths differ, since all nodes share this machine's files. A killed node loses unsynced data.
type redisSite struct {
	*rig.Cluster
	watched
	script   string
	password string
}

// redisClient says how the writer counts a row as acknowledged.
type redisClient bool

const (
	// plainClient takes Redis's own answer for it.
	plainClient redisClient = false
	// waitingClient follows the how-to.
	waitingClient redisClient = true
)

// redisTurns bounds how many sites run at once.
var redisTurns = make(chan struct{}, 4)

// startRedis starts a site whose first node is the primary. Without nodes, it has a witness.
func startRedis(t *testing.T, client redisClient, nodes ...string) *redisSite {
	t.Helper()
	testenv.Program(t, "redis-server")
	t.Parallel()
	redisTurns <- struct{}{}
	t.Cleanup(func() { <-redisTurns })
	groups := rig.ExampleGroups(t, "configs/redis/smd.yaml")
	config := strings.NewReplacer("/usr/share/smd/redis/", "$DIR/", "10.0.0.2/", "$VIP/").Replace(groups)
	c := rig.New(t, rig.Options{Config: config, Nodes: nodes, Disks: true})
	s := &redisSite{Cluster: c, watched: watched{t: t}, script: c.Path("smd-redis"), password: rand.Text()}
	login := dbrig.Redis{User: "app", Password: rand.Text()}
	s.install(login)
	t.Cleanup(s.tellLogs)
	c.Boot()
	s.awaitCurrent(c.Controllers()...)
	var db dbrig.Database = login
	if client == waitingClient {
		db = waitingRedis{login}
	}
	s.watched = watch(t, c, db)
	return s
}

func (s *redisSite) install(login dbrig.Redis) {
	s.t.Helper()
	s.Client.MustRun("install", "-m755", rig.ShippedFile(s.t, "configs/redis/smd-redis"), s.script)
	// Both files are as an editor on Windows saves them.
	s.Client.MustRun("chmod", "600", s.WriteFile("redis.password", "\uFEFF"+s.password+" \r\n"))
	s.WriteFile("redis.conf", fmt.Sprintf("\uFEFFuser app on #%x ~* &* +@all -@admin -function\r\n", sha256.Sum256([]byte(login.Password))))
	s.beforeMarks("")
	for _, n := range s.Controllers() {
		n.Env = append(n.Env,
			"PATH="+s.Path("bin")+":"+os.Getenv("PATH"),
			"SMD_REDIS_DIR="+s.home(n),
			"SMD_REDIS_CONFIG="+s.Path("redis.conf"),
			"SMD_REDIS_PASSWORD_FILE="+s.Path("redis.password"),
			"SMD_REDIS_RUN="+filepath.Join(filepath.Dir(n.Socket), "smd-redis"))
		n.MustRun("install", "-d", "-o", "redis", "-g", "redis", "-m", "700", s.home(n))
		n.MustRun("sync", "--file-system", s.home(n))
	}
	s.Nodes[0].MustRun(s.script, "init")
}

// beforeMarks has a line of shell run before each mark-stale of the script.
func (s *redisSite) beforeMarks(line string) {
	s.t.Helper()
	s.WriteFile("bin/smd", "#!/bin/sh\nif [ \"$2\" = mark-stale ]; then :\n"+line+"\nfi\nexec $SMD \"$@\"\n")
}

// home is the node's /var/lib/redis/smd.
func (s *redisSite) home(n *rig.Node) string { return filepath.Join(filepath.Dir(n.DataDir), "redis") }

func (s *redisSite) data(n *rig.Node) string { return filepath.Join(s.home(n), "appendonlydir") }

// ask sends a command to a node's server, with the script's login.
func (s *redisSite) ask(n *rig.Node, command ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.Client.MustRun("env", slices.Concat([]string{"REDISCLI_AUTH=" + s.password, "redis-cli", "-h", n.IP}, command)...))
}

func (s *redisSite) log(n *rig.Node) string {
	return n.Run(rig.Binary(s.t), "logs", "redis", "--node", n.Name, "--lines", "1000").Stdout
}

func (s *redisSite) tellLogs() {
	for _, n := range s.Controllers() {
		if s.t.Failed() && n.DaemonRuns() {
			lines := strings.Split(s.log(n), "\n")
			s.t.Logf("the output of redis on %s:\n%s", n, strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	}
}

// copyOf is a node's copy as another sees it, or the zero value if that does not answer.
func (s *redisSite) copyOf(n, asked *rig.Node) api.Copy {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	copies, _ := asked.API.Copies(ctx)
	if i := slices.IndexFunc(copies, func(c api.Copy) bool { return c.Node == n.Name && !c.Unconfirmed }); i >= 0 {
		return copies[i]
	}
	return api.Copy{}
}

// awaitCurrent waits until one of the nodes is the primary, and the others are current standbys.
func (s *redisSite) awaitCurrent(nodes ...*rig.Node) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("the copies on %v are current", nodes), func() bool {
		i := slices.IndexFunc(nodes, func(n *rig.Node) bool { return s.copyOf(n, n).Role == "primary" })
		return i >= 0 && !slices.ContainsFunc(nodes, func(n *rig.Node) bool { return !s.copyOf(n, nodes[i]).Current })
	})
}

// awaitWhole waits until every copy is current and has every row.
func (s *redisSite) awaitWhole() {
	s.t.Helper()
	s.writer.AwaitWrites(5)
	s.writer.CheckNoneLost()
	s.awaitCurrent(s.Controllers()...)
	s.AwaitHealthy()
	for _, n := range s.Controllers() {
		s.writer.AwaitCopyAt(n.IP)
	}
	s.writer.CheckNoneLost()
}

// waitingRedis is a client that confirms each write as docs/howto/redis.md says.
type waitingRedis struct{ dbrig.Redis }

func (db waitingRedis) Open(ctx context.Context, conn net.Conn) (dbrig.Session, error) {
	session, err := db.Redis.Open(ctx, conn)
	if err != nil {
		return nil, err
	}
	// The two clients take turns on one connection, since WAIT counts only that connection's writes.
	return waitingSession{session, redis.NewConn(conn, 0, 0)}, nil
}

type waitingSession struct {
	dbrig.Session
	client redis.Conn
}

func (s waitingSession) Insert(ctx context.Context, row int64) error {
	if err := s.Session.Insert(ctx, row); err != nil {
		return err
	}
	for {
		standbys, err := redis.Int(redis.DoContext(s.client, ctx, "FCALL_RO", "smd_standbys", 0))
		if err != nil {
			return err
		}
		confirmed, err := redis.Int(redis.DoContext(s.client, ctx, "WAIT", standbys, 100))
		if err != nil || confirmed >= standbys {
			return err
		}
	}
}
