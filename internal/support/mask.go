package support

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/text/textfile"
)

const (
	masked = "***"
	// A value shorter than minSecret would match all over a log.
	minSecret  = 4
	secretWord = `(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|(?:api|access|private|auth)[_-]?key|community)`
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
	// Each of these has a secret between its two groups.
	credentialShapes = []*regexp.Regexp{
		// The password of a URL, or a token in place of its user.
		regexp.MustCompile(`(://[^\s:/@]*:|://)[^\s/]+(@)`),
		// A data source name, as user:password@tcp(db)/name.
		regexp.MustCompile(`((?:^|[\s"'=(\[,])[\w.-]+:)[^\s/]\S*(@)`),
		// A value in a URL's query.
		regexp.MustCompile(`([?&][\w.-]+=)[^\s&"']+()`),
	}
	// urlToken is a part of a URL's path that is long enough to be a key, as a webhook's is.
	urlToken = regexp.MustCompile(`/[\w:=+-]{16,}`)
	urlPath  = regexp.MustCompile(`(://[^\s/]+)(/\S*)`)
)

// A Masker hides the secrets that a config names, and whatever else looks like one.
type Masker struct {
	// names are the cluster's own, which the status shows anyway.
	names    map[string]bool
	secrets  []string
	replacer *strings.Replacer
}

// NewMasker learns the secrets in configs, and in the files on this machine that they name.
func NewMasker(configs ...*config.Config) *Masker {
	m := &Masker{names: map[string]bool{}}
	for _, cfg := range configs {
		m.learnNames(cfg)
	}
	for _, cfg := range configs {
		for _, node := range cfg.Nodes {
			if tree, err := toTree(cfg.ForNode(node.Name)); err == nil {
				walk(tree, place{}, m.learn)
			}
		}
	}
	m.compile()
	return m
}

func (m *Masker) learnNames(cfg *config.Config) {
	m.names[cfg.Cluster] = true
	for _, node := range cfg.NodeNames() {
		m.names[node] = true
	}
	for s := range cfg.Services() {
		m.names[s.Name] = true
		m.names[s.Group] = true
		m.names[s.Domain] = true
	}
}

// LearnPlan learns the arguments of a strategy's commands.
func (m *Masker) LearnPlan(s api.Strategy) {
	if tree, err := toTree(s.Steps); err == nil {
		walk(tree, place{}, m.learn)
	}
	m.compile()
}

func (m *Masker) compile() {
	// The longest first, so that no secret leaves the rest of a longer one in sight.
	slices.SortFunc(m.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	m.secrets = slices.Compact(m.secrets)
	var pairs []string
	for _, secret := range m.secrets {
		pairs = append(pairs, secret, masked)
	}
	m.replacer = strings.NewReplacer(pairs...)
}

// A place is the last two keys on the way to a string.
type place struct {
	// In a list, key is the item before.
	table, key string
	// index is the position in a list.
	index int
}

func (p place) private() bool {
	return slices.Contains([]string{"Env", "Params", "Meta", "Vars", "Headers"}, p.table)
}

// commandKeys are the fields of a config, or of a strategy, that hold a command.
var commandKeys = []string{"Command", "command", "Exec", "Promote", "Follow", "Position"}

// argument reports whether the place is in a command, and not that of its program.
func (p place) argument() bool {
	return slices.Contains(commandKeys, p.table) && p.index > 0
}

func (m *Masker) learn(at place, value string) string {
	switch {
	case at.private():
		m.learnVariable(at.key, value)
	case at.table == "ParamFiles" || at.table == "HeaderFiles" || at.key == "PasswordFile":
		m.add(strings.TrimSpace(readSmall(value)))
	case at.key == "EnvFile":
		for line := range strings.Lines(readSmall(value)) {
			if name, value, ok := strings.Cut(line, "="); ok {
				m.learnVariable(name, strings.Trim(strings.TrimSpace(value), `"'`))
			}
		}
	case at.argument():
		m.learnArgument(at.key, value)
	}
	for _, shape := range credentialShapes {
		for _, match := range shape.FindAllStringSubmatch(value, -1) {
			if secret := match[0][len(match[1]) : len(match[0])-len(match[2])]; !m.harmless("", secret) {
				m.add(secret)
			}
		}
	}
	return value
}

func (m *Masker) learnVariable(name, value string) {
	if secretName.MatchString(name) || !m.harmless(name, value) {
		m.learnParts(value)
	}
}

// add takes each line by itself, since output is kept line by line.
func (m *Masker) add(secret string) {
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) >= minSecret {
			m.secrets = append(m.secrets, line)
		}
	}
}

// readSmall gives "" for a file that this machine or this user lacks, or that is too large for smd to use.
func readSmall(path string) string {
	text, _ := textfile.Read(path, 1<<20)
	return text
}

// Text masks a text.
func (m *Masker) Text(s string) string {
	s = m.replacer.Replace(s)
	for _, shape := range secretShapes {
		s = shape.ReplaceAllString(s, "${1}"+masked)
	}
	for _, shape := range credentialShapes {
		s = shape.ReplaceAllString(s, "${1}"+masked+"${2}")
	}
	s = urlPath.ReplaceAllStringFunc(s, func(url string) string {
		parts := urlPath.FindStringSubmatch(url)
		return parts[1] + urlToken.ReplaceAllString(parts[2], "/"+masked)
	})
	return m.maskOptions(s)
}

// JSON encodes a value with each string masked. In a config, every environment value and parameter is,
// and every argument of a command that is not known to be harmless.
func (m *Masker) JSON(value any) ([]byte, error) {
	tree, err := toTree(value)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(walk(tree, place{}, func(at place, s string) string {
		if at.private() {
			return masked
		}
		if at.argument() {
			s = m.maskArgument(at.key, s)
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
	switch v := tree.(type) {
	case string:
		return visit(at, v)
	case map[string]any:
		for key, item := range v {
			v[key] = walk(item, place{table: at.key, key: key}, visit)
		}
	case []any:
		before := ""
		for i, item := range v {
			v[i] = walk(item, place{table: at.key, key: before, index: i}, visit)
			before, _ = item.(string)
		}
	}
	return tree
}
