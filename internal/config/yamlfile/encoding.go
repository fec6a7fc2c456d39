package yamlfile

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// maxEncoded is the size of the longest text in the widest encoding.
const maxEncoded = 4 * (MaxSize + 1)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode sets Source from the file's bytes.
func (f *File) decode(data []byte) bool {
	tooLong := len(data) > maxEncoded
	if enc := detect(data); enc != nil && !tooLong {
		var err error
		if data, err = enc.NewDecoder().Bytes(data); err != nil {
			f.Errorf(1, "cannot decode the file: %v; save it as UTF-8", err)
			return false
		}
	}
	// Some editors end a file with Ctrl-Z.
	f.Source = lineEnds.Replace(strings.TrimSuffix(strings.TrimLeft(string(data), "\ufeff"), "\x1a"))
	if tooLong || len(f.Source) > MaxSize {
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

// detect tells UTF-16 and UTF-32 from their first bytes, as the YAML specification does.
func detect(b []byte) encoding.Encoding {
	b = append(bytes.Clone(b[:min(len(b), 4)]), 1, 1, 1, 1)
	switch {
	case b[0] == 0 && b[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case b[2] == 0 && b[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case b[0] == 0 || b[0] == 0xfe && b[1] == 0xff:
		return utf16.UTF16(utf16.BigEndian, utf16.UseBOM)
	case b[1] == 0 || b[0] == 0xff && b[1] == 0xfe:
		return utf16.UTF16(utf16.LittleEndian, utf16.UseBOM)
	}
	return nil
}

func checkLine(line string) string {
	if !utf8.ValidString(line) {
		return "this line is not UTF-8; save the file as UTF-8"
	}
	if strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return "this line holds a control character; is this a text file?"
	}
	return ""
}
