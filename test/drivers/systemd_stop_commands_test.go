//go:build chaos

package drivers

import (
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/test/rig"
)

const (
	endsWork  = "/bin/rm /run/work\n"
	runsImage = "[Service]\nExecStart=/run/docker run image\n"
)

// boxedUnit is rerun with fakeDocker and one unit, whose text is given.
func boxedUnit(t *testing.T, text string) (d *Daemon, s config.Service, inside bool) {
	t.Helper()
	if !rerun(t, freezable(t, map[string]string{"it.service": text})) {
		return nil, s, false
	}
	sh(t, fakeDocker)
	return armed(t), unit("it"), true
}

func crash(t *testing.T, d *Daemon) {
	t.Helper()
	sh(t, "systemctl kill --signal=KILL it")
	d.Event(wire.Ended)
}

func TestStopCommandThatCannotBeRunHasNotSucceeded(t *testing.T) {
	d, s, inside := boxedUnit(t, stays+"WorkingDirectory=/run/directory\nExecStart=/bin/touch /run/work\nExecStop=-"+endsWork)
	if !inside {
		return
	}
	sh(t, "mkdir /run/directory")
	d.Do(driver.Start, s, driver.Running)
	sh(t, "rmdir /run/directory")
	applyRemedy(t, d, s, "a command that never ran")
}

func TestOptionalStopCommandThatWasNeverInstalledBlocksNothing(t *testing.T) {
	d, s, inside := boxedUnit(t, works+"ExecStop=-/run/no-hook\nExecStop="+endsWork)
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	expectWorkEnded(t, d, "it", "a clean stop")
}

func TestStopCommandThatMayFailDoesNotSkipTheNext(t *testing.T) {
	d, s, inside := boxedUnit(t, works+"ExecStop=/bin/pkill -xf '/bin/sleep 600'\nExecStop="+endsWork)
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	crash(t, d)
	expectWorkEnded(t, d, "it", "a crash")
}

func TestStopCommandThatAKillReplacesNeedNotSucceed(t *testing.T) {
	d, s, inside := boxedUnit(t, works+"ExecReload=/bin/sleep 700\nExecStop=/bin/kill $MAINPID\nExecStopPost="+endsWork)
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	sh(t, "systemctl reload --no-block it")
	awaitWorker(t)
	d.Extend(0)
	expectWorkEnded(t, d, "it", "a lapse during a reload")
}

func TestStopCommandThatSmdRunsHasTheUnitsDirectories(t *testing.T) {
	d, s, inside := boxedUnit(t, works+"RuntimeDirectory=it\nWorkingDirectory=/run/it\nStateDirectory=it\nStateDirectoryMode=0700\n"+
		"ExecStop=/bin/sh -c 'test $$RUNTIME_DIRECTORY,$$STATE_DIRECTORY = /run/it,/var/lib/it && rm /run/work'\n")
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	crash(t, d)
	expectWorkEnded(t, d, "it", "systemd removed its directory")
	if mode := sh(t, "stat -c %a /var/lib/it"); mode != "700" || rig.Exists("/run/it") {
		t.Errorf("the state directory has the mode %s, or the runtime directory is left", mode)
	}
}

func TestStopCommandMayFailOnceSystemdsWatchdogHasEndedTheUnit(t *testing.T) {
	d, s, inside := boxedUnit(t, works+"WatchdogSec=1s\nWatchdogSignal=SIGKILL\nExecStop=/bin/sh -c 'rm /run/work; false'\n")
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	d.Event(wire.Ended)
	expectWorkEnded(t, d, "it", "the watchdog")
}

func TestStopCommandMustSucceedIfTheUnitOutlivesItsMainProcess(t *testing.T) {
	d, s, inside := boxedUnit(t, undoesWork+"ExitType=cgroup\nExecStart=/bin/sh -c 'sleep 700 &'\n")
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	Eventually(t, "the main process has ended", func() bool { return show(t, s, "MainPID") == "0" })
	sh(t, "touch /run/jammed; systemctl stop it || true")
	d.Event(wire.Ended)
	applyRemedy(t, d, s, "a failure under systemctl stop")
}

func TestCleanUpAfterAContainerIsNotItsStop(t *testing.T) {
	d, s, inside := boxedUnit(t, runsImage+"ExecStopPost=/bin/sh -c 'test ! -e /run/jammed && touch /run/tidied'\n")
	if !inside {
		return
	}
	// A client that ends its container at once could beat the kill.
	sh(t, "sed -i 's/; rm/; sleep 0.3; rm/' /run/docker")
	start := func() {
		d.Do(driver.Start, s, driver.Running)
		awaitWorker(t)
	}
	start()
	d.Extend(0)
	expectWorkEnded(t, d, "it", "a lapse")
	d.Arm()

	start()
	crash(t, d)
	applyRemedy(t, d, s, "a kill of the client")

	start()
	sh(t, "touch /run/jammed")
	applyRemedy(t, d, s, "a clean-up that failed")
}

func TestContainerThatIsRemovedByForceOutlivesNoClient(t *testing.T) {
	d, s, inside := boxedUnit(t, runsImage+"ExecStopPost=/run/engine/docker rm -f it\n")
	if !inside {
		return
	}
	sh(t, `mkdir /run/engine; printf '#!/bin/sh\nrm -f /run/work\n' >/run/engine/docker; chmod +x /run/engine/docker`)
	d.Do(driver.Start, s, driver.Running)
	awaitWorker(t)
	crash(t, d)
	expectWorkEnded(t, d, "it", "a kill of the client")
}

func TestWrapperThatHidesTheKillOfItsClientOwesItsStop(t *testing.T) {
	d, s, inside := boxedUnit(t, wraps)
	if !inside {
		return
	}
	d.Do(driver.Start, s, driver.Running)
	awaitWorker(t)
	sh(t, "kill -KILL $(pgrep -P "+show(t, s, "MainPID")+")")
	d.Event(wire.Ended)
	applyRemedy(t, d, s, "a hidden kill")
}

func TestWrappedClientIsStoppedByItsUnitsOwnSignal(t *testing.T) {
	d, s, inside := boxedUnit(t, wraps+"KillSignal=SIGHUP\n")
	if !inside {
		return
	}
	sh(t, "sed -i s/TERM/HUP/g /run/docker")
	d.Do(driver.Start, s, driver.Running)
	awaitWorker(t)
	expectWorkEnded(t, d, "it", "a clean stop")
}

func TestWorkThatNoSignalReachesIsRefusedOrOwesItsStop(t *testing.T) {
	for name, text := range map[string]string{
		"bare":     "[Service]\nExecStart=/usr/bin/systemd-run /bin/sleep 700\n",
		"scope":    "[Service]\nExecStart=/usr/bin/systemd-run --scope /bin/sh -c 'sleep 700 & wait'\n",
		"before":   "[Service]\nExecStartPre=/run/docker run -d image\nExecStart=/bin/sleep 600\n",
		"joined":   "[Service]\nExecStart=/run/docker run -dp 80:80 image\n",
		"spaces":   "[Service]\nExecStart=/run/docker run -e 'OPTIONS=a b' -d image\n",
		"compose":  "[Service]\nExecStart=/run/docker compose up web -d\n",
		"wait":     "[Service]\nExecStart=/run/docker compose up --wait\n",
		"variable": stays + "Environment=OPTIONS=-d\nExecStart=/run/docker run $OPTIONS image\n",
	} {
		t.Run(name, func(t *testing.T) {
			d, s, inside := boxedUnit(t, text)
			if !inside {
				return
			}
			sh(t, `printf '#!/bin/sh\ntouch /run/work\n' >/run/docker`)
			if r := d.Try(driver.Start, s); r.Hopeless && strings.Contains(r.Reason, "ExecStop=") {
				return
			}
			Eventually(t, "it works", func() bool { return rig.Exists("/run/work") || workers(t) > 0 })
			applyRemedy(t, d, s, "the end of its client")
		})
	}
}
