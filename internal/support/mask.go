package support

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"smd/internal/config"
)

const (
	masked = "***"
	// A value shorter than minSecret would match all over a log. One of likelySecret
	// or more is masked whatever its name, unless it is a path.
	minSecret, likelySecret = 4, 12
	secretWord              = `(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|(?:api|access|private|auth)[_-]?key|community)`
)

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|credential|key|auth|community`)
	secretFlag = regexp.MustCompile(`(?i)^--?[\w-]*` + secretWord + `$`)
	// In each of these, what follows the first group is a secret.
	secretShapes = []*regexp.Regexp{
		regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)`),
		regexp.MustCompile(`(?i)((?:bearer|authorization["']?:\s*["']?basic)\s+)[\w.~+/=-]{6,}`),
		regexp.MustCompile(`(?i)(` + secretWord + `["']?[ \t]*[=:][ \t]*|--[\w-]*` + secretWord + `[ \t]+)(?:"[^"\n]*"|'[^'\n]*'|[^\s&]+)`),
	}
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)[^\s/]+@`)
)

// A Masker hides the secrets that a config names, and whatever else looks like one.
type Masker struct {
	secrets  []string
	replacer *strings.Replacer
}

// NewMasker learns the secrets in configs, and in the files on this machine that they name.
func NewMasker(configs ...*config.Config) *Masker {
	m := &Masker{}
	for _, cfg := range configs {
		for _, node := range cfg.Nodes {
			if tree, err := toTree(cfg.ForNode(node.Name)); err == nil {
				walk(tree, nil, m.learn)
			}
		}
	}
	// The longest first, so that no secret leaves the rest of a longer one in sight.
	slices.SortFunc(m.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, secret := range slices.Compact(m.secrets) {
		pairs = append(pairs, secret, masked)
	}
	m.replacer = strings.NewReplacer(pairs...)
	return m
}

// A place is the last two keys on the way to a string. In a list, the second is the item before.
type place []string

func (p place) table() string { return p[max(0, len(p)-2)] }
func (p place) key() string   { return p[len(p)-1] }

func (p place) private() bool {
	return slices.Contains([]string{"Env", "Params", "Meta", "Vars"}, p.table())
}

func (m *Masker) learn(at place, value string) string {
	switch {
	case at.private():
		m.learnVariable(at.key(), value)
	case at.table() == "ParamFiles" || at.key() == "PasswordFile":
		m.add(strings.TrimSpace(readSmall(value)))
	case at.key() == "EnvFile":
		for line := range strings.Lines(readSmall(value)) {
			if name, value, ok := strings.Cut(line, "="); ok {
				m.learnVariable(name, strings.Trim(strings.TrimSpace(value), `"'`))
			}
		}
	case secretFlag.MatchString(at.key()):
		m.add(value)
	default:
		if flag, value, ok := strings.Cut(value, "="); ok && secretFlag.MatchString(flag) {
			m.add(value)
		}
	}
	if match := urlPassword.FindStringSubmatch(value); match != nil {
		m.add(strings.TrimSuffix(strings.TrimPrefix(match[0], match[1]), "@"))
	}
	return value
}

func (m *Masker) learnVariable(name, value string) {
	if secretName.MatchString(name) || (len(value) >= likelySecret && !strings.HasPrefix(value, "/")) {
		m.add(value)
	}
}

// add takes each line by itself, since output is kept line by line.
func (m *Masker) add(secret string) {
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= minSecret {
			m.secrets = append(m.secrets, line)
		}
	}
}

// readSmall gives "" for a file that this machine or this user lacks.
func readSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
	return strings.TrimPrefix(string(data), "\ufeff")
}

// Text masks a text.
func (m *Masker) Text(s string) string {
	s = urlPassword.ReplaceAllString(m.replacer.Replace(s), "${1}"+masked+"@")
	for _, shape := range secretShapes {
		s = shape.ReplaceAllString(s, "${1}"+masked)
	}
	return s
}

// JSON encodes a value with each string masked. In a config, every environment value and parameter is.
func (m *Masker) JSON(value any) ([]byte, error) {
	tree, err := toTree(value)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(walk(tree, nil, func(at place, s string) string {
		if at.private() || secretFlag.MatchString(at.key()) {
			return masked
		}
		return m.Text(s)
	}), "", "  ")
}

func toTree(value any) (tree any, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.UseNumber()
	err = dec.Decode(&tree)
	return tree, err
}

// walk replaces each string in decoded JSON.
func walk(tree any, at place, visit func(place, string) string) any {
	if at == nil {
		at = place{""}
	}
	switch v := tree.(type) {
	case string:
		return visit(at, v)
	case map[string]any:
		for key, item := range v {
			v[key] = walk(item, place{at.key(), key}, visit)
		}
	case []any:
		before := ""
		for i, item := range v {
			v[i] = walk(item, place{at.key(), before}, visit)
			before, _ = item.(string)
		}
	}
	return tree
}
