package maintenance

import (
	"regexp"
	"strings"
)

var (
	hookNumber = regexp.MustCompile(`^[0-9]+$`)
	hookWord   = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9_.-]*)?$`)
	hookText   = regexp.MustCompile(`^[^\x00]*$`)
)

// hookVariables lists what a stored run may set, with the form of each value.
// A shell can run what it finds in a variable that a script takes for a number.
var hookVariables = map[string]*regexp.Regexp{
	"SMD_HOOK":     hookWord,
	"SMD_SEQUENCE": hookNumber,
	"SMD_DOMAIN":   hookWord,
	"SMD_FROM":     hookWord,
	"SMD_TO":       hookWord,
	"SMD_CAUSE":    hookWord,
	"SMD_EPOCH":    hookNumber,
	"SMD_BY":       hookText,
	"SMD_REASON":   hookText,
}

// hookEnv leaves out whatever else a stored run holds, such as LD_PRELOAD. Any node can have written it.
func hookEnv(stored []string) (env []string) {
	for _, variable := range stored {
		name, value, assigned := strings.Cut(variable, "=")
		if form := hookVariables[name]; assigned && form != nil && form.MatchString(value) {
			env = append(env, variable)
		}
	}
	return env
}
