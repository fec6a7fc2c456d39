package rig

import (
	"encoding/json"
	"os"
	"testing"
)

// ShippedFile returns the path of a file of the repository that users get as it is, such
// as a script. The compiler's overlay does not reach those, so a mutant's is looked up here.
func ShippedFile(tb testing.TB, name string) string {
	tb.Helper()
	if path := os.Getenv("SMD_TEST_OVERLAY"); path != "" {
		text, err := os.ReadFile(path)
		check(tb, err)
		var overlay struct{ Replace map[string]string }
		check(tb, json.Unmarshal(text, &overlay))
		if broken, found := overlay.Replace[name]; found {
			return broken
		}
	}
	return RepoFile(tb, name)
}
