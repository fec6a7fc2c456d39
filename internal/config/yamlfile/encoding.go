package yamlfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"smd/internal/text/textfile"
)

// maxEncoded is the size of the longest text in UTF-16, with its byte order mark.
const maxEncoded = 2 * (MaxSize + 1)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode sets Source from the file's bytes.
func (f *File) decode(data []byte) bool {
	f.Source = lineEnds.Replace(textfile.Decode(data))
	if len(data) > maxEncoded || len(f.Source) > MaxSize {
		f.Errorf(1, "the file is larger than the limit of %d MiB", MaxSize>>20)
		return false
	}
	for i, line := range strings.Split(f.Source, "\n") {
		if fault := checkLine(line); fault != "" {
			f.Errorf(i+1, "%s", fault)
			return false
		}
	}
	return true
}

func checkLine(line string) string {
	if !utf8.ValidString(line) {
		return "this line is not UTF-8; save the file as UTF-8"
	}
	if strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return "this line holds a control character; save the file as text in UTF-8"
	}
	return ""
}
