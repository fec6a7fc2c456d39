package exec

import (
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

func TestEnvironmentErrorsNameTheLineAndNoValue(t *testing.T) {
	for _, line := range []string{"hunter2", "B='hunter2", `B="a"hunter2`, "1B=hunter2", "B=hunter2\x00", "B=hunter2\\"} {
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
