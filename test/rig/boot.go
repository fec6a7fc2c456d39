package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
)

const (
	kernelBootID   = "/proc/sys/kernel/random/boot_id"
	mountNamespace = "/proc/thread-self/ns/mnt"
	longestUptime  = 30 * 24 * time.Hour
)

// ownBoots gives the host a mount namespace in which the kernel's boot ID is a file of the host's.
// The workspace is a shared mount, so disks come and go in that namespace too.
func (h *Host) ownBoots() {
	tb := h.c.tb
	tb.Helper()
	// Hosts have been up for times that are far apart.
	h.nextBoot(rand.N(longestUptime))
	Must(tb, withOtherMounts(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		// Nothing that is mounted here may reach this machine's own mounts.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return err
		}
		h.mounts, err = os.Open(mountNamespace)
		return errors.Join(err, unix.Mount(h.bootFile(), kernelBootID, "", unix.MS_BIND, ""))
	}))
	tb.Cleanup(func() { h.mounts.Close() })
}

func (h *Host) bootFile() string { return filepath.Join(h.Dir, "boot_id") }

// nextBoot changes the host's boot ID, and sets its clock.
func (h *Host) nextBoot(uptime time.Duration) {
	h.c.tb.Helper()
	h.clockOffset = uptime - time.Duration(clock.Now())
	Must(h.c.tb, os.WriteFile(h.bootFile(), fmt.Appendf(nil, "%016x\n", rand.Uint64()), 0o644))
}

func (h *Host) uptime() time.Duration { return time.Duration(clock.Now()) + h.clockOffset }

// onOwnClock returns a command whose processes count their time from the host's boot.
// Before Linux 6.2, unshare alone would leave the first of them on this machine's clock.
func (h *Host) onOwnClock(program string, args ...string) *exec.Cmd {
	offset := fmt.Sprint("--boottime=", int64(h.clockOffset.Seconds()))
	wrapper := []string{"--time", offset, "nsenter", "--time=/proc/self/ns/time_for_children", "--", program}
	return exec.Command("unshare", append(wrapper, args...)...)
}

// inMounts runs f in the host's mount namespace. Programs that f starts stay there.
func (h *Host) inMounts(f func() error) error {
	return withOtherMounts(func() error {
		if err := enterMounts(h.mounts); err != nil {
			return err
		}
		return f()
	})
}

// withOtherMounts runs f, which may change the thread's mount namespace, and changes it back.
func withOtherMounts(f func() error) error {
	return onThread(func() error {
		own, err := os.Open(mountNamespace)
		if err != nil {
			return err
		}
		defer own.Close()
		// A thread that shares its working directory with others cannot change its namespace.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		defer func() {
			if err := enterMounts(own); err != nil {
				panic("cannot return to this machine's mounts: " + err.Error())
			}
		}()
		return f()
	})
}

// enterMounts keeps the working directory, which the kernel would set to the root.
func enterMounts(namespace *os.File) error {
	dir, err := unix.Getwd()
	if err != nil {
		return err
	}
	return errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS), unix.Chdir(dir))
}
