package rig

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"

	"smd/internal/testenv"
)

const firstEtcd = 50 // its host number

// EtcdMember is a host that runs one member of the cluster's etcd.
type EtcdMember struct {
	*Host
	// Endpoint is its URL for clients.
	Endpoint string
	Process  *Process
}

// onEtcd reports whether the cluster keeps its state in etcd.
func (o Options) onEtcd() bool { return o.Etcd || os.Getenv("SMD_TEST_STORE") == "etcd" }

func (c *Cluster) startEtcd() {
	c.tb.Helper()
	for i := range 3 {
		h := c.newHost(fmt.Sprint("etcd-", i), firstEtcd+i)
		c.Etcd = append(c.Etcd, &EtcdMember{Host: h, Endpoint: "http://" + h.IP + ":12379"})
	}
	for _, m := range c.Etcd {
		m.Start()
	}
	c.AwaitEtcd()
}

func (m *EtcdMember) peerURL() string { return "http://" + m.IP + ":12380" }

// Start starts the member, for the first time or after Kill. The flags are added to etcd's.
func (m *EtcdMember) Start(flags ...string) {
	m.c.tb.Helper()
	m.c.Note("%s starts", m)
	// It keeps etcd's default timeouts, which smd's own defaults must stand.
	m.Process = m.Spawn(testenv.Program(m.c.tb, "etcd"), slices.Concat(m.identity(),
		[]string{"--listen-peer-urls", m.peerURL(), "--listen-client-urls", m.Endpoint, "--advertise-client-urls", m.Endpoint}, flags)...)
}

// identity is the flags that both etcd and a restore take.
func (m *EtcdMember) identity() []string {
	var all []string
	for _, other := range m.c.Etcd {
		all = append(all, other.Name+"="+other.peerURL())
	}
	return []string{"--name", m.Name, "--data-dir", m.Dir + "/data", "--initial-cluster", strings.Join(all, ","), "--initial-advertise-peer-urls", m.peerURL()}
}

// SaveEtcd takes a snapshot of etcd, and returns its file.
func (c *Cluster) SaveEtcd() (snapshot string) {
	c.tb.Helper()
	snapshot = c.Path("etcd.db")
	c.Etcdctl("snapshot", "save", snapshot)
	return snapshot
}

// Etcdctl runs a command of etcd's client that must succeed, and returns its standard output.
func (c *Cluster) Etcdctl(args ...string) string {
	c.tb.Helper()
	// On a busy machine, etcd can take longer to check a password than the client waits by default.
	flags := []string{"--endpoints", c.Etcd[0].Endpoint, "--dial-timeout", Patience.String(), "--command-timeout", Patience.String()}
	return c.Client.MustRun(testenv.Program(c.tb, "etcdctl"), append(flags, args...)...)
}

// RestoreEtcd starts every member again from a snapshot. Without further flags for
// etcdctl the cluster keeps its ID, so only the revisions show what has happened.
func (c *Cluster) RestoreEtcd(snapshot string, flags ...string) {
	c.tb.Helper()
	for _, m := range c.Etcd {
		m.Kill()
	}
	for _, m := range c.Etcd {
		if err := os.RemoveAll(m.Dir + "/data"); err != nil {
			c.tb.Fatal(err)
		}
		m.MustRun(testenv.Program(c.tb, "etcdctl"), slices.Concat([]string{"snapshot", "restore", snapshot}, m.identity(), flags)...)
		m.Start()
	}
	c.AwaitEtcd()
}

// FillEtcd raises the alarm of an etcd that has reached its quota. Until 'alarm disarm', it renews leases and stores nothing.
func (c *Cluster) FillEtcd() {
	c.tb.Helper()
	c.Note("etcd is full")
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DialContext: c.Client.Dial, DisableKeepAlives: true}}
	reply, err := client.Post(c.Etcd[0].Endpoint+"/v3/maintenance/alarm", "application/json", strings.NewReader(`{"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": "1"}`))
	Must(c.tb, err)
	Must(c.tb, reply.Body.Close())
	WantText(c.tb, "etcd's alarms", c.Etcdctl("alarm", "list"), "NOSPACE")
}

// Kill ends the member at once.
func (m *EtcdMember) Kill() {
	m.c.Note("%s is killed", m)
	m.Process.Signal(syscall.SIGKILL)
	m.Process.Wait()
}

// Leases lists the IDs of the leases that the member knows.
func (m *EtcdMember) Leases() []string {
	m.c.tb.Helper()
	_, ids, _ := strings.Cut(m.MustRun(testenv.Program(m.c.tb, "etcdctl"), "--endpoints", m.Endpoint, "lease", "list"), "\n")
	return strings.Fields(ids)
}

// Revoke ends those of the leases that still exist.
func (m *EtcdMember) Revoke(ids []string) {
	m.c.tb.Helper()
	for _, id := range m.Leases() {
		if slices.Contains(ids, id) {
			// The lease may end by itself meanwhile.
			m.Spawn(testenv.Program(m.c.tb, "etcdctl"), "--endpoints", m.Endpoint, "lease", "revoke", id).Wait()
		}
	}
}

// AwaitEtcd waits until every member of etcd is healthy, and returns its leader.
func (c *Cluster) AwaitEtcd() (leader *EtcdMember) {
	c.tb.Helper()
	c.Eventually("etcd is healthy", func() bool {
		leader = nil
		for _, m := range c.Etcd {
			if status, _ := c.Client.Get(m.Endpoint + "/health"); status != http.StatusOK {
				return false
			}
			if _, metrics := c.Client.Get(m.Endpoint + "/metrics"); strings.Contains(metrics, "\netcd_server_is_leader 1") {
				leader = m
			}
		}
		return leader != nil
	})
	return leader
}

// etcdKey is the config's key for the cluster's etcd, if it has one.
func (c *Cluster) etcdKey() string {
	if c.Etcd == nil {
		return ""
	}
	return fmt.Sprintf("etcd: {endpoints: [%q, %q, %q]}\n", c.Etcd[0].Endpoint, c.Etcd[1].Endpoint, c.Etcd[2].Endpoint)
}
