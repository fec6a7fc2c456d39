package watchdog

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// machine finds out what a device's ioctls do not tell.
type machine struct {
	files     fs.FS
	kernelLog func() string
}

const (
	// firstDevice is the number of /dev/watchdog, which is another name for watchdog0 if there is one.
	firstDevice = "10:130"
	// softdogRebootDelay is how long softdog lets an orderly reboot take.
	softdogRebootDelay = time.Minute
)

func (m machine) read(path string) string {
	data, _ := fs.ReadFile(m.files, path)
	return strings.TrimSpace(string(data))
}

// number is the same for all names of one device.
func (m machine) number(device uint64) string {
	number := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	if own := m.read("sys/class/watchdog/watchdog0/dev"); number == firstDevice && own != "" {
		return own
	}
	return number
}

// describe returns all facts but the timeouts.
func (m machine) describe(identity string, options uint32, device uint64) Facts {
	f := Facts{
		Identity:   identity,
		MagicClose: options&unix.WDIOF_MAGICCLOSE != 0,
		NoWayOut:   m.read("sys/dev/char/"+m.number(device)+"/nowayout") == "1",
	}
	if options&unix.WDIOF_ALARMONLY != 0 {
		f.NoReset = "its driver, which only raises an alarm"
	}
	switch identity {
	case "IPMI":
		// This driver declares no options, but stays armed after a plain close.
		f.MagicClose = true
		if m.read("sys/module/ipmi_watchdog/parameters/action") == "none" {
			f.NoReset = "ipmi_watchdog's action=none"
		}
	case "Software Watchdog":
		parameters := m.softdogParameters()
		if value := parameters["soft_noboot"]; value != "" && value != "0" {
			f.NoReset = "softdog's soft_noboot"
		}
		if value := parameters["soft_reboot_cmd"]; value != "" && value != "<not" {
			f.Delay = softdogRebootDelay
		}
	}
	return f
}

// softdogParameters are not in sysfs. The module logs them as it loads, with "<not set>" for
// a missing one. Once the log has lost that, the options that it is loaded with must do.
func (m machine) softdogParameters() map[string]string {
	var words []string
	for _, dir := range []string{"lib", "usr/lib", "usr/local/lib", "run", "etc"} {
		files, _ := fs.Glob(m.files, dir+"/modprobe.d/*.conf")
		for _, file := range files {
			for line := range strings.Lines(m.read(file)) {
				if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "options" && fields[1] == "softdog" {
					words = append(words, fields[2:]...)
				}
			}
		}
	}
	for word := range strings.FieldsSeq(m.read("proc/cmdline")) {
		if option, found := strings.CutPrefix(word, "softdog."); found {
			words = append(words, option)
		}
	}
	for line := range strings.Lines(m.kernelLog()) {
		if _, said, found := strings.Cut(line, "softdog: "); found {
			words = append(words, strings.Fields(said)...)
		}
	}
	// Of two values for a name, the later counts.
	parameters := map[string]string{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		parameters[strings.ReplaceAll(name, "-", "_")] = value
	}
	return parameters
}
