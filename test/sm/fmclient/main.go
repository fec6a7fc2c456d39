// Fmclient stands in for StarlingX's fmClientCli and the fault manager behind it. It keeps
// their records in the directory FM_DIR, and is away unless a file there says that fm-mgr runs.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const separator = "###"

// The places of the fields.
const (
	id     = 1
	state  = 2
	entity = 4
	// listed is how many of them a list shows.
	listed = 14
)

var dir = os.Getenv("FM_DIR")

// fail names no cause for a list, as the real one does not.
func fail(cause string) {
	if len(os.Args) > 1 && os.Args[1] == "-A" {
		cause = "unknown"
	}
	fmt.Println(cause)
	os.Exit(255)
}

func must(err error) {
	if err != nil {
		fail(err.Error())
	}
}

func main() {
	if len(os.Args) != 3 {
		fail("Wrong arguments")
	}
	if up, _ := filepath.Glob(filepath.Join(dir, "up.*")); len(up) == 0 {
		fail("FM_ERR_NOCONNECT")
	}
	lock, err := os.Open(dir)
	must(err)
	must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	defer lock.Close()

	switch argument := os.Args[2]; os.Args[1] {
	case "-c":
		create(split(argument, listed+1))
	case "-d":
		clearByPrefix(split(argument, 2))
	case "-g":
		get(split(argument, 2))
	case "-A":
		list(argument)
	default:
		fail("Invalid option...")
	}
}

// split notes what would mislead the real one, or with a "%" crash it.
func split(argument string, count int) []string {
	parts := strings.Split(argument, separator)
	if len(parts) != count+2 || parts[0] != "" || parts[count+1] != "" || strings.ContainsAny(argument, "%\n") {
		write("invalid", append(read("invalid"), []string{argument}))
		fail("Invalid alarm string..")
	}
	return parts[1 : count+1]
}

func create(fields []string) {
	if fields[state] == "msg" {
		write("logs", append(read("logs"), fields))
	} else {
		others := slices.DeleteFunc(read("alarms"), func(a []string) bool { return a[id] == fields[id] && a[entity] == fields[entity] })
		write("alarms", append(others, fields))
	}
	fmt.Println("Ok")
}

func clearByPrefix(filter []string) {
	before := len(read("alarms"))
	left := slices.DeleteFunc(read("alarms"), func(a []string) bool { return a[id] == filter[0] && strings.HasPrefix(a[entity], filter[1]) })
	if len(left) == before {
		fail("FM_ERR_ENTITY_NOT_FOUND")
	}
	write("alarms", left)
	fmt.Println("Ok")
}

func get(filter []string) {
	alarms := read("alarms")
	i := slices.IndexFunc(alarms, func(a []string) bool { return a[id] == filter[0] && a[entity] == filter[1] })
	if i < 0 {
		fail("FM_ERR_ENTITY_NOT_FOUND")
	}
	fmt.Println("Ok\n" + strings.Join(alarms[i][:listed], separator) + separator)
}

func list(wanted string) {
	found := slices.DeleteFunc(read("alarms"), func(a []string) bool { return a[id] != wanted })
	if len(found) == 0 {
		fail("FM_ERR_ENTITY_NOT_FOUND")
	}
	fmt.Println("Ok")
	for _, fields := range found {
		fmt.Println(strings.Join(fields[:listed], separator) + separator)
	}
}

func read(table string) (records [][]string) {
	data, _ := os.ReadFile(filepath.Join(dir, table)) // there is none at first
	for line := range strings.Lines(string(data)) {
		records = append(records, strings.Split(strings.TrimSuffix(line, "\n"), separator))
	}
	return records
}

func write(table string, records [][]string) {
	var text strings.Builder
	for _, fields := range records {
		text.WriteString(strings.Join(fields, separator) + "\n")
	}
	path := filepath.Join(dir, table)
	must(os.WriteFile(path+".new", []byte(text.String()), 0o644))
	must(os.Rename(path+".new", path))
}
