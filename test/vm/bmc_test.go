//go:build chaos

package vm

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// bmc is OpenIPMI's simulator, whose power switch ends a process.
type bmc struct {
	*guest
	simulator *rig.Process
}

// chassisControl is what the simulator runs for each question and order. The link "machine" names the file with the PID to switch.
const chassisControl = `#!/bin/sh
cd "$(dirname "$0")"
pid=$(cat machine)
case "$*" in
"get power") if grep -qs "$DIR" "/proc/$pid/cmdline"; then echo power:1; else echo power:0; fi ;;
"set power 0") (sleep "$(cat delay)"; ! grep -qs "$DIR" "/proc/$pid/cmdline" || kill -KILL "$pid") >/dev/null 2>&1 & ;;
*) exit 1 ;;
esac
`

func withFence(g *guest) string {
	return fmt.Sprintf("fence: {agent: fence_ipmilan, params: {ip: %s, username: smd, lanplus: 1, cipher: 3}, "+
		"param_files: {password: /etc/smd/bmc}}", g.chassis.IP2)
}

// startBMCs gives each guest a BMC, and the password of both.
func (s *site) startBMCs() map[*guest]*bmc {
	s.t.Helper()
	bmcs := map[*guest]*bmc{}
	for _, g := range s.guests {
		g.write("/etc/smd/bmc", "secret\n")
		control := s.WriteFile(g.name+"/control", chassisControl)
		s.WriteFile(g.name+"/bmc.emu", "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n")
		s.WriteFile(g.name+"/bmc.conf", fmt.Sprintf(`name "bmc"
set_working_mc 0x20
startlan 1
  addr %s 623
  priv_limit admin
  allowed_auths_admin md5
  guid %032d
endlan
chassis_control %q
user 2 true "smd" "secret" admin 10 md5
`, g.chassis.IP2, g.number, control))
		b := &bmc{guest: g}
		b.wireTo(g.file("pid"))
		b.slowDown(0)
		b.start()
		bmcs[g] = b
	}
	return bmcs
}

func (b *bmc) start() {
	b.simulator = b.chassis.Spawn(testenv.Program(b.t, "ipmi_sim"), "-n", "-c", b.file("bmc.conf"), "-f", b.file("bmc.emu"), "-s", b.chassis.Dir)
}

func (b *bmc) die() {
	b.Note("the BMC of %s dies", b.guest)
	b.simulator.Signal(syscall.SIGKILL)
	b.simulator.Wait()
}

// slowDown makes the power go off that long after the order.
func (b *bmc) slowDown(d time.Duration) { b.WriteFile(b.name+"/delay", fmt.Sprint(d.Seconds())) }

func (b *bmc) wireTo(pidFile string) {
	_ = os.Remove(b.file("machine")) // there is none at first
	rig.Must(b.t, os.Symlink(pidFile, b.file("machine")))
}
