package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

const (
	// privateBus is systemd's own socket, which outlives the system bus at shutdown.
	privateBus = "unix:path=/run/systemd/private"
	// answerWait bounds one question. After it the connection is made anew.
	answerWait = 2 * time.Second
	retryPause = 50 * time.Millisecond
)

// bus is the process's connection to systemd, and those who wait for its signals.
var bus struct {
	sync.Mutex
	link     *link
	watchers map[*watcher]bool
}

// link is one attempt to connect, and then that connection.
type link struct {
	connect func() (*sd.Conn, error)
	drop    context.CancelFunc
	lost    <-chan struct{}
}

func currentLink() *link {
	bus.Lock()
	defer bus.Unlock()
	if bus.link != nil {
		select {
		case <-bus.link.lost:
		default:
			return bus.link
		}
	}
	ctx, drop := context.WithCancel(context.Background())
	bus.link = &link{drop: drop, lost: ctx.Done(), connect: sync.OnceValues(func() (*sd.Conn, error) {
		defer time.AfterFunc(answerWait, drop).Stop()
		conn, err := sd.NewConnection(func() (*dbus.Conn, error) { return dial(ctx, drop) })
		if err != nil {
			drop()
			return nil, err
		}
		updates, errs := make(chan *sd.PropertiesUpdate, 1024), make(chan error, 1)
		conn.SetPropertiesSubscriber(updates, errs)
		go relay(ctx, updates, errs)
		return conn, nil
	})}
	return bus.link
}

func dial(ctx context.Context, drop func()) (*dbus.Conn, error) {
	conn, err := dbus.Dial(privateBus, dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(conn.Context(), drop)
	signals := make(chan *dbus.Signal, 1024)
	conn.Signal(signals)
	go relayReloads(signals)
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return nil, err
	}
	// systemd overlooks a first message that it reads together with the end of
	// the handshake, until another comes.
	for pause := time.Millisecond; ; pause *= 2 {
		ping, cancel := context.WithTimeout(ctx, pause)
		err := conn.Object("org.freedesktop.systemd1", "/").CallWithContext(ping, "org.freedesktop.DBus.Peer.Ping", 0).Err
		late := ping.Err() != nil
		cancel()
		if !late || ctx.Err() != nil {
			return conn, err
		}
	}
}

// relay wakes the watchers of a unit whose state has changed, and all of them
// when signals may have been lost.
func relay(ctx context.Context, updates <-chan *sd.PropertiesUpdate, errs <-chan error) {
	for {
		select {
		case u := <-updates:
			if _, changed := u.Changed["ActiveState"]; changed {
				wake(u.UnitName)
			}
		case <-errs:
			wake("")
		case <-ctx.Done():
			wake("")
			return
		}
	}
}

// relayReloads wakes all watchers at a reload, which can change a unit's parts and commands without a word about its state.
func relayReloads(signals <-chan *dbus.Signal) {
	for s := range signals {
		if s.Name == "org.freedesktop.systemd1.Manager.Reloading" && len(s.Body) == 1 && s.Body[0] == false {
			wake("")
		}
	}
}

// noAnswerError means that systemd gave no answer. Any other error is its answer.
type noAnswerError struct{ cause error }

func (e noAnswerError) Error() string { return fmt.Sprintf("systemd does not answer: %v", e.cause) }

func (e noAnswerError) Unwrap() error { return e.cause }

// ask puts a question until systemd answers it, or ctx ends. It must be safe to repeat.
func ask(ctx context.Context, question func(context.Context, *sd.Conn) error) error {
	for {
		err := askOnce(ctx, answerWait, question)
		if _, silent := errors.AsType[noAnswerError](err); !silent || errors.Is(err, os.ErrPermission) {
			return err
		}
		if !clock.Sleep(ctx, retryPause) {
			return err
		}
	}
}

// refusedError comes from smd's own check inside a question, so it says nothing of the connection.
type refusedError struct{ error }

func askOnce(ctx context.Context, limit time.Duration, question func(context.Context, *sd.Conn) error) error {
	l := currentLink()
	conn, err := proc.Abandonable(ctx, l.connect)
	if err != nil {
		return noAnswerError{err}
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err = proc.Abandonable(bounded, func() (struct{}, error) { return struct{}{}, question(bounded, conn) })
	if answer, ok := errors.AsType[dbus.Error](err); err == nil || ok && answer.Name != "org.freedesktop.DBus.Error.Disconnected" {
		return err
	}
	if own, ok := errors.AsType[refusedError](err); ok {
		return own.error
	}
	if ctx.Err() == nil {
		l.drop()
	}
	return noAnswerError{err}
}
