//go:build chaos

package vm

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"

	"smd/internal/sys/clock"
	"smd/internal/testenv"
	"smd/test/rig"
)

// The links, which are eth0 to eth2 in a guest.
const (
	clusterLink = iota // peers and clients
	serviceLink        // ssh and the BMCs
	drbdLink
)

// kernelOptions make a boot under emulation cheap.
const kernelOptions = "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 panic=1 " +
	"mitigations=off nokaslr norandmaps init_on_alloc=0 cryptomgr.notests audit=0 apparmor=0 tsc=reliable fsck.mode=skip module_blacklist=cfg80211"

// guest is a controller: a virtual machine with its disks and cables.
type guest struct {
	*site
	name string
	// ip is its address on the cluster's link, and number the last part of each of its addresses.
	ip     string
	number int
	// chassis runs QEMU, and the BMC at its own address.
	chassis *rig.Host
	cables  []*rig.Cable

	qemu    *rig.Process
	monitor net.Conn
	login   *ssh.Client

	mu     sync.Mutex
	events []event
}

// event is something that QEMU did, by its name in QMP. "EXIT" is the end of QEMU itself.
type event struct {
	name string
	at   clock.Instant
}

func (s *site) newGuest(i int) *guest {
	g := &guest{site: s, name: fmt.Sprint("controller-", i), number: 11 + i, ip: fmt.Sprint("192.0.2.", 11+i)}
	g.chassis = s.NewHost(g.name, 21+i)
	for link := range drbdLink + 1 {
		g.cables = append(g.cables, s.NewCable(fmt.Sprintf("tap%d-%d", link, g.number), link))
	}
	g.chassis.MustRun("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", s.image+"/disk", g.file("root"))
	g.chassis.MustRun("truncate", "-s", "160M", g.file("data"))
	return g
}

func (g *guest) String() string { return g.name }

func (g *guest) file(name string) string { return filepath.Join(g.chassis.Dir, name) }

// powerOn starts the machine, and does not wait for its boot.
func (g *guest) powerOn() {
	g.t.Helper()
	g.Note("%s is powered on", g)
	cmd := exec.Command(testenv.Program(g.t, "qemu-system-x86_64"),
		"-accel", "tcg", "-cpu", "qemu64", "-m", "1024", "-nodefaults", "-display", "none", "-device", "virtio-rng-pci",
		"-uuid", fmt.Sprintf("5eed0000-0000-4000-8000-%012d", g.number),
		"-kernel", g.image+"/kernel", "-initrd", g.image+"/initrd", "-append", kernelOptions+" systemd.hostname="+g.name,
		"-drive", "if=virtio,cache=unsafe,format=qcow2,file="+g.file("root"),
		"-drive", "if=virtio,cache=unsafe,format=raw,file="+g.file("data"),
		"-chardev", "file,id=console,append=on,path="+g.file("console"), "-serial", "chardev:console",
		"-qmp", "unix:"+g.file("qmp")+",server=on")
	for link, cable := range g.cables {
		tap := cable.Plug()
		defer tap.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, tap)
		cmd.Args = append(cmd.Args, "-netdev", fmt.Sprintf("tap,id=link%d,fd=%d", link, 3+link),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=link%d,romfile=,mac=52:54:00:00:0%d:%d", link, link, g.number))
	}
	cmd.Args = append(cmd.Args, g.hardware...)
	g.qemu = g.chassis.Launch(cmd)
	rig.Must(g.t, os.WriteFile(g.file("pid"), []byte(strconv.Itoa(g.qemu.PID)), 0o644))
	var err error
	if !rig.Poll(rig.Patience, func() bool {
		g.monitor, err = net.Dial("unix", g.file("qmp"))
		return err == nil || g.qemu.Ended()
	}) || err != nil {
		g.t.Fatalf("QEMU does not answer: %v\n%s", err, g.qemu.Output())
	}
	g.command("qmp_capabilities")
	go g.noteEvents(g.monitor)
}

func (g *guest) noteEvents(monitor net.Conn) {
	defer monitor.Close()
	for lines := json.NewDecoder(monitor); ; {
		var line struct{ Event string }
		if lines.Decode(&line) != nil {
			g.noteEvent("EXIT")
			return
		}
		if slices.Contains([]string{"RESET", "WATCHDOG", "STOP", "RESUME"}, line.Event) {
			g.noteEvent(line.Event)
		}
	}
}

func (g *guest) noteEvent(name string) {
	g.Note("QEMU of %s: %s", g, name)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events = append(g.events, event{name, clock.Now()})
}

// first returns when QEMU first did something after a moment, or zero.
func (g *guest) first(name string, since clock.Instant) clock.Instant {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range g.events {
		if e.name == name && e.at >= since {
			return e.at
		}
	}
	return 0
}

func (g *guest) awaitEvent(name string, since clock.Instant) clock.Instant {
	g.t.Helper()
	g.eventually(fmt.Sprintf("QEMU of %s says %s", g, name), func() bool { return g.first(name, since) != 0 })
	return g.first(name, since)
}

// command gives QEMU an order of QMP, such as "stop" and "cont".
func (g *guest) command(name string) {
	g.t.Helper()
	rig.Must(g.t, json.NewEncoder(g.monitor).Encode(map[string]string{"execute": name}))
}

// cutPower loses all that the guest has not sent to its disks.
func (g *guest) cutPower() {
	g.Note("%s loses power", g)
	g.qemu.Signal(syscall.SIGKILL)
	g.qemu.Wait()
	g.hangUp()
}

// reboot shuts the guest down in order, and waits until it has booted again.
func (g *guest) reboot() {
	g.t.Helper()
	began := clock.Now()
	g.lastWords("systemctl reboot")
	g.awaitEvent("RESET", began)
	g.awaitBoot()
}
