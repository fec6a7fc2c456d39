package exec

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"smd/internal/text/textfile"
)

func TestEnvironmentFileAsPeopleSaveIt(t *testing.T) {
	want := []string{"A=1", "B=two words"}
	for name, text := range map[string]string{
		"plain":    "A=1\nB=two words\n",
		"windows":  "\ufeffA=1\r\nB=two words\r\n",
		"old mac":  "A=1\rB=two words",
		"spacing":  "\n  A = 1  \n\n\tB=\ttwo words\t\n",
		"comments": "# note\n; note\nA=1 # note\nB='two words' # note",
		"shell":    "export A=\"1\"\nexport  B=\"two \\\nwords\"\n",
		"utf-16":   "\xff\xfe" + strings.Join(strings.Split("A=1\r\nB=two words", ""), "\x00") + "\x00",
	} {
		if got, err := parseEnv(textfile.Decode([]byte(text))); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestEnvironmentValuesAreTakenLiterally(t *testing.T) {
	got, err := parseEnv("A=a#b=$c\nB=\"x\\\"\n#y\\n\"\nC=\nD='\\'")
	if want := []string{"A=a#b=$c", "B=x\"\n#y\\n", "C=", `D=\`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

// agreed holds values that sh and systemd read alike, with what they make of them.
var agreed = map[string]string{
	`a\ b`: "a b", "a\\\nb": "ab", "-x\\ \\\n-y": "-x -y", `a\\b`: `a\b`, `a\ `: "a ", `\#a`: "#a", `#a`: "#a", `\"a\"`: `"a"`,
	`"a"b`: "ab", `'a'"b"c`: "abc", `\$HOME`: "$HOME",
}

func TestEnvironmentValuesAreReadAsShReadsThem(t *testing.T) {
	for written, want := range agreed {
		text := "V=" + written + "\nW=1\n"
		out, err := exec.Command("sh", "-c", text+`printf %s "$V"`).Output()
		if err != nil || string(out) != want {
			t.Fatalf("sh reads %s as %q (%v)", written, out, err)
		}
		if got, err := parseEnv(text); err != nil || !slices.Equal(got, []string{"V=" + want, "W=1"}) {
			t.Errorf("%s: got %q, %v", written, got, err)
		}
	}
}

func TestAContinuedLineKeepsItsSpaces(t *testing.T) {
	got, err := parseEnv("OPTS=-a \\\r\n  -b # note\r\nB= # none\n")
	if want := []string{"OPTS=-a   -b", "B="}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEnvironmentErrorsNameTheLineAndNoValue(t *testing.T) {
	for _, line := range []string{"hunter2", "B='hunter2", `B="a" hunter2`, "1B=hunter2", "B=hunter2\x00", "B=hunter2\\"} {
		_, err := parseEnv("A='1\r\n2'\r\n" + line)
		if err == nil || !strings.HasPrefix(err.Error(), "3: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func FuzzEnvironmentFile(f *testing.F) {
	f.Add([]byte("export A=\"1\\\"\" # c\r\nB='2'"))
	f.Fuzz(func(t *testing.T, data []byte) {
		vars, _ := parseEnv(textfile.Decode(data))
		for _, v := range vars {
			if strings.Index(v, "=") < 1 || strings.Contains(v, "\x00") {
				t.Errorf("%q is no variable", v)
			}
		}
	})
}
