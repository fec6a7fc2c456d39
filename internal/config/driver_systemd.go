package config

import (
	"path"
	"slices"
	"strings"

	"smd/internal/config/yamlfile"
)

// Systemd is a systemd unit.
type Systemd struct {
	Unit string
}

// Traits sets a mount unit apart: it has no process to kill, and a busy file system refuses to unmount.
func (u *Systemd) Traits() Traits {
	t := Traits{Undo: UndoByGuard, Inspected: true, MayMount: true, Reloads: true, SeesExit: true, Replicable: true}
	if strings.HasSuffix(u.Unit, ".mount") {
		t.Undo = UndoByUnmount
		t.Replicable = false
	}
	return t
}

func (u *Systemd) resource() string { return "the unit " + u.Unit }

func (u *Systemd) identity() string { return u.resource() }

func (u *Systemd) withoutTuning() Driver { return u }

func (u *Systemd) expand(x expander) { u.Unit = fullUnit(x.text(u.Unit)) }

func (*Systemd) inlineValues() (map[string]string, string) { return nil, "" }

var unitTypes = []string{".service", ".socket", ".target", ".mount", ".automount", ".swap", ".timer", ".path", ".slice", ".scope"}

func (r *reader) systemd(v yamlfile.Value, _ *Service) *Systemd {
	m := v.Map("systemd", "unit")
	unit := fullUnit(r.text(m.Require("unit"), "", unitName))
	r.unique("unit", unit, m.Get("unit"))
	return &Systemd{Unit: unit}
}

// fullUnit adds the type to a unit's name, as systemctl does, once the name is known.
func fullUnit(unit string) string {
	if unit == "" || strings.Contains(unit, varPrefix) || slices.Contains(unitTypes, path.Ext(unit)) {
		return unit
	}
	return unit + ".service"
}
