package core

import (
	"fmt"
	"testing"
)

func playAll(t *testing.T, scripts map[string]string) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) { newShell(t, Options{}).play(script) })
	}
}

func TestQueue(t *testing.T) {
	playAll(t, map[string]string{
		"a promotion does not wait for a reload": `
			start drbd         => run start drbd
			done drbd running  => ok start drbd
			reload drbd        => run reload drbd
			promote drbd       => cancel drbd
			done drbd failed   => refuse reload drbd (the service is being promoted); run promote drbd`,
		"a repeated request joins the first": `
			start db        => run start db
			start db
			done db running => ok start db; ok start db`,
		"actions on one service take turns": `
			probe db        => run probe db
			start db
			start vip       => run start vip
			done db absent  => ok probe db; run start db`,
		"a stop cuts a start short": `
			start db        => run start db
			stop db         => cancel db
			done db failed  => refuse start db (a stop cut the start short); run stop db`,
		"a stop waits for the start of an agent": `
			start fs        => run start fs
			stop fs
			done fs running => ok start fs; run stop fs`,
		"only a promotable service is promoted": `
			promote fs      => refuse promote fs (cannot promote fs)`,
		"the next daemon gets no reply that was meant for the last": `
			start db        => run start db
			disconnect
			connect
			hello db        => epoch 1  start
			start db
			done db running => ok start db`,
	})
}

func TestEndOfAService(t *testing.T) {
	playAll(t, map[string]string{
		"is told once": `
			up db
			ends db         => ended db
			ends db`,
		"keeps its epoch for the next daemon": `
			up db
			ends db         => ended db
			hello db        => epoch 1 absent
			upgrade
			hello db        => epoch 1 absent`,
		"follows the reply to its start": `
			start db        => run start db
			ends db
			done db running => ok start db; ended db`,
		"is no news during a stop": `
			up db
			stop db         => run stop db
			ends db
			done db absent  => ok stop db
			hello db        => not held`,
		"does not wait for a probe": `
			up fs
			probe fs        => run probe fs
			ends fs         => ended fs; cancel fs
			done fs running => refuse probe fs (the service has ended meanwhile)`,
	})
}

func TestDeadline(t *testing.T) {
	playAll(t, map[string]string{
		"a grant moves it": `
			up db
			wait 1999ms
			extend          => ok extend
			wait 1999ms
			wait 1ms        => lapsed; kill db`,
		"it comes before a late grant": `
			up db
			freeze 2s
			extend          => lapsed; kill db; refuse extend (the lease has lapsed)`,
		"a later epoch elsewhere brings it forward": `
			up db
			hears-epoch 1
			hears-epoch 2   => lapsed; kill db
			extend          => refuse extend (the lease has lapsed)`,
		"it spares what has no domain": `
			up ldap
			wait 2s         => lapsed
			start db        => refuse start db (the lease has lapsed)
			start drbd      => run start drbd`,
		"a kill overtakes a slow start, and a stop follows both": `
			start db        => run start db
			may-proceed db  => <nil>
			wait 2s         => lapsed; cancel db; kill db
			may-proceed db  => the lease has lapsed
			killed db
			done db running => refuse start db (the lease has lapsed); run stop db`,
		"a kill overtakes a slow stop": `
			up db
			stop db         => run stop db
			wait 2s         => lapsed; kill db`,
		"a start that waits is judged at its turn": `
			probe db        => run probe db
			start db
			wait 2s         => lapsed
			done db absent  => ok probe db; refuse start db (the lease has lapsed)`,
		"it holds through an upgrade": `
			up db
			upgrade
			wait 2s         => lapsed; kill db`,
		"no upgrade begins near it, or during an action": `
			start db        => run start db
			upgrade         => busy
			done db running => ok start db
			wait 1500ms
			upgrade         => busy`,
	})
}

func TestEviction(t *testing.T) {
	playAll(t, map[string]string{
		"kills come first, then agents in reverse order": `
			up drbd
			up fs
			up db
			up vip
			disarm            => kill vip; kill db
			killed db         => run stop db
			killed vip        => run stop vip
			done db absent
			done vip absent   => run stop fs
			done fs absent    => run demote drbd
			done drbd running => ok disarm
			stop db           => ok stop db
			start db          => refuse start db (the guard is not armed for epoch 1 of domain main)
			arm               => refuse arm (epoch 1 of domain main is closed)`,
		"a failed demote leads to a stop": `
			up drbd
			disarm            => run demote drbd
			done drbd failed  => run stop drbd
			done drbd absent  => ok disarm`,
		"a failed stop is reported": `
			up fs
			disarm            => run stop fs
			done fs failed    => fail disarm (cannot stop fs: busy)`,
		"what is left starts in no new epoch": `
			up db
			wait 2s           => lapsed; kill db
			killed db         => run stop db
			done db failed
			new-lease
			start db          => refuse start db (db is left from a closed epoch; stop it first)`,
		"it spares an agent that has started again in a new epoch": `
			up fs
			up db
			wait 2s           => lapsed; kill db
			new-lease
			up fs
			killed db         => run stop db
			done db absent`,
		"the next guard undoes the agents": `
			up drbd
			up fs
			up vip
			up db
			replace swept     => run stop fs
			done fs absent    => run demote drbd`,
		"the next guard takes on what the sweep did not end": `
			up vip
			replace           => kill vip`,
	})
}

func TestWatchdog(t *testing.T) {
	playAll(t, map[string]string{
		"it starves until a probe confirms the stop": `
			configure dog     => ok configure dog
			up fs
			watchdog          => feed
			wait 2s           => lapsed; run stop fs
			watchdog          => starve
			done fs absent    => run probe fs
			watchdog          => starve
			done fs absent
			watchdog          => feed`,
		"a new lease does not feed it after a false stop": `
			configure dog     => ok configure dog
			up fs
			wait 2s           => lapsed; run stop fs
			done fs absent    => run probe fs
			done fs running
			new-lease
			watchdog          => starve
			upgrade
			watchdog          => starve`,
		"a new guard does not feed it after a false stop": `
			configure dog     => ok configure dog
			up fs
			wait 2s           => lapsed; run stop fs
			done fs absent    => run probe fs
			done fs running
			replace swept     => run stop fs
			watchdog          => starve`,
		"a new guard does not feed it while a process of the last one lives": `
			up db
			replace survivors
			watchdog          => starve
			survivors-gone
			watchdog          => feed`,
		"the daemon hears of each setting and each change, once": `
			configure dog     => ok configure dog
			armed dog         => protected dog 1m0s
			armed dog
			protection        => dog 1m0s
			configure dog     => ok configure dog
			armed dog         => protected dog 1m0s
			cannot-arm dog    => protected dog 0s missing
			armed dog         => protected dog 1m0s
			upgrade
			armed dog         => protected dog 1m0s`,
		"a setting that is on its way out does not count": `
			configure dog     => ok configure dog
			armed dog         => protected dog 1m0s
			configure other   => ok configure other
			armed dog
			protection        => dog 0s
			armed other       => protected other 1m0s`,
	})
}

func TestTasks(t *testing.T) {
	playAll(t, map[string]string{
		"one ID runs once until it is forgotten": `
			task a             => start task a
			task a
			task-done a        => ok task a; ok task a
			upgrade
			task a             => ok task a
			forget a           => ok forget a
			task a             => start task a`,
		"forgetting waits for the end": `
			task a             => start task a
			forget a           => kill task a
			upgrade            => busy
			task-done a killed => refuse task a (the task was cancelled); ok forget a`,
		"a lapse kills those of the session": `
			task a             => start task a
			free-task b        => start task b
			wait 2s            => lapsed; kill task a
			task-done a killed => refuse task a (the lease has lapsed)
			task c             => refuse task c (the lease has lapsed)`,
		"so does a new session": `
			task a             => start task a
			disarm             => ok disarm
			new-lease
			task-done a killed => refuse task a (the lease has lapsed)`,
	})
}

func TestTheOldestResultMakesWayForATask(t *testing.T) {
	s := newShell(t, Options{})
	for i := range maxTasks {
		s.do(fmt.Sprint("task ", i))
	}
	s.play(`
		task new    => refuse task new (256 tasks are running already)
		task-done 7 => ok task 7
		task-done 3 => ok task 3
		task new    => start task new
		task 7      => ok task 7
		task 3      => start task 3`)
}

func TestShutdown(t *testing.T) {
	playAll(t, map[string]string{
		"tasks end first, then services in reverse order": `
			up ldap
			up drbd
			task a             => start task a
			quit               => kill task a
			start db           => refuse start db (the guard is stopping everything)
			task-done a killed => refuse task a (the guard is stopping everything); run demote drbd
			done drbd running  => run stop drbd
			done drbd absent   => run stop ldap
			done ldap failed   => fail quit (cannot stop ldap: busy); exit <nil>`,
		"a guard without a daemon gives up": `
			up ldap
			disconnect
			wait 29s
			connect
			wait 1m
			disconnect
			wait 29s
			wait 1s            => run stop ldap
			done ldap failed   => exit cannot stop ldap: busy`,
		"a signal waits for the daemon to go": `
			signal             => leaving
			disconnect         => exit <nil>`,
		"a second signal does not wait": `
			signal             => leaving
			signal             => exit <nil>`,
		"the wait allows for each stop, and the deadline holds meanwhile": `
			up db
			signal             => leaving
			wait 39s           => lapsed; kill db
			killed db          => run stop db
			done db absent
			wait 1s            => exit <nil>`,
	})
}

func TestAPersistentGuardWaitsForTheNextDaemon(t *testing.T) {
	newShell(t, Options{Persistent: true}).play(`
		up ldap
		disconnect
		wait 30s         => run stop ldap
		done ldap absent
		connect
		hello ldap       => not held
		start ldap       => run start ldap`)
}
