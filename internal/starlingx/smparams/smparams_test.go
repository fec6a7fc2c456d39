package smparams

import (
	"maps"
	"strings"
	"testing"
)

func TestListsAreReadFromTheRight(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"":                          {},
		"options=rw,sync,fsid=0":    {"options": "rw,sync", "fsid": "0"},
		"url=http://k:5000/v3, ":    {"url": "http://k:5000/v3, "},
		"a=left,a=right":            {"a": "left"},
		"stray,a=,b=\"quoted\" ":    {"a": "", "b": "\"quoted\" "},
		"a=1, b=2":                  {"a": "1", "b": "2"},
		"clientspec=[fd00::]/64,x=": {"clientspec": "[fd00::]/64", "x": ""},
	} {
		if got, _ := Parse(text); !maps.Equal(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("options=rw,sync", "x,y")
	f.Add("=,=", ",")
	f.Fuzz(func(t *testing.T, text, value string) {
		params, rest := Parse(text)
		if strings.Contains(rest, "=") || !strings.HasPrefix(text, rest) || len(params) > strings.Count(text, "=") {
			t.Fatalf("%q gives %q and %q", text, params, rest)
		}
		if got, _ := Parse("key=" + value + ",last=1"); !strings.Contains(value, "=") && got["key"] != value {
			t.Fatalf("%q comes back as %q", value, got["key"])
		}
	})
}
