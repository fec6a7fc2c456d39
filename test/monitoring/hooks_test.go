//go:build chaos

package monitoring

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/textproto"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"smd/internal/notice"
	"smd/internal/testenv"
	"smd/test/rig"
)

// An inbox is what a receiver on the client has been sent.
type inbox struct {
	c        *rig.Cluster
	mu       sync.Mutex
	messages []string
	// refusals is how many it has yet to refuse.
	refusals int
}

func (in *inbox) take(message string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.refusals > 0 {
		in.refusals--
		return false
	}
	in.messages = append(in.messages, message)
	return true
}

func (in *inbox) count(words string) (n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range in.messages {
		if strings.Contains(m, words) {
			n++
		}
	}
	return n
}

func (in *inbox) await(words string) {
	in.c.Eventually("the receiver gets "+words, func() bool { return in.count(words) > 0 })
}

func listenOnClient(t *testing.T, c *rig.Cluster, port string) (ln net.Listener) {
	if err := c.Client.Do(func() (err error) { ln, err = net.Listen("tcp", ":"+port); return err }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

func serveWebhook(t *testing.T, c *rig.Cluster) *inbox {
	in := &inbox{c: c}
	server := &http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m notice.Message
		if json.NewDecoder(r.Body).Decode(&m) != nil || r.URL.Path != "/secret" || !in.take(fmt.Sprintf("%s %s %s: %s", m.Hook, m.Kind, m.Subject, m.Reason)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
	ln := listenOnClient(t, c, "9000")
	go func() { _ = server.Serve(ln) }()
	return in
}

func serveMail(t *testing.T, c *rig.Cluster) *inbox {
	in, ln := &inbox{c: c}, listenOnClient(t, c, "25")
	converse := func(conn *textproto.Conn) {
		defer conn.Close()
		_ = conn.PrintfLine("220 relay")
		for line, err := conn.ReadLine(); err == nil && line != "QUIT"; line, err = conn.ReadLine() {
			if line == "DATA" {
				_ = conn.PrintfLine("354 go on")
				body, _ := conn.ReadDotBytes()
				in.take(string(body))
			}
			_ = conn.PrintfLine("250 ok")
		}
	}
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go converse(textproto.NewConn(conn))
		}
	}()
	return in
}

// startWithRecipes runs the hooks of the how-to as it gives them, and some more.
func startWithRecipes(t *testing.T, more string) *rig.Cluster {
	testenv.Program(t, "curl")
	var hooks string
	for _, line := range strings.Split(rig.RepoText(t, "docs/howto/alarm-hooks.md"), "\n") {
		if strings.HasPrefix(line, "  - {name:") && strings.Contains(line, "/usr/share/smd/hooks") {
			hooks += line + "\n"
		}
	}
	hooks = strings.NewReplacer("/usr/share/smd", rig.RepoFile(t, "configs"), "/etc/smd", "$DIR", "mail.example.com", "$CLIENT").Replace(hooks)
	c := rig.New(t, rig.Options{Config: "hooks:\n" + hooks + more + rig.WebConfig})
	c.WriteFile("webhook.url", "\uFEFFhttp://"+c.Client.IP+":9000/secret\r\n")
	return c
}

func TestAnAlarmIsToldOnceByWebhookAndByMailThoughAnotherHookHangs(t *testing.T) {
	t.Parallel()
	c := startWithRecipes(t, "  - {name: hangs, on: alarm-raised, command: [sleep, infinity]}\n")
	web, mail := serveWebhook(t, c), serveMail(t, c)
	c.Boot()
	c.AwaitHealthy()
	web.mu.Lock()
	web.refusals = 1
	web.mu.Unlock()

	const reason = `$(touch injected) "new" disk`
	c.Nodes[1].MustSmd("service", "unmanage", "web", "--reason", reason)
	mail.await("Subject: [test] minor: unmanaged web")
	c.Nodes[1].MustSmd("service", "manage", "web")
	c.Nodes[1].MustSmd("swact")
	web.await("alarm-cleared unmanaged web")
	mail.await("Subject: [test] cleared: unmanaged web")
	if web.count("alarm-raised unmanaged web") != 1 || web.count(reason) != 2 || mail.count(reason) != 2 || mail.count("next: smd service manage web") != 1 {
		t.Errorf("the webhook got %q, and the mails are %q", web.messages, mail.messages)
	}
}

func TestAnAlarmIsToldAfterItsTellersDeathAndWithoutQuorum(t *testing.T) {
	t.Parallel()
	c := startWithRecipes(t, `  - {name: slow, on: alarm-raised, command: [sh, -c, 'touch $DIR/began@$SMD_NODE; sleep 2; echo $SMD_NODE >$DIR/told-$SMD_ALARM_KIND']}`+"\n")
	web := serveWebhook(t, c)
	serveMail(t, c)
	c.Boot()
	c.AwaitHealthy()

	c.Nodes[0].MustSmd("service", "unmanage", "web")
	c.AwaitFile("the first node has begun to tell", "began@controller-0")
	c.Nodes[0].Kill()
	c.Eventually("the second has told", func() bool { return c.Written("told-unmanaged") == "controller-1\n" })
	web.await("alarm-raised no-standby controller: no controller could take over from controller-1")

	c.Nodes[1].Kill()
	web.await("alarm-raised no-quorum test: witness has no quorum")
	c.Boot()
	web.await("alarm-cleared no-quorum test")
	if web.count("alarm-raised no-quorum") != 1 || web.count("alarm-raised no-standby controller: no controller could take over from controller-1") != 1 {
		t.Errorf("the webhook got %q", web.messages)
	}
}

func TestDomainLostRunsHoweverTheDomainWasLost(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `
hooks:
  - {name: step-down, on: domain-lost, command: [sh, -c, 'sleep 0.2; echo $SMD_NODE $SMD_EPOCH >>$DIR/lost']}` + rig.WebConfig})
	var want []string
	for _, lose := range []func(*rig.Node){
		func(n *rig.Node) { n.MustSmd("swact") },
		(*rig.Node).Isolate,
		func(n *rig.Node) { n.StopDaemon(syscall.SIGKILL) },
		func(n *rig.Node) { n.SignalGuard(syscall.SIGKILL) },
		func(n *rig.Node) { n.StopDaemon(syscall.SIGINT) },
		(*rig.Node).Reboot,
	} {
		d := c.AwaitHealthy().Domains[0]
		active := c.Node(d.Active)
		c.Eventually("the node has noted its epoch", func() bool {
			memory, _ := os.ReadFile(active.DataDir + "/clusters.json")
			return strings.Contains(string(memory), fmt.Sprintf(`"Held":{%q:%d}`, d.Name, d.Epoch))
		})
		want = append(want, fmt.Sprint(d.Active, " ", d.Epoch))
		lose(active)
		c.Eventually(fmt.Sprint("the hook has run for ", want), func() bool {
			return slices.Equal(strings.Split(strings.TrimSpace(c.Written("lost")), "\n"), want)
		})
		c.Heal()
		c.Boot()
	}
}
