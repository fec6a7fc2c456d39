package watchdog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/config"
)

func TestWhatADeviceCanBeCountedOnFor(t *testing.T) {
	const magic, soft = unix.WDIOF_MAGICCLOSE, "Software Watchdog"
	const loaded = "<6>[ 1.0] softdog: initialized. soft_noboot=%d soft_margin=60 sec\n<6>[ 1.0] softdog:    soft_reboot_cmd=%s soft_active_on_boot=0\n"
	for name, c := range map[string]struct {
		identity  string
		options   uint32
		file, has string
		log, want string
	}{
		"plain":              {options: magic, want: "22s"},
		"two stages":         {identity: "iTCO_wdt", options: magic, want: "43s"},
		"stops on close":     {want: "would stop if the guard died"},
		"cannot be stopped":  {file: "sys/dev/char/247:0/nowayout", has: "1\n", want: "22s"},
		"alarm only":         {options: magic | unix.WDIOF_ALARMONLY, want: "only raises an alarm"},
		"ipmi":               {identity: "IPMI", file: "sys/module/ipmi_watchdog/parameters/action", has: "reset\n", want: "22s"},
		"idle ipmi":          {identity: "IPMI", file: "sys/module/ipmi_watchdog/parameters/action", has: "none\n", want: "action=none"},
		"softdog":            {identity: soft, options: magic, log: fmt.Sprintf(loaded, 0, "<not set>"), want: "22s"},
		"orderly softdog":    {identity: soft, options: magic, log: fmt.Sprintf(loaded, 0, "warm"), want: "1m22s"},
		"noboot in the log":  {identity: soft, options: magic, log: fmt.Sprintf(loaded, 1, "<not set>"), want: "soft_noboot"},
		"noboot at boot":     {identity: soft, options: magic, file: "proc/cmdline", has: "ro softdog.soft_noboot=1", want: "soft_noboot"},
		"noboot in modprobe": {identity: soft, options: magic, file: "etc/modprobe.d/a.conf", has: "options softdog soft_noboot=1", want: "soft_noboot"},
		"the log knows best": {
			identity: soft, options: magic, file: "etc/modprobe.d/a.conf", has: "options softdog soft_noboot=1",
			log: fmt.Sprintf(loaded, 1, "<not set>") + fmt.Sprintf(loaded, 0, "<not set>"), want: "22s",
		},
	} {
		files := fstest.MapFS{"sys/class/watchdog/watchdog0/dev": {Data: []byte("247:0\n")}}
		if c.file != "" {
			files[c.file] = &fstest.MapFile{Data: []byte(c.has)}
		}
		facts := machine{files: files, kernelLog: func() string { return c.log }}.describe(c.identity, c.options, unix.Mkdev(10, 130))
		facts.Timeout = 10 * time.Second
		within, err := facts.ResetWithin()
		if (err == nil && within.String() != c.want) || (err != nil && (within != 0 || !strings.Contains(err.Error(), c.want))) {
			t.Errorf("%s: got %s, %v; want %s", name, within, err, c.want)
		}
	}
}

// fakeCalls has the devices a, b and sticky, which cannot be stopped. Any path that ends in a name leads to it.
type fakeCalls struct {
	timeouts [3]time.Duration
	failure  error
	done     []string
}

var fakeNames = []string{"a", "b", "sticky"}

func (c *fakeCalls) note(what string, fd int) { c.done = append(c.done, what+" "+fakeNames[fd]) }

func (c *fakeCalls) Open(path string) (int, error) {
	fd := slices.Index(fakeNames, path)
	if fd < 0 {
		return fd, errors.New("missing")
	}
	c.note("open", fd)
	return fd, nil
}

func (c *fakeCalls) Is(fd int, path string) bool { return strings.HasSuffix(path, fakeNames[fd]) }

func (c *fakeCalls) SetTimeout(fd int, timeout time.Duration) error {
	c.note("set", fd)
	c.timeouts[fd] = timeout
	return c.failure
}

func (c *fakeCalls) Describe(fd int) (Facts, error) {
	return Facts{Timeout: c.timeouts[fd], MagicClose: true}, nil
}

func (c *fakeCalls) Feed(fd int) error {
	c.note("feed", fd)
	return c.failure
}

func (c *fakeCalls) Disarm(fd int) error {
	if fakeNames[fd] == "sticky" {
		return ErrNoWayOut
	}
	c.note("disarm", fd)
	return nil
}

func TestTheFeederFollowsItsSetting(t *testing.T) {
	calls := &fakeCalls{}
	f := Feeder{Calls: calls}
	for i, c := range []struct {
		device       string
		seconds      int
		starve       bool
		failure      error
		done, within string
	}{
		{device: "a", seconds: 10, starve: true, within: "0s"},
		{device: "a", seconds: 10, done: "open a, set a, feed a", within: "22s"},
		{device: "a", seconds: 10, starve: true, within: "22s"},
		{device: "a", seconds: 20, starve: true, within: "0s"},
		{starve: true, within: "0s"},
		{device: "a", seconds: 20, failure: unix.EIO, done: "set a, feed a", within: "0s"},
		{device: "a", seconds: 10, done: "set a, feed a", within: "22s"},
		{device: "a", seconds: 20, done: "set a, feed a", within: "43s"},
		{device: "link-to-a", seconds: 20, done: "feed a", within: "43s"},
		{device: "none", seconds: 20, done: "feed a", within: "0s"},
		{device: "b", seconds: 10, done: "open b, disarm a, set b, feed b", within: "22s"},
		{device: "b", seconds: 10, failure: unix.EIO, done: "feed b", within: "0s"},
		{device: "b", seconds: 10, starve: true, within: "0s"},
		{device: "b", seconds: 10, failure: ErrRemoved, done: "feed b", within: "0s"},
		{device: "b", seconds: 10, done: "open b, set b, feed b", within: "22s"},
		{done: "disarm b", within: "0s"},
		{device: "sticky", seconds: 10, done: "open sticky, set sticky, feed sticky", within: "22s"},
		{within: "0s"},
		{starve: true, done: "feed sticky", within: "0s"},
		{device: "sticky", seconds: 10, done: "feed sticky, set sticky, feed sticky", within: "22s"},
		{device: "sticky", seconds: 10, starve: true, within: "22s"},
	} {
		var want *config.Watchdog
		if c.device != "" {
			want = &config.Watchdog{Device: c.device, Timeout: time.Duration(c.seconds) * time.Second}
		}
		calls.done = nil
		calls.failure = c.failure
		p := f.Update(want, c.starve)
		faulty := want != nil && c.within == "0s"
		if done := strings.Join(calls.done, ", "); done != c.done || p.ResetWithin.String() != c.within || p.For != want || (p.Fault != "") != faulty {
			t.Fatalf("step %d did %q and gave %+v; want %q and %s", i, done, p, c.done, c.within)
		}
		if open := len(f.Devices()) > 0; open && f.Pause(want, c.starve) == 0 {
			t.Fatalf("after step %d nothing feeds the open device", i)
		}
	}
}
