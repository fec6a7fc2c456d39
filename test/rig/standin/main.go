// Standin is the service that tests run. It records when and where it ran, tells
// clients who it is, and crashes when the test says so.
//
// It is started through a link in a cluster's directory, and keeps its records there.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"smd/test/judge"
	"smd/test/rig/record"
)

var (
	service    = flag.String("name", os.Getenv("SMD_SERVICE"), "the service's name")
	node       = flag.String("node", os.Getenv("SMD_NODE"), "the node's name")
	listen     = flag.String("listen", "", "answer each connection to this `address` with the node and the epoch")
	everywhere = flag.Bool("everywhere", false, "the service is all-active")
	startDelay = flag.Duration("start-delay", usually(100*time.Millisecond), "wait before listening and notifying")
	stopDelay  = flag.Duration("stop-delay", usually(300*time.Millisecond), "go on serving after SIGTERM")
	helper     = flag.Bool("helper", false, "start a child in a session of its own, which would outlive this process and counts as part of the run")
	asHelper   = flag.Bool("as-helper", false, "be that child")
)

// usually makes the service slow, as real ones are, unless its cluster asks for instant ones.
func usually(d time.Duration) time.Duration {
	if _, err := os.Stat(beside("instant")); err == nil {
		return 0
	}
	return d
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
	if *asHelper {
		<-signals
		return
	}
	epoch, _ := strconv.ParseUint(os.Getenv("SMD_EPOCH"), 10, 64)
	span := judge.Span{What: *service, Node: *node, Epoch: epoch, From: record.Now(), Everywhere: *everywhere}
	file, err := record.Begin(beside("runs"), record.Run{Span: span, PID: os.Getpid()})
	must(err)
	if *helper {
		child := exec.Command(os.Args[0], "-as-helper")
		child.ExtraFiles = []*os.File{file}
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		must(child.Start())
	}
	time.AfterFunc(*startDelay, func() { serve(epoch) })
	status := live(signals)
	record.Stamp(file, record.Now())
	os.Exit(status)
}

// live waits for the end, and returns the exit status. SIGUSR1 says that the faults have changed.
func live(signals <-chan os.Signal) int {
	var stop <-chan time.Time
	crash := plannedCrash()
	for {
		select {
		case sig := <-signals:
			if sig == syscall.SIGUSR1 {
				crash = plannedCrash()
			} else if stop == nil {
				stop = time.After(*stopDelay)
			}
		case <-crash:
			log.Printf("%s is broken on %s", *service, *node)
			return 3
		case <-stop:
			return 0
		}
	}
}

func plannedCrash() <-chan time.Time {
	text, err := os.ReadFile(beside("faults", *service+"@"+*node))
	if err != nil {
		return nil
	}
	after, err := time.ParseDuration(string(text))
	must(err)
	return time.After(after)
}

func serve(epoch uint64) {
	if *listen == "" {
		notify()
		return
	}
	listener, err := net.Listen("tcp", *listen)
	must(err)
	notify()
	answer := fmt.Appendf(nil, "%s %d\n", *node, epoch)
	for {
		conn, err := listener.Accept()
		must(err)
		_, _ = conn.Write(answer) // the client may have given up
		conn.Close()
	}
}

func notify() {
	if socket := os.Getenv("NOTIFY_SOCKET"); socket != "" {
		conn, err := net.Dial("unixgram", socket)
		must(err)
		_, err = conn.Write([]byte("READY=1"))
		must(errors.Join(err, conn.Close()))
	}
}

func beside(names ...string) string {
	return filepath.Join(filepath.Dir(os.Args[0]), filepath.Join(names...))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
