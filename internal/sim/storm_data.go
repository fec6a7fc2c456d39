package sim

import (
	"fmt"
	"strings"
	"time"
)

// randomDataFault draws a way for the copies of a database to drift apart, often with the death that makes it matter.
func (w *World) randomDataFault(n *Node) []string {
	line := fmt.Sprintf
	name := pick(w, w.Config.Promotables()...).Name
	other := pick(w, w.Config.Controllers()...)
	while := "wait " + w.between(0, 40*time.Second).String()
	calm := []string{
		"heal", "thaw all", "thaw-guard all", "slow-disk all 0s", "habit all " + name + " well", "start all", "wait 10s", "start all",
		line("smd %s service start %s", other, name), line("smd %s service manage %s", other, name), "smd " + other + " resume", "wait 40s",
	}
	lines := pick(w,
		calm,
		[]string{line("habit %s %s well", other, name), while},
		[]string{line("habit %s %s lags %s", other, name, w.between(0, 30*time.Second)), while, "crash " + n.Name},
		[]string{line("habit %s %s deaf", other, name), while, pick(w, "crash "+n.Name, "smd "+other+" swact --force")},
		[]string{line("habit %s %s fails-to-promote", other, name), "smd " + other + " swact --to " + other},
		[]string{"crash " + other, while, "crash " + n.Name, "start " + other, while},
		[]string{line("kill %s %s", other, name), "crash " + n.Name},
		[]string{line("habit %s %s no-position", n.Name, name), line("habit %s %s deaf", other, name), while},
		[]string{
			line("habit %s app stops-in 25s", n.Name),
			pick(w, "smd "+other+" swact", "smd "+other+" service stop "+name, "smd "+other+" lock "+n.Name),
			pick(w, "crash "+other, "kill "+other+" "+name), while, "crash " + n.Name, "habit all app well",
		},
		[]string{"smd " + other + " config witness " + other, while, "crash " + n.Name, "start all", "wait 10s", "smd " + other + " config first"},
		append(calm, "forget "+other, "start "+other, "wait 30s"),
	)
	w.controllerRetired = w.controllerRetired || strings.Contains(lines[0], "config witness")
	return lines
}
