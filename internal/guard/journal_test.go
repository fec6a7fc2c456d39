package guard

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"smd/internal/driver"
)

// No writer runs here, so each write is slow.
func TestASlowWriteOfTheJournalCountsAsTheLastOneDid(t *testing.T) {
	j := newJournal(home(t.TempDir()))
	for _, last := range []error{nil, unix.ENOSPC} {
		j.lost = last
		if got := j.await(j.add(driver.Unit{})); !errors.Is(got, last) {
			t.Errorf("after a write that gave %v, a slow one gave %v", last, got)
		}
	}
}
