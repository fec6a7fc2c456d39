// Dogsmd is smd with a guard whose watchdog device is a plain file. The rig plays the chip behind it.
//
// The guard holds a lock on the file while it has the device open. It appends a line with the
// timeout at each feed, and the line "off" when it disarms the device.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/cli"
	"smd/internal/crmtools"
	"smd/internal/driver/agent/toolenv"
	"smd/internal/guard"
	"smd/internal/guard/watchdog"
)

func main() {
	if name := filepath.Base(os.Args[0]); slices.Contains(toolenv.Names, name) {
		os.Exit(crmtools.Main(name, os.Args[1:]))
	}
	if len(os.Args) < 2 || os.Args[1] != "guard" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	o := guard.Options{Watchdog: file{}}
	flags := flag.NewFlagSet("guard", flag.ExitOnError)
	flags.StringVar(&o.Node, "node", "", "")
	flags.StringVar(&o.DataDir, "data-dir", "", "")
	flags.StringVar(&o.Socket, "socket", "", "")
	_ = flags.Parse(os.Args[2:])
	if err := guard.Main(o); err != nil {
		log.Fatal(err)
	}
}

type file struct{}

func (f file) Open(path string) (int, error) {
	if info, err := os.Stat(path); strings.HasPrefix(path, "/dev/") || (err == nil && !info.Mode().IsRegular()) {
		return -1, errors.New("this program opens no real device")
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, err
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, f.SetTimeout(fd, time.Minute)
}

func (file) Is(int, string) bool { return false }

func (file) SetTimeout(fd int, timeout time.Duration) error {
	_, err := unix.Write(fd, fmt.Appendln(nil, timeout))
	return err
}

func (file) Describe(fd int) (watchdog.Facts, error) {
	text, err := os.ReadFile(fmt.Sprint("/proc/self/fd/", fd))
	if err != nil {
		return watchdog.Facts{}, err
	}
	lines := strings.Fields(string(text))
	timeout, err := time.ParseDuration(lines[len(lines)-1])
	return watchdog.Facts{Timeout: timeout, MagicClose: true}, err
}

func (f file) Feed(fd int) error {
	facts, err := f.Describe(fd)
	if err != nil {
		return err
	}
	return f.SetTimeout(fd, facts.Timeout)
}

func (file) Disarm(fd int) error {
	_, err := unix.Write(fd, []byte("off\n"))
	return errors.Join(err, unix.Close(fd))
}
