package smtools

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"smd/internal/api"
	"smd/internal/text/plain"
)

// Columns chooses the optional columns of a dump.
type Columns struct {
	Verbose, Impact, PID, ProcessName, PIDFile bool
}

func (t tool) dump(ctx context.Context, args []string) error {
	var c Columns
	_, err := t.parse(&syntax{description: "SM Dump", flags: []flag{
		{name: "--verbose", help: "increase dump output", set: &c.Verbose},
		{name: "--pid", help: "print pid", set: &c.PID},
		{name: "--pn", help: "print process name", set: &c.ProcessName},
		{name: "--pid_file", help: "print pid file name", set: &c.PIDFile},
		{name: "--impact", help: "severity of service failure", set: &c.Impact},
	}}, args)
	if err != nil {
		return err
	}
	status, err := t.look(ctx)
	if err != nil {
		return err
	}
	_, err = io.WriteString(t.out, Dump(status, c))
	return err
}

// column is an optional column. It lengthens the rules by an amount that is not always its width.
type column struct {
	shown       bool
	width, rule int
	value       func(api.Service) string
}

// Dump lays out one node's groups and services as sm-dump does.
func Dump(s api.Status, c Columns) string {
	var b strings.Builder
	wider := 0
	if c.Verbose {
		wider = 20
	}
	fmt.Fprintf(&b, "\n-Service_Groups%s\n", dashes(72+wider))
	for _, g := range s.Groups {
		row := fmt.Sprintf("%-32s %-20s %-20s %-10s", g.Name, g.Desired, g.State, g.Status)
		if c.Verbose {
			row += fmt.Sprintf(" %-20s", g.Condition)
		}
		b.WriteString(plain.Line(row) + "\n")
	}
	b.WriteString(dashes(87+wider) + "\n")

	var columns []column
	rule := 78 + wider
	for _, col := range []column{
		{c.Impact, 10, 10, func(s api.Service) string { return s.Impact }},
		{c.PID, 8, 9, pid},
		{c.ProcessName, 20, 22, processName},
		{c.PIDFile, 25, 28, func(s api.Service) string { return s.PIDFile }},
	} {
		if col.shown {
			columns = append(columns, col)
			rule = rule + col.rule
		}
	}
	fmt.Fprintf(&b, "\n-Services%s\n", dashes(rule))
	for _, service := range s.Services {
		b.WriteString(plain.Line(serviceRow(service, columns, c.Verbose)) + "\n")
	}
	b.WriteString(dashes(rule) + "\n")
	return b.String()
}

func serviceRow(s api.Service, columns []column, verbose bool) string {
	row := fmt.Sprintf("%-32s %-20s %-20s ", s.Name, s.Desired, s.State)
	for _, col := range columns {
		row += fmt.Sprintf("%-*s", col.width, col.value(s))
	}
	row += fmt.Sprintf("%-10s ", s.Status)
	if verbose {
		row += fmt.Sprintf("%20s", s.Condition)
	}
	return row
}

func dashes(n int) string { return strings.Repeat("-", n) }

func pid(s api.Service) string {
	if s.PID <= 0 {
		return ""
	}
	return strconv.Itoa(s.PID)
}

// processName is the kernel's name for the process, or the script's if that is just "python".
func processName(s api.Service) string {
	const kernelLimit = 15
	comm, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", s.PID))
	if err != nil {
		return ""
	}
	name := strings.TrimSuffix(string(comm), "\n")
	if name != "python" && len(name) < kernelLimit {
		return name
	}
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.PID))
	args := strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	if name == "python" && len(args) > 1 {
		return path.Base(args[1])
	}
	if whole := path.Base(args[0]); strings.HasPrefix(whole, name) {
		return whole
	}
	return name
}
