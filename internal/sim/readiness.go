package sim

import (
	"slices"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/maintenance"
	"smd/internal/state"
)

func init() {
	nodeVerbs["touch"] = func(n *Node, args []string) error { n.setFile(args[0], true); return nil }
	nodeVerbs["remove"] = func(n *Node, args []string) error { n.setFile(args[0], false); return nil }
	nodeVerbs["hang-files"] = plain(func(n *Node) { n.filesHang = true })
	nodeVerbs["mend-files"] = plain(func(n *Node) {
		n.filesHang = false
		n.filesChanged()
	})
	commands["node"] = barCommand
}

func (n *Node) setFile(path string, exists bool) {
	n.files = slices.DeleteFunc(n.files, func(file string) bool { return file == path })
	if exists {
		n.files = append(n.files, path)
	}
	n.filesChanged()
}

func (n *Node) filesChanged() {
	if n.daemon != nil {
		n.daemon.lookAtFiles()
	}
}

// lookAtFiles stands in for the daemon's watch of the readiness files.
func (d *daemon) lookAtFiles() {
	n := d.node
	if d.config == nil || !d.config.Readiness.Gates() || n.filesHang {
		return
	}
	d.engine.SetReadiness(n.unready(d.config))
	d.poke()
}

// unready says which of a node's files, if any, keep it from running services.
func (n *Node) unready(cfg *config.Config) engine.Readiness {
	found := engine.Readiness{Files: cfg.ReadinessOf(n.Name)}
	for _, file := range found.Files.Require {
		if !slices.Contains(n.files, file) {
			found.File = file
			found.Obstacle = file + " does not exist"
		}
	}
	for _, file := range found.Files.Forbid {
		if slices.Contains(n.files, file) {
			found.File = file
			found.Obstacle = file + " exists"
		}
	}
	return found
}

// barCommand is smd node bar and unbar.
func barCommand(r command.Runner, by maintenance.Caller, args []string) error {
	bar := state.Bar{Node: args[1], Owner: option(args, "--owner"), By: by.Name, AllowFailover: slices.Contains(args, "--allow-failover")}
	do := r.Bar
	if args[0] == "unbar" {
		do = r.Unbar
	}
	_, err := do(bar)
	return err
}
