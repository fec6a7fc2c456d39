// Package vm tests smd on real kernels: two Debian guests under QEMU's software emulation, with the
// real package, systemd, watchdogs, a simulated BMC and DRBD. Run it with make vm, on a quiet machine.
//
// The guests hang on the bridges of a rig, which also has the witness and the client. The judge
// is outside the guests: a client that asks each of them, a writer, and QEMU's own events.
package vm
