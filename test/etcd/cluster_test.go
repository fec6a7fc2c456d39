//go:build chaos

// Package etcd tests the etcd store against real etcd servers on loopback.
package etcd

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/ha/etcdstore"
	"smd/internal/ha/storetest"
	"smd/internal/testenv"
	"smd/test/rig"
)

const prefix = "/smd/test/"

// cluster is etcd members whose traffic to each other passes a relay that can hold it up.
type cluster struct {
	dir, subnet, scheme string
	size                int
	flags               []string
	processes           map[int]*exec.Cmd
	isolated            atomic.Int32 // a member's number, or -1
	stores              []ha.Store
}

func newCluster(t *testing.T, size int) *cluster {
	c := &cluster{
		dir: t.TempDir(), subnet: fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(256)), scheme: "http",
		size: size, processes: map[int]*exec.Cmd{},
	}
	c.isolated.Store(-1)
	return c
}

func (c *cluster) address(i, port int) string { return fmt.Sprintf("%s%d:%d", c.subnet, i+1, port) }
func (c *cluster) endpoint(i int) string      { return c.scheme + "://" + c.address(i, 17379) }
func (c *cluster) peerURL(i int) string       { return "http://" + c.address(i, 17381) }

func (c *cluster) startAll(t *testing.T) *cluster {
	for i := range c.size {
		listener, err := net.Listen("tcp", c.address(i, 17381))
		rig.Must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go c.relay(t.Context(), conn, i)
			}
		}()
		c.start(t, i)
	}
	return c
}

func (c *cluster) start(t *testing.T, i int) {
	var members []string
	for j := range c.size {
		members = append(members, fmt.Sprintf("m%d=%s", j, c.peerURL(j)))
	}
	name := fmt.Sprint("m", i)
	cmd := exec.Command(testenv.Program(t, "etcd"), append([]string{
		"--name", name, "--data-dir", filepath.Join(c.dir, name), "--initial-cluster", strings.Join(members, ","),
		"--listen-client-urls", c.endpoint(i), "--advertise-client-urls", c.endpoint(i),
		"--listen-peer-urls", "http://" + c.address(i, 17380), "--initial-advertise-peer-urls", c.peerURL(i),
		"--bcrypt-cost", "4",
	}, c.flags...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var log bytes.Buffer
	cmd.Stderr = &log
	rig.Must(t, cmd.Start())
	c.processes[i] = cmd
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s ended with:\n%s", name, log.Bytes()[max(log.Len()-1000, 0):])
		}
	})
}

func (c *cluster) kill(i int) {
	_ = c.processes[i].Process.Kill()
	_ = c.processes[i].Wait()
}

// relay learns who calls from the URL that a member names in each request.
func (c *cluster) relay(ctx context.Context, in net.Conn, to int) {
	defer in.Close()
	r := bufio.NewReader(in)
	_, _ = r.Peek(1)
	head, _ := r.Peek(r.Buffered())
	from := to
	for i := range c.size {
		if bytes.Contains(head, []byte("X-Peerurls: "+c.peerURL(i))) {
			from = i
		}
	}
	out, err := net.Dial("tcp", c.address(to, 17380))
	if err != nil {
		return
	}
	defer out.Close()
	pump := func(dst net.Conn, src io.Reader) {
		defer dst.Close()
		buffer := make([]byte, 32<<10)
		for n, err := src.Read(buffer); err == nil; n, err = src.Read(buffer) {
			for cut := int(c.isolated.Load()); (cut == from || cut == to) && ctx.Err() == nil; cut = int(c.isolated.Load()) {
				time.Sleep(10 * time.Millisecond)
			}
			_, _ = dst.Write(buffer[:n]) // a broken connection ends the other pump
		}
	}
	go pump(out, r)
	pump(in, out)
}

func (c *cluster) open(t *testing.T, dir string, auth config.EtcdAuth, members ...int) *etcdstore.Store {
	t.Helper()
	var endpoints []string
	for _, i := range members {
		endpoints = append(endpoints, c.endpoint(i))
	}
	return openAt(t, dir, auth, endpoints...)
}

func openAt(t *testing.T, dir string, auth config.EtcdAuth, endpoints ...string) *etcdstore.Store {
	t.Helper()
	e := config.Etcd{Prefix: prefix, Endpoints: endpoints, EtcdAuth: auth}
	s, err := etcdstore.Open(etcdstore.Options{Etcd: e, Dir: dir})
	rig.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (c *cluster) client(t *testing.T, i int) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.endpoint(i)}, Logger: zap.NewNop()})
	rig.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (c *cluster) Stores() []ha.Store { return c.stores }

func (c *cluster) Leader(t *testing.T) (leader int) {
	client := c.client(t, 0)
	storetest.Eventually(t, "every member has the same leader", func() bool {
		leaders := map[uint64]bool{}
		for i := range c.size {
			status, err := client.Status(storetest.Context(t), c.endpoint(i))
			if err != nil {
				return false
			}
			leaders[status.Leader] = true
			if status.Leader == status.Header.MemberId {
				leader = i
			}
		}
		return len(leaders) == 1 && !leaders[0]
	})
	return leader
}

func (c *cluster) Isolate(_ *testing.T, member int) func() {
	c.isolated.Store(int32(member))
	return func() { c.isolated.Store(-1) }
}

func write(t *testing.T, path string, data []byte) string {
	rig.Must(t, os.WriteFile(path, data, 0o600))
	return path
}
