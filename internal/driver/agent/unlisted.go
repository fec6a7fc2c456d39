package agent

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// maxSource bounds the reading of an agent, which can be a binary.
const maxSource = 4 << 20

var (
	// A shell or Perl agent names the variable, and a Python one calls the library.
	parameterUse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:OCF_RESKEY_|get_parameter\(["'])(\w+)`) })
	libraryName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w.-]+\.sh\b`) })
)

// parametersRead lists the parameters that an agent's source uses, and those of the
// shell libraries that it names. Many agents read some that their meta-data leaves out.
func parametersRead(agent string) []string {
	source := code(agent)
	for _, library := range libraryName().FindAllString(source, 16) {
		source += code(filepath.Join(ocfRoot(), "lib", "heartbeat", library)) + code(filepath.Join(filepath.Dir(agent), library))
	}
	var names []string
	for _, use := range parameterUse().FindAllStringSubmatch(source, -1) {
		// By convention, such a variable holds the default of a parameter, and the agent overwrites it.
		if !strings.HasSuffix(use[1], "_default") {
			names = append(names, use[1])
		}
	}
	return names
}

// code returns a file without its comment lines, or "" if it cannot be read.
func code(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSource {
		return ""
	}
	text, _ := os.ReadFile(path)
	var kept strings.Builder
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
