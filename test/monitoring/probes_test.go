//go:build chaos

package monitoring

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func answers(c *rig.Cluster, n *rig.Node, path string) bool {
	code, _ := c.Client.Get("http://" + n.HTTP + path)
	return code == http.StatusOK
}

func TestProbesFollowTheLeaseAndMetricsNeedNoQuorum(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: vimConfig})
	first := c.Active()
	second := c.Standby()
	for _, n := range c.Nodes {
		if active, standby := answers(c, n, "/active"), answers(c, n, "/standby"); active != (n == first) || standby != (n == second) {
			t.Errorf("%s answers active %v, standby %v", n, active, standby)
		}
	}

	first.Isolate()
	c.Eventually("the standby answers /active", func() bool { return answers(c, second, "/active") })
	if answers(c, first, "/active") || answers(c, first, "/standby") {
		t.Error("the node that is cut off still claims a role")
	}
	if _, text := c.Client.Get("http://" + first.HTTP + "/metrics"); !strings.Contains(text, `smd_quorum{cluster="test",node="controller-0"} 0`) {
		t.Errorf("without quorum, /metrics gave %.300s", text)
	}
	c.Heal()
	c.AwaitHealthy()

	// These requests wait in the kernel, and are the first thing that the daemon sees when it wakes.
	second.SignalDaemon(syscall.SIGSTOP)
	c.Eventually("the first node is active again", func() bool { return answers(c, first, "/active") })
	var waiting []io.Reader
	for range 20 {
		conn, err := c.Client.Dial(t.Context(), "tcp", second.HTTP)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(rig.Patience))
		_, _ = io.WriteString(conn, "GET /active HTTP/1.0\r\n\r\n")
		waiting = append(waiting, conn)
	}
	second.SignalDaemon(syscall.SIGCONT)
	for _, conn := range waiting {
		if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.0 503") {
			t.Fatalf("a daemon that was frozen past its lease answered %q", answer)
		}
	}
}
