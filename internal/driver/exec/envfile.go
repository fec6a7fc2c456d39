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

// parseEnv reads NAME=value lines. It expands nothing. Its errors start with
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
	text = text[len(match[0]):]
	var value string
	if quoted := strings.TrimLeft(text, " \t"); strings.HasPrefix(quoted, `"`) || strings.HasPrefix(quoted, "'") {
		value, text, err = unquote(quoted)
		if err != nil {
			return "", "", err
		}
		text, rest, _ = strings.Cut(text, "\n")
		if uncomment(text) != "" {
			return "", "", errors.New("text follows the closing quote; put the whole value in quotes")
		}
	} else {
		text, rest, _ = strings.Cut(text, "\n")
		value = uncomment(text)
		if strings.HasSuffix(value, `\`) {
			return "", "", errors.New("the line ends in a backslash; put the value in quotes")
		}
	}
	if strings.Contains(value, "\x00") {
		return "", "", errors.New("the value holds a NUL byte")
	}
	return match[1] + "=" + value, rest, nil
}

// uncomment drops the space around a value, and a comment that follows a space.
func uncomment(line string) string {
	line, _, _ = strings.Cut(line, " #")
	line, _, _ = strings.Cut(line, "\t#")
	return strings.Trim(line, " \t")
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
