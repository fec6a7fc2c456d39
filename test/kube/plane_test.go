//go:build chaos

// Package kube_test runs smd against a real kube-apiserver, controller manager
// and etcd on loopback. The tests play scheduler and kubelet, and smd has only
// the rights of configs/kubernetes/rbac.yaml.
package kube_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"smd/internal/testenv"
	"smd/test/rig"
)

// plane is the control plane that all tests share. Each has its own namespace and nodes.
type plane struct {
	dir, url, etcd string
	// kubeconfig is smd's; admin is the tests' own client.
	kubeconfig string
	admin      *http.Client
	processes  []*exec.Cmd
}

var (
	shared      plane
	startShared sync.Once
	errShared   error
)

func TestMain(m *testing.M) {
	code := m.Run()
	shared.stop()
	os.Exit(code)
}

func controlPlane(t *testing.T) *plane {
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		testenv.Program(t, program)
	}
	rbac := rig.RepoText(t, "configs/kubernetes/rbac.yaml")
	startShared.Do(func() { errShared = shared.start(rbac) })
	rig.Must(t, errShared)
	return &shared
}

func (p *plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *plane) start(rbac string) (err error) {
	p.dir, err = os.MkdirTemp("", "smd-kube")
	if err != nil {
		return err
	}
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcd := "http://127.0.0.1:" + ports[0]
	p.etcd = etcd
	p.url = "https://127.0.0.1:" + ports[2]
	p.kubeconfig = p.path("smd.conf")
	err = errors.Join(p.writeFiles(),
		p.run("etcd", "--data-dir=etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://127.0.0.1:"+ports[1]),
		p.run("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir=certs", "--secure-port="+ports[2],
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
			"--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test",
			"--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
			"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount"))
	if err != nil {
		return err
	}
	if !rig.Poll(3*time.Minute, func() bool { err = p.ready(); return err == nil }) {
		log, _ := os.ReadFile(p.path("kube-apiserver.log"))
		return fmt.Errorf("the API server never became ready: %w\n%s", err, log[max(0, len(log)-4000):])
	}
	role, binding, _ := strings.Cut(rbac, "\n---\n")
	return errors.Join(
		p.send(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterroles", role, nil),
		p.send(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding, nil),
		// No kubelet sends heartbeats, so a node is as Ready as its test says.
		p.run("kube-controller-manager", "--kubeconfig=admin.conf", "--leader-elect=false", "--secure-port=0",
			"--node-monitor-grace-period=1h", "--node-startup-grace-period=1h", "--kube-api-qps=200", "--kube-api-burst=200",
			"--controllers=deployment-controller,replicaset-controller,daemonset-controller,statefulset-controller,"+
				"job-controller,disruption-controller,taint-eviction-controller,node-lifecycle-controller"))
}

func (p *plane) ready() (err error) {
	config := &rest.Config{Host: p.url, BearerToken: "admin-token", Timeout: rig.Patience}
	config.CAData, err = os.ReadFile(p.path("certs/apiserver.crt"))
	if err != nil {
		return err
	}
	p.admin, err = rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	return p.send(http.MethodGet, "/readyz", "", nil)
}

func (p *plane) writeFiles() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	for name, text := range map[string]string{
		"sa.key":     string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"tokens.csv": "admin-token,admin,1,system:masters\nsmd-token,smd,2\n",
		"admin.conf": p.kubeconfigText(p.url, "admin-token"),
		"smd.conf":   p.kubeconfigText(p.url, "smd-token"),
	} {
		err = errors.Join(err, os.WriteFile(p.path(name), []byte(text), 0o600))
	}
	return err
}

func (p *plane) kubeconfigText(server, token string) string {
	return fmt.Sprintf(`current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
`, server, p.path("certs/apiserver.crt"), token)
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}

func (p *plane) run(program string, args ...string) error {
	log, err := os.Create(p.path(program + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.processes = append(p.processes, cmd)
	// The daemons of the rig run at this priority, and would starve the plane. It needs root.
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, cmd.Process.Pid, -10)
	return nil
}

func (p *plane) stop() {
	for _, cmd := range p.processes {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	if p.dir != "" {
		os.RemoveAll(p.dir)
	}
}

// send makes a request as the administrator. The body is YAML.
func (p *plane) send(method, path, body string, into any) error {
	data, err := yaml.YAMLToJSON([]byte(body))
	if err != nil {
		return err
	}
	if body == "" {
		data = nil
	}
	req, err := http.NewRequest(method, p.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := p.admin.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s", method, path, answer)
	}
	if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(answer, into)
}
