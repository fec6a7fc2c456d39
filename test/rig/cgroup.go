package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cgroup is the directory of a version 2 control group.
type cgroup string

func ownCgroup() (cgroup, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, path, _ := strings.Cut("\n"+string(own), "\n0::")
	for _, m := range mounts() {
		if m.kind == "cgroup2" {
			return cgroup(filepath.Join(m.dir, strings.TrimSpace(path))), nil
		}
	}
	return "", errors.New("none is mounted")
}

func (g cgroup) child(name string) cgroup { return cgroup(filepath.Join(string(g), name)) }

// set writes a control file, and waits until the kernel reports the event.
func (g cgroup) set(file, value, event string) error {
	for end := time.Now().Add(Patience); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if err := os.WriteFile(string(g.child(file)), []byte(value), 0); err != nil {
			return err
		}
		events, err := os.ReadFile(string(g.child("cgroup.events")))
		if err != nil || strings.Contains(string(events), event) {
			return err
		}
	}
	return fmt.Errorf("%s never reported %q", g, event)
}

func (g cgroup) kill() error   { return g.set("cgroup.kill", "1", "populated 0") }
func (g cgroup) freeze() error { return g.set("cgroup.freeze", "1", "frozen 1") }
func (g cgroup) thaw() error   { return g.set("cgroup.freeze", "0", "frozen 0") }

// tree lists g and all below it, parents first.
func (g cgroup) tree() []cgroup {
	all := []cgroup{g}
	entries, _ := os.ReadDir(string(g)) // a cgroup can vanish at any time
	for _, e := range entries {
		if e.IsDir() {
			all = append(all, g.child(e.Name()).tree()...)
		}
	}
	return all
}

func (g cgroup) removeChildren() error {
	for _, child := range slices.Backward(g.tree()[1:]) {
		if err := os.Remove(string(child)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (g cgroup) pids() []int {
	var pids []int
	for _, member := range g.tree() {
		text, _ := os.ReadFile(string(member.child("cgroup.procs")))
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
