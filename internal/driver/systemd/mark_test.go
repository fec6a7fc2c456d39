package systemd

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"smd/internal/sys/proc"
)

func TestManyUnitsShareOneReadingOfTheDropIns(t *testing.T) {
	const units = 100
	name := func(i int) string { return fmt.Sprint("unit", i, ".service") }
	for _, who := range []string{"a sweep", "a guard with its first config"} {
		t.Run(who, func(t *testing.T) {
			read, services := readMarks, configured.Swap(nil)
			t.Cleanup(func() {
				readMarks = read
				configured.Store(services)
				marks.byUnit.Clear()
				marks.current = false
			})
			if who != "a sweep" {
				Declare(nil)
			}
			var readings atomic.Int32
			var asking, done sync.WaitGroup
			asking.Add(units)
			readMarks = func() {
				readings.Add(1)
				asking.Wait()
				for i := 0; i < units && who == "a sweep"; i++ {
					marks.byUnit.Store(name(i), proc.UnitMark(name(i), nil))
				}
			}
			for i := range units {
				done.Go(func() {
					asking.Done()
					markOf(name(i))
				})
			}
			done.Wait()
			if n := readings.Load(); n != 1 {
				t.Errorf("the drop-ins were read %d times", n)
			}
		})
	}
}
