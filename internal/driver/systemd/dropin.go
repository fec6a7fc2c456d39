package systemd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/text/textfile"
)

const (
	lastingDir = "/etc/systemd/system"
	// runtimeDir is empty after a boot.
	runtimeDir = "/run/systemd/system"

	rootSlice = "-.slice"
	// namedDropIn sorts after an operator's override.conf, as all of smd's do. That file may clear every condition and list.
	namedDropIn = "zz-smd.conf"
	// firstFormatDropIn is the name that it had in format 1. A file of that name is replaced.
	firstFormatDropIn = "50-smd.conf"
	partPrefix        = "zz-smd-part-of-"

	heading = "# smd runs this unit, and removes this file when it no longer does.\n[Unit]\n"
)

// These files carry the name of the service's unit, so that they can be found when the part's ties have changed.
func partDropIn(unit string) string  { return partPrefix + unit + ".conf" }
func orderDropIn(unit string) string { return "zz-smd-order-of-" + unit + ".conf" }
func keepDropIn(unit string) string  { return "zz-smd-keep-of-" + unit + ".conf" }
func gateDropIn(unit string) string  { return "zz-smd-gate-of-" + unit + ".conf" }

// dropIn is a file that smd adds to a unit. It goes to the first of dirs that can be written.
type dropIn struct {
	unit, file, text string
	dirs             []string
}

// controlOf returns the drop-in that leaves a part's starts and restarts to smd, and marks its processes.
func controlOf(s config.Service, name string, r role) dropIn {
	d := dropIn{unit: name, file: partDropIn(s.Systemd.Unit), text: heading, dirs: []string{lastingDir, runtimeDir}}
	if r == roleNamed {
		d.file = namedDropIn
	}
	// smd does not restart a part whose end is no failure, so systemd still may.
	restarted := r == roleNamed || r == roleWanted || r == roleServed
	if restarted {
		d.text += "StartLimitIntervalSec=0\n"
	}
	if s.Domain != "" {
		d.text += "ConditionPathExists=" + filepath.Join(permitDir, name) + "\n"
	}
	if filepath.Ext(name) != ".service" {
		return d
	}
	d.text += fmt.Sprintf("\n[Service]\n%s%d\n", markSetting, markOfPart(s.Systemd.Unit, name).Slack(s.Domain == ""))
	if restarted {
		d.text += "Restart=no\nRestartForceExitStatus=\n"
	}
	return d
}

// orderOf returns the drop-in that keeps a part up at shutdown until the guard has handed over,
// since stops run in the reverse order. It does not outlast a boot, so it can never hold one up.
func orderOf(s config.Service, name, guard string) dropIn {
	return dropIn{unit: name, file: orderDropIn(s.Systemd.Unit), text: heading + "Before=" + guard + "\n", dirs: []string{runtimeDir}}
}

// keepOf returns the drop-in that keeps systemd from unloading a service's inactive parts, with their exit statuses.
// A unit stays loaded while an active one names it. The root slice is always active, and is before every unit anyway.
func keepOf(s config.Service, g group) (d dropIn, needed bool) {
	d = dropIn{unit: rootSlice, file: keepDropIn(s.Systemd.Unit), text: heading, dirs: []string{runtimeDir}}
	for _, p := range g {
		if p.takesDropIns() && p.is(".service", ".socket") && p.lingers() != "" {
			d.text += "Before=" + p.name + "\n"
		}
	}
	return d, d.text != heading
}

// gatesOf returns the drop-ins with a part's gate and receipts. Like those, they do not outlast a boot.
func gatesOf(s config.Service, p part) (all []dropIn) {
	add := func(unit, section, settings string) {
		if settings != "" {
			all = append(all, dropIn{unit: unit, file: gateDropIn(s.Systemd.Unit), text: heading + "\n" + section + "\n" + settings, dirs: []string{runtimeDir}})
		}
	}
	gate := "EnvironmentFile=" + gatePath(p.name) + "\n"
	if s.Domain == "" {
		gate = ""
	}
	switch {
	case p.endsBySignalAlone():
		add(p.name, "[Service]", gate+receiptCommands(p.name)+"KillMode="+signalAll+"\n")
	case p.is(".service") && p.lingers() != "":
		add(p.name, "[Service]", gate+receiptCommands(p.name))
	case p.is(".service"):
		add(p.name, "[Service]", gate)
	case p.is(".socket"):
		add(p.name, "[Socket]", gate)
	}
	if p.accepts {
		// Its connections share its gate.
		add(strings.TrimSuffix(p.id, ".socket")+"@.service", "[Service]", gate)
	}
	return all
}

func (d dropIn) path(dir string) string { return filepath.Join(dir, d.unit+".d", d.file) }

// write returns where the drop-in is, and whether it had to be written.
func (d dropIn) write() (path string, changed bool, err error) {
	for _, dir := range d.dirs {
		path = d.path(dir)
		if old, _ := textfile.Read(path, maxRecord); old == d.text {
			return path, false, nil
		}
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+"~", []byte(d.text), 0o644))
		if err == nil {
			err = os.Rename(path+"~", path)
		}
		if err == nil {
			return path, true, nil
		}
	}
	return "", false, fmt.Errorf("cannot write a drop-in for %s: %w", d.unit, err)
}

// dropInPaths lists all of smd's drop-ins.
func dropInPaths() (paths []string) {
	for _, dir := range []string{lastingDir, runtimeDir} {
		present, _ := filepath.Glob(dir + "/*.d/zz-smd*.conf")
		earlier, _ := filepath.Glob(dir + "/*.d/" + firstFormatDropIn)
		paths = slices.Concat(paths, present, earlier)
	}
	return paths
}

// writtenFor reports whether a drop-in belongs to the service of the given unit.
func writtenFor(path, unit string) bool {
	others := []string{orderDropIn(unit), keepDropIn(unit), gateDropIn(unit)}
	return controls(path, unit) || slices.Contains(others, filepath.Base(path)) || isOwn(path, unit, firstFormatDropIn)
}

// controls reports whether a drop-in is one that controlOf gives for the service of the given unit.
func controls(path, unit string) bool {
	return filepath.Base(path) == partDropIn(unit) || isOwn(path, unit, namedDropIn)
}

func isOwn(path, unit, file string) bool { return strings.HasSuffix(path, "/"+unit+".d/"+file) }

// removeDropIns removes those of the listed drop-ins that belong to a unit's service, but for the kept ones.
func removeDropIns(listed []string, unit string, kept []string) (removed bool) {
	for _, path := range listed {
		if writtenFor(path, unit) && !slices.Contains(kept, path) && os.Remove(path) == nil {
			removed = true
			_ = os.Remove(filepath.Dir(path))
		}
	}
	return removed
}
