package sim

import "slices"

// A renamed service keeps its files, so its data and what it owes go with the name.
func init() {
	edits["rename"] = func(d *draft, args []string) {
		d.service(args[0])["name"] = args[1]
		d.service("app")["needs"] = args[1:2]
	}
	// "rename-and-add OLD NEW OTHER" also lists a new replica before the renamed one.
	edits["rename-and-add"] = func(d *draft, args []string) {
		edits["rename"](d, args)
		added := entry{"name": args[2], "exec": entry{"command": []string{"/bin/" + args[2]}}, "replica": d.service(args[1])["replica"]}
		d.Groups[0].Services = slices.Insert(d.Groups[0].Services, 0, added)
	}
	edits["plain"] = func(d *draft, args []string) { delete(d.service(args[0]), "replica") }
	worldVerbs["same-data"] = func(w *World, args []string) error {
		for _, n := range w.Nodes {
			n.data[args[1]] = n.data[args[0]]
		}
		w.judge.owed[args[1]] = w.judge.owed[args[0]]
		return nil
	}
}

// "writes SERVICE" tells how many writes each copy has.
func init() {
	worldVerbs["writes"] = func(w *World, args []string) error {
		for _, n := range w.Nodes {
			w.note(n.Name, "has %d writes", len(n.data[args[0]]))
		}
		w.note("clients", "%d writes are owed", len(w.judge.owed[args[0]]))
		return nil
	}
}
