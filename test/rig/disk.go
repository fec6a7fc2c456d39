package rig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"smd/internal/sys/durable"
	"smd/internal/testenv"
)

// disk is the mount point of a small ext4 file system that one node has to itself.
type disk string

const (
	defaultDiskSize = 96 << 20

	freezeFS   = 0xc0045877 // FIFREEZE
	thawFS     = 0xc0045878 // FITHAW
	shutDownFS = 0x8004587d // EXT4_IOC_SHUTDOWN
	noLogFlush = 2          // its flag to write nothing more
)

// ioctl refuses a plain directory: there it would act on the machine's own disk.
func (d disk) ioctl(request uint, arg int) error {
	fd, err := unix.Open(string(d), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var self, parent unix.Stat_t
	if err := errors.Join(unix.Fstat(fd, &self), unix.Stat(filepath.Dir(string(d)), &parent)); err != nil {
		return err
	}
	if self.Dev == parent.Dev {
		return fmt.Errorf("%s is not a disk of its own", d)
	}
	return unix.IoctlSetPointerInt(fd, request, arg)
}

func (n *Node) disk() disk {
	n.c.tb.Helper()
	if !n.c.opts.Disks {
		n.c.tb.Fatal("disk faults need Options.Disks")
	}
	return disk(filepath.Dir(n.DataDir))
}

func (n *Node) diskSize() int64 { return cmp.Or(n.c.opts.DiskSize, defaultDiskSize) }

func (n *Node) diskTool(program string, args ...string) {
	n.c.tb.Helper()
	if out, err := exec.Command(testenv.Program(n.c.tb, program), args...).CombinedOutput(); err != nil {
		n.c.tb.Fatalf("%s: %v: %s", program, err, out)
	}
}

func (n *Node) mountDisk() {
	n.c.tb.Helper()
	image := n.diskImage()
	if !Exists(image) {
		// In memory, so that the only disk faults are the test's own.
		Must(n.c.tb, os.Mkdir(filepath.Dir(image), 0o700))
		Must(n.c.tb, unix.Mount("image", filepath.Dir(image), "tmpfs", 0, ""))
		n.diskTool("mkfs.ext4", "-q", "-m0", "-b4096", "-Elazy_itable_init=0", image, fmt.Sprint(n.diskSize()>>10, "k"))
	}
	n.diskTool("mount", "-o", "loop", image, string(n.disk()))
}

// cutDiskPower loses all that the node wrote and did not sync. No process may be left.
func (n *Node) cutDiskPower() {
	n.c.tb.Helper()
	Must(n.c.tb, n.disk().ioctl(shutDownFS, noLogFlush))
	n.unmountDisk()
	n.mountDisk()
	// A mount namespace that was made meanwhile, by any test, keeps the dead file system
	// alive, and mounting its image gives that one again. A copy of the image is another disk.
	if _, err := unix.Getxattr(string(n.disk()), "user.none", nil); errors.Is(err, unix.EIO) {
		n.unmountDisk()
		n.diskTool("cp", "--sparse=always", n.diskImage(), n.diskImage()+".new")
		Must(n.c.tb, os.Rename(n.diskImage()+".new", n.diskImage()))
		n.mountDisk()
	}
}

func (n *Node) diskImage() string { return filepath.Join(n.Dir, "image", "ext4") }

func (n *Node) unmountDisk() {
	n.c.tb.Helper()
	// A program that is being started holds a copy of every open file for an instant.
	n.c.Eventually("the disk is unmounted", func() bool { return unix.Unmount(string(n.disk()), 0) == nil })
}

// HangDisk blocks every write to the node's data directory.
func (n *Node) HangDisk() {
	n.c.tb.Helper()
	n.c.Note("the disk of %s hangs", n)
	n.power.Lock()
	defer n.power.Unlock()
	n.blockDisk()
}

func (n *Node) blockDisk() {
	n.c.tb.Helper()
	if !n.diskHangs.Swap(true) {
		Must(n.c.tb, n.disk().ioctl(freezeFS, 0))
	}
}

// FillDisk leaves no free space for the node's data directory.
func (n *Node) FillDisk() {
	n.c.tb.Helper()
	n.c.Note("the disk of %s fills up", n)
	n.power.Lock() // a fence must not unmount the disk meanwhile
	defer n.power.Unlock()
	if n.diskHangs.Load() {
		n.releaseDisk()
		defer n.blockDisk()
	}
	f, err := os.OpenFile(filepath.Join(string(n.disk()), "filler"), os.O_CREATE|os.O_WRONLY, 0o600)
	Must(n.c.tb, err)
	defer f.Close()
	var size int64
	for step := n.diskSize(); step >= 4096 && size < n.diskSize(); {
		if unix.Fallocate(int(f.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	Must(n.c.tb, f.Sync())
}

// MendDisk undoes HangDisk and FillDisk.
func (n *Node) MendDisk() {
	n.c.tb.Helper()
	n.c.Note("the disk of %s works", n)
	n.power.Lock()
	defer n.power.Unlock()
	n.releaseDisk()
	Must(n.c.tb, os.RemoveAll(filepath.Join(string(n.disk()), "filler")))
	Must(n.c.tb, durable.SyncDir(string(n.disk()))) // or a power cut would bring the filler back
}

func (n *Node) releaseDisk() {
	n.c.tb.Helper()
	if n.diskHangs.Swap(false) {
		Must(n.c.tb, n.disk().ioctl(thawFS, 0))
	}
}
