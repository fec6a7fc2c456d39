package watchdog

import (
	"os"
	"testing"
	"time"
)

func TestAKeeperCanBeFoundAllTheTimeUntilItsOwnDeviceIsWanted(t *testing.T) {
	const device = "/dev/zero" // it takes any write
	file, err := os.OpenFile(device, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := Keep(int(file.Fd()), "/bin/sh", false); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dismissKeeper(device) })
	await := func(kept bool) {
		t.Helper()
		for end := time.Now().Add(10 * time.Second); (len(keepersOf(device)) > 0) != kept; time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("the device has a keeper: %t", !kept)
			}
			if !kept {
				dismissKeeper(device) // as the guard does at each try
			}
		}
	}
	await(true)
	for range 50 {
		dismissKeeper(os.DevNull)
		if len(keepersOf(device)) == 0 {
			t.Fatal("the keeper cannot be found")
		}
		time.Sleep(2 * time.Millisecond)
	}
	await(false)
}
