//go:build chaos

package drivers

import (
	"testing"

	"smd/internal/driver"
)

func TestStopCommandThatRemovesTheWorkingDirectorySucceeds(t *testing.T) {
	const tidy = "[Service]\nType=exec\nWorkingDirectory=/run/scratch\nExecStart=/bin/sleep 600\nExecStop=/bin/rmdir /run/scratch\n"
	if !rerun(t, freezable(t, map[string]string{"tidy.service": tidy})) {
		return
	}
	d, s := armed(t), unit("tidy")
	sh(t, "mkdir /run/scratch")
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
}
