package plain

import (
	"regexp"
	"strings"
)

// A reason that was cut short can lack its closing quote.
var said = regexp.MustCompile(`: “[^”]*”?`)

// Said is the end of a reason that quotes an agent's own words. They often
// repeat its parameters, so they are marked for Unsaid to find.
func Said(words string) string {
	if words == "" {
		return ""
	}
	return ": “" + strings.ReplaceAll(words, "”", `"`) + "”"
}

// Unsaid is a reason without what Said put in it, which is fit for the network.
func Unsaid(reason string) string {
	if !strings.Contains(reason, "“") {
		return reason
	}
	return said.ReplaceAllString(reason, "")
}
