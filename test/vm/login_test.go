//go:build chaos

package vm

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"smd/internal/api"
	"smd/test/rig"
)

// awaitBoot waits until the guest lets root in.
func (g *guest) awaitBoot() {
	g.t.Helper()
	g.hangUp()
	var err error
	if !poll(func() bool {
		g.login, err = g.logIn()
		return err == nil
	}) {
		g.t.Fatalf("%s does not boot: %v", g, err)
	}
	g.Note("%s has booted", g)
}

func (g *guest) logIn() (*ssh.Client, error) {
	key, err := ssh.ParsePrivateKey([]byte(rig.ReadFile(g.t, g.image+"/key")))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	address := fmt.Sprintf("198.51.100.%d:22", g.number)
	conn, err := g.Client.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(rig.Patience, func() { conn.Close() }).Stop()
	// Nothing but the guest is on the test's own network.
	config := &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(secured, channels, requests), nil
}

func (g *guest) hangUp() {
	if g.login != nil {
		g.login.Close()
		g.login = nil
	}
}

// try runs a script as root, and returns all that it printed.
func (g *guest) try(script string, input io.Reader) (string, error) {
	login := g.login
	if login == nil {
		return "", fmt.Errorf("%s is down", g)
	}
	defer time.AfterFunc(patience, func() { login.Close() }).Stop()
	session, err := login.NewSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	session.Stdin = input
	out, err := session.CombinedOutput("set -e\n" + script)
	return strings.TrimSpace(string(out)), err
}

// sh runs a script that must succeed.
func (g *guest) sh(script string) string {
	g.t.Helper()
	g.Note("%s# %.120s", g, strings.ReplaceAll(strings.TrimSpace(script), "\n", "; "))
	out, err := g.try(script, nil)
	if err != nil {
		g.t.Fatalf("%s: %s: %v\n%s", g, script, err, out)
	}
	return out
}

// lastWords runs a command that takes the guest down, so that no answer is to be expected.
func (g *guest) lastWords(command string) {
	g.t.Helper()
	g.sh("setsid --fork sh -c 'sleep 0.1; " + command + "' >/dev/null 2>&1")
	g.hangUp()
}

// write makes a file in the guest.
func (g *guest) write(path, text string) {
	g.t.Helper()
	if out, err := g.try("install -D -m 600 /dev/stdin "+path, strings.NewReader(text)); err != nil {
		g.t.Fatalf("%s: cannot write %s: %v\n%s", g, path, err, out)
	}
}

// upload copies a file of this machine to the guest.
func (g *guest) upload(from, to string) {
	g.t.Helper()
	g.write(to, rig.ReadFile(g.t, from))
}

// status asks the daemon through ssh, which costs the guest far less than the CLI.
func (g *guest) status() (rig.Status, error) {
	login := g.login
	if login == nil {
		return rig.Status{}, fmt.Errorf("%s is down", g)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	client := api.NewPeerClient(g.name, func(ctx context.Context) (net.Conn, error) {
		conn, err := login.DialContext(ctx, "unix", "/run/smd/smd.sock")
		if err == nil {
			time.AfterFunc(5*time.Second, func() { conn.Close() })
		}
		return conn, err
	})
	s, err := client.Status(ctx, api.StatusQuery{})
	return rig.Status{Status: s}, err
}

// await polls the guest's status until it meets the condition, and returns it.
func (g *guest) await(what string, condition func(rig.Status) bool) rig.Status {
	g.t.Helper()
	var s rig.Status
	var err error
	if !poll(func() bool {
		s, err = g.status()
		return err == nil && condition(s)
	}) {
		g.t.Fatalf("%s: waited in vain until %s (%v)\n%s", g, what, err, s)
	}
	return s
}

func cleared(kind string) func(rig.Status) bool {
	return func(s rig.Status) bool { return s.Quorum && len(s.AlarmsOf(kind)) == 0 }
}
