package support

import (
	"regexp"
	"slices"
	"strings"
)

// No rule can tell every secret among a command's arguments, so these tell what is harmless instead.
var (
	// A longer word after one dash may be a letter with its value, as in -pSECRET.
	bareOption = regexp.MustCompile(`^(?:--|-[A-Za-z]?|--[a-z][a-z0-9-]*)$`)
	// A secret can begin with a slash, but hardly with one of these directories.
	harmlessPath = regexp.MustCompile(`^/(?:bin|boot|dev|etc|home|lib|lib64|mnt|opt|proc|root|run|sbin|srv|sys|tmp|usr|var)(?:/[\w.+-]*)*$`)
	harmlessWord = regexp.MustCompile(`^(?:start|stop|restart|reload|status|run|serve|server|check|ping|true|false|yes|no|on|off|` +
		`debug|info|warn|warning|error|localhost|\d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d{1,5})?|\*\*\*)$`)
	// A number may be a PIN, so it is harmless only under a name that says what it counts.
	quantityName = regexp.MustCompile(`(?i)(?:^|[_-])(?:port|listen|bind|timeout|interval|delay|wait|retries|workers|threads|lines|size|epoch)$`)
	quantity     = regexp.MustCompile(`^:?\d+(?:\.\d+)?[A-Za-z]{0,3}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

	// optionInText finds an option and what may be its value, in a command that some text quotes.
	optionInText = regexp.MustCompile(`(?m)(^|[\s"'\[(,])(--?[A-Za-z][^\s"']*(?:"[^",\n][^"\n]*"|'[^',\n][^'\n]*')?)(?:(["']?,?[ \t]+|["'],)(` + quoted + `|[^\s-]\S*))?`)
	shellWord    = regexp.MustCompile(`(?:` + quoted + `|[^\s"';|&()])+|[;|&(\n]`)
)

const quoted = `"[^"\n]*"|'[^'\n]*'`

// ownSwitches are the options without a value that smd's own messages name. What follows one is prose.
var ownSwitches = []string{"--force", "--confirm-down", "--dry-run", "--keep-config", "--no-wait", "--now"}

// harmless reports whether a value can be shown. name is its option or variable, if it has one.
func (m *Masker) harmless(name, value string) bool {
	switch {
	case secretFlag.MatchString(name):
		return false
	case quantityName.MatchString(name) && quantity.MatchString(value):
		return true
	}
	return value == "" || m.names[value] || harmlessWord.MatchString(value) || harmlessPath.MatchString(value)
}

// splitArgument parts an argument into what can be shown and what cannot. before is the argument before it.
func (m *Masker) splitArgument(before, arg string) (shown, secret string) {
	name, value, assigned := strings.Cut(arg, "=")
	switch {
	case secretFlag.MatchString(before):
		return "", arg
	case bareOption.MatchString(arg) || m.harmless(before, arg):
		return arg, ""
	case assigned && strings.Trim(value, "=") != "" && (bareOption.MatchString(name) || (variableName.MatchString(name) && name == strings.ToUpper(name))):
		if m.harmless(name, value) {
			return arg, ""
		}
		return name + "=", value
	case len(arg) > 2 && arg[1] != '-' && bareOption.MatchString(arg[:2]) && !strings.HasPrefix(before, "-"):
		return arg[:2], arg[2:]
	}
	return "", arg
}

func (m *Masker) maskArgument(before, arg string) string {
	shown, secret := m.splitArgument(before, arg)
	if secret == "" {
		return arg
	}
	return shown + masked
}

// learnArgument learns an argument in each form in which a log may quote it.
func (m *Masker) learnArgument(before, arg string) {
	_, secret := m.splitArgument(before, arg)
	if secret == "" {
		return
	}
	if len(secret) > 2 && secret[0] == '-' {
		m.learnParts(secret[2:])
	}
	m.learnParts(secret)
}

// learnParts learns a secret, and those inside it: the password of user:password, or the arguments in a shell's script.
func (m *Masker) learnParts(secret string) {
	m.add(secret)
	if !strings.ContainsAny(secret, " \t\n") {
		m.learnEmbedded(secret)
		return
	}
	before := ";"
	for _, word := range shellWord.FindAllString(secret, -1) {
		word = strings.NewReplacer(`"`, "", "'", "").Replace(word)
		program := len(before) == 1 && strings.Contains(";|&(\n", before) && !strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "=:")
		if !program && len(word) < len(secret) {
			m.learnArgument(before, word)
		}
		before = word
	}
}

// learnEmbedded learns what follows a colon or an equals sign in one word.
func (m *Masker) learnEmbedded(word string) {
	if _, rest, ok := strings.Cut(word, ":"); ok && !strings.HasPrefix(rest, "//") {
		if at := strings.LastIndexByte(rest, '@'); at >= 0 {
			m.add(rest[:at])
		} else if !harmlessWord.MatchString(word) {
			m.add(rest)
		}
	}
	for _, field := range strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("?&;,", r) }) {
		if name, value, ok := strings.Cut(field, "="); ok && !m.harmless(name, value) {
			m.add(value)
		}
	}
}

// maskOptions masks the values of options in a text, which may quote a command that no config names.
func (m *Masker) maskOptions(text string) string {
	return optionInText.ReplaceAllStringFunc(text, func(match string) string {
		parts := optionInText.FindStringSubmatch(match)
		lead, option, gap, value := parts[1], parts[2], parts[3], parts[4]
		name := strings.TrimRight(option, ".,;:)]")
		takesValue := (bareOption.MatchString(option) || secretFlag.MatchString(option)) && !slices.Contains(ownSwitches, option)
		if !bareOption.MatchString(name) {
			option = m.maskArgument("", option)
		}
		if takesValue && value != "" && !m.harmless(name, strings.Trim(value, `"',;)]`)) {
			value = masked
		} else {
			value = m.maskOptions(value)
		}
		return lead + option + gap + value
	})
}
