package guard

import (
	"strings"
	"testing"
)

func TestTheDataDirectoryIsFoundHoweverItIsQuoted(t *testing.T) {
	for options, want := range map[string]string{
		"":                                    "",
		"--node a --data-dir":                 "",
		" --data-dir\t/srv/smd\r\n":           "/srv/smd",
		`--data-dir="/srv/my smd" --node a`:   "/srv/my smd",
		`--data-dir '/srv/a="b"'`:             `/srv/a="b"`,
		`--data-dir /old --data-dir /my\ smd`: "/my smd",
	} {
		if got := dataDirIn(options); got != want {
			t.Errorf("%q names %q, not %q", options, got, want)
		}
	}
}

func FuzzDataDirIn(f *testing.F) {
	f.Add(`/srv/my "smd"\`)
	f.Add("'\xff\n")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, dir string) {
		dataDirIn(dir) // any text is safe to read
		options := `--node a --data-dir="` + escape.Replace(dir) + `"`
		if got := dataDirIn(options); got != dir {
			t.Errorf("%q names %q, not %q", options, got, dir)
		}
	})
}
