// Package dbrig judges a replicated database from outside. It works with any
// cluster manager, since it only talks to the database.
//
//	db := dbrig.PostgreSQL{User: "app", Password: "secret", Name: "app"}
//	writer := dbrig.StartWriter(t, db, c.Client.Dial, c.VIP)
//	judge := dbrig.StartJudge(t, db, c.Client.Dial, dbrig.Hosts(c.Controllers()), c.Pauses)
//	writer.AwaitWrites(10)
//	died := clock.Now()
//	c.Active().Kill()
//	writer.AwaitWrites(10)
//	t.Log("the longest gap was", writer.GapSince(died))
//	writer.CheckNoneLost()
//	judge.Check()
package dbrig

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"smd/test/rig"
)

// Database is a kind of server, with the login to use.
type Database interface {
	// Port is the server's TCP port.
	Port() int
	// Open logs in over a connection to that port.
	Open(ctx context.Context, conn net.Conn) (Session, error)
}

// Session is one connection to one server. It never reconnects, and after an error it is only good for Close.
type Session interface {
	// Writable reports whether the server says that it accepts writes.
	Writable(ctx context.Context) (bool, error)
	// Prepare makes the table for the rows, unless it exists.
	Prepare(ctx context.Context) error
	// Insert returns nil once the server has acknowledged the row.
	Insert(ctx context.Context, row int64) error
	// Rows lists every row that the server has.
	Rows(ctx context.Context) ([]int64, error)
	Close()
}

// Dial connects from some network namespace. rig.Host.Dial is one.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Hosts lists the nodes' addresses by their names.
func Hosts(nodes []*rig.Node) map[string]string {
	hosts := map[string]string{}
	for _, n := range nodes {
		hosts[n.Name] = n.IP
	}
	return hosts
}

const (
	// connectTimeout is the least that libpq allows.
	connectTimeout = 2 * time.Second
	// silenceTimeout ends a connection whose other end has gone without a word.
	silenceTimeout = time.Second
	// table names the table, or the Redis key, that holds the rows.
	table = "smd_rows"
)

// Connect opens a session with the server at an IP address.
func Connect(ctx context.Context, db Database, dial Dial, host string) (Session, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := dial(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(db.Port())))
	if err != nil {
		return nil, err
	}
	if err := noticeSilence(conn); err != nil {
		conn.Close()
		return nil, err
	}
	session, err := db.Open(ctx, conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return session, nil
}

// noticeSilence does what libpq does for tcp_user_timeout=1000 keepalives_idle=1 keepalives_interval=1.
func noticeSilence(conn net.Conn) error {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return errors.New("the connection is not TCP")
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	var optionErr error
	err = socket.Control(func(fd uintptr) {
		optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceTimeout.Milliseconds()))
	})
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: silenceTimeout, Interval: silenceTimeout}
	return errors.Join(err, optionErr, tcp.SetKeepAliveConfig(keepAlive))
}

// dialOnce gives a client library the connection, and no way to make another.
func dialOnce(conn net.Conn) func(context.Context, string, string) (net.Conn, error) {
	unused := make(chan net.Conn, 1)
	unused <- conn
	return func(context.Context, string, string) (net.Conn, error) {
		select {
		case conn := <-unused:
			return conn, nil
		default:
			return nil, errors.New("a session does not reconnect")
		}
	}
}
