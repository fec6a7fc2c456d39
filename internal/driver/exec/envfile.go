package exec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"smd/internal/text/textfile"
)

const maxEnvFile = 256 << 10

var (
	assignment = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_]*)[ \t]*=`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func readEnvFile(path string) ([]string, error) {
	data, err := textfile.Read(path, maxEnvFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the environment file: %w", err)
	}
	vars, err := parseEnv(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return vars, nil
}

// parseEnv reads NAME=value lines, as sh and systemd do where they agree. It expands nothing. Its errors start with
// the line's number and quote nothing, since the file may hold secrets.
func parseEnv(text string) ([]string, error) {
	text = lineEnds.Replace(text)
	var vars []string
	for rest := text; ; {
		rest = strings.TrimLeft(rest, " \t\n\u00a0")
		if rest == "" {
			return vars, nil
		}
		if rest[0] == '#' || rest[0] == ';' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		v, next, err := parseAssignment(rest)
		if err != nil {
			return nil, fmt.Errorf("%d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		vars = append(vars, v)
		rest = next
	}
}

func parseAssignment(text string) (variable, rest string, err error) {
	match := assignment.FindStringSubmatch(text)
	if match == nil {
		return "", "", errors.New("expected NAME=value, with a name of letters, digits and _")
	}
	value, rest, err := parseValue(text[len(match[0]):])
	if err != nil {
		return "", "", err
	}
	if strings.Contains(value, "\x00") {
		return "", "", errors.New("the value holds a NUL byte")
	}
	return match[1] + "=" + value, rest, nil
}

// parseValue reads what follows the "=": any number of quoted parts, and then one without quotes.
// A quote in that last part is only a character to systemd, and has always been one here.
func parseValue(text string) (value, rest string, err error) {
	rest = text
	if trimmed := strings.TrimLeft(text, " \t"); !strings.HasPrefix(trimmed, "#") {
		rest = trimmed
	}
	quoted := false
	for strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "'") {
		var part string
		part, rest, err = unquote(rest)
		if err != nil {
			return "", "", err
		}
		value += part
		quoted = true
	}
	spaced := strings.IndexAny(rest, " \t") == 0
	part, rest, err := unescape(rest)
	if quoted && part != "" && (spaced || strings.ContainsAny(part, `"'`)) {
		return "", "", errors.New("text follows the closing quote; put the whole value in quotes")
	}
	return value + part, rest, err
}

// unescape reads up to the end of the line, less the space and the comment there.
// A backslash keeps the next character as it is, or joins the next line.
func unescape(text string) (value, rest string, err error) {
	var b []byte
	kept := 0 // the length without the space at the end
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' || c == '#' && kept < len(b):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(b[:kept]), rest, nil
		case c == '\\' && i+1 == len(text):
			return "", "", errors.New("the file ends in a backslash; double it, or put the value in single quotes")
		case c == '\\':
			i++
			if text[i] != '\n' {
				b = append(b, text[i])
				kept = len(b)
			}
		case c == ' ' || c == '\t':
			b = append(b, c)
		default:
			b = append(b, c)
			kept = len(b)
		}
	}
	return string(b[:kept]), "", nil
}

// unquote reads a quoted value as a shell does. It may span lines.
func unquote(text string) (value, rest string, err error) {
	quote := text[0]
	var b strings.Builder
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			return b.String(), text[i+1:], nil
		case c == '\\' && quote == '"' && i+1 < len(text) && strings.IndexByte("\"\\$`\n", text[i+1]) >= 0:
			i++
			if text[i] != '\n' {
				b.WriteByte(text[i])
			}
		default:
			b.WriteByte(c)
		}
	}
	return "", "", errors.New("the quote is never closed")
}
