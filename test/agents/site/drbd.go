package site

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/test/rig"
)

// drbdStandIn is drbdadm and drbdsetup for one resource on two nodes. It moves no data. The test
// sets each disk's state. A node's role is in its /run, so it goes with the power.
const drbdStandIn = `#!/bin/sh
[ "$1" != -c ] || shift 2
role=$DIR/drbd/$SMD_NODE.role
peer=controller-0
[ $SMD_NODE != $peer ] || peer=controller-1
disk=$(cat $DIR/drbd/$SMD_NODE.disk)
peer_role=$(cat $DIR/drbd/$peer.role 2>/dev/null)
peer_disk=$(cat $DIR/drbd/$peer.disk)
if [ -z "$peer_role" ] || [ -e $DIR/drbd/cut ] || [ -e $DIR/drbd/$SMD_NODE.cut ]; then
	peer_role=Unknown peer_disk=DUnknown
fi
while [ "$1" = secondary ] && [ -e $DIR/drbd/hold ]; do
	echo >>$DIR/drbd/held
	sleep 0.05
done
case $1 in
--version) printf 'DRBD_KERNEL_VERSION_CODE=0x090200\nDRBD_KERNEL_VERSION=9.2.0\nDRBDADM_VERSION_CODE=0x091600\n' ;;
sh-dev) echo /dev/drbd0 ;;
new-resource | secondary) echo Secondary >$role ;;
primary) [ $disk = UpToDate ] || [ $peer_disk = UpToDate ] || exit 17; echo Primary >$role ;;
down) : >$role ;;
show)
	cat $role >$DIR/drbd/$SMD_NODE.probed
	[ -e $DIR/drbd/unguarded ] || echo "	fencing resource-and-stonith;" ;;
events2)
	if [ -s $role ]; then
		echo "exists resource name:r0 role:$(cat $role)"
		echo "exists connection name:r0 peer-node-id:1 connection:$(cat $DIR/drbd/connection 2>/dev/null || echo Connected) role:$peer_role"
		echo "exists device name:r0 volume:0 disk:$disk client:no"
		echo "exists peer-device name:r0 peer-node-id:1 volume:0 peer-disk:$peer_disk"
	fi
	echo "exists -" ;;
esac
`

// drbdKernel makes the agent find the kernel module and its device. Bash reads it before any script.
const drbdKernel = `
test() {
	case "$*" in
	"-f /proc/drbd" | "-b /dev/drbd0") return 0 ;;
	esac
	builtin test "$@"
}
`

// DRBD is a site with the real linbit:drbd agent, and a stand-in for DRBD itself.
type DRBD struct{ *Site }

// NewDRBD prepares configs/agents/drbd.yaml: two controllers and a witness, with both disks UpToDate.
func NewDRBD(tb testing.TB, opts rig.Options) DRBD {
	tb.Helper()
	d := DRBD{newSite(tb, "drbd.yaml", "linbit/drbd", opts)}
	d.WriteFile("drbd/bin/drbdadm", drbdStandIn)
	d.WriteFile("drbd/bin/drbdsetup", drbdStandIn)
	for _, n := range d.Controllers() {
		n.Env = append(n.Env, "PATH="+d.Path("drbd/bin")+":"+os.Getenv("PATH"), "BASH_ENV="+d.WriteFile("drbd/kernel", drbdKernel))
		d.SetDisk(n, "UpToDate")
		if err := os.Symlink(filepath.Join(filepath.Dir(n.Socket), "drbd-role"), d.roleFile(n)); err != nil {
			tb.Fatal(err)
		}
	}
	return d
}

func (d DRBD) roleFile(n *rig.Node) string { return d.Path(fmt.Sprintf("drbd/%s.role", n)) }

// SetDisk gives a node's disk a state, such as Outdated.
func (d DRBD) SetDisk(n *rig.Node, state string) {
	d.Note("the disk of %s is %s", n, state)
	d.WriteFile(fmt.Sprintf("drbd/%s.disk", n), state+"\n")
}

// CutLink parts the two nodes' DRBDs, and leaves the network alone.
func (d DRBD) CutLink() {
	d.Note("DRBD's link is cut")
	d.WriteFile("drbd/cut", "")
}

// CutLinkFor is CutLink, of which only one node has heard.
func (d DRBD) CutLinkFor(n *rig.Node) { d.WriteFile(fmt.Sprintf("drbd/%s.cut", n), "") }

// HoldDemotion runs a command that leads to a demotion. It returns once that has begun, and holds it up until release is called.
func (d DRBD) HoldDemotion(n *rig.Node, args ...string) (release func()) {
	hold := d.WriteFile("drbd/hold", "")
	n.MustSmd(args...)
	d.AwaitFile("the demotion has begun", "drbd/held")
	return func() { rig.Must(d.tb, os.Remove(hold)) }
}

// DropFencing takes the resource's fencing policy away.
func (d DRBD) DropFencing() { d.WriteFile("drbd/unguarded", "") }

// ProbedAs is the role that the node had at the end of its last monitor, when smd asks for DRBD's settings.
func (d DRBD) ProbedAs(n *rig.Node) string {
	return strings.TrimSpace(d.Written(fmt.Sprintf("drbd/%s.probed", n)))
}

// Role is Primary or Secondary, or "" while the resource is down.
func (d DRBD) Role(n *rig.Node) string {
	role, _ := os.ReadFile(d.roleFile(n))
	return strings.TrimSpace(string(role))
}
