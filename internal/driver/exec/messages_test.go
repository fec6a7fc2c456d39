package exec

import (
	"strings"
	"testing"
	"unicode/utf8"

	"smd/internal/text/plain"
)

func FuzzMessage(f *testing.F) {
	f.Add("READY=1\nMAINPID=12\nSTATUS=a=b\nEXTEND_TIMEOUT_USEC=18446744073709551615")
	f.Add("MAINPID=-1\nSTATUS=" + strings.Repeat("é", 101) + "\x1b")
	f.Fuzz(func(t *testing.T, text string) {
		m := parseMessage(text)
		if m.mainPID < 0 || m.extend < 0 {
			t.Errorf("got %+v", m)
		}
		if m.status != nil && (!utf8.ValidString(*m.status) || strings.ContainsFunc(*m.status, plain.Unsafe)) {
			t.Errorf("the status is %q", *m.status)
		}
	})
}
