package systemd

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"smd/internal/config"
)

var (
	quoted    = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	separator = regexp.MustCompile(`&&|[;|\n]`)
	// lastStatement is the part of a script whose status becomes the shell's.
	lastStatement = regexp.MustCompile(`[^;|\n]*[;\s]*$`)
	forceOption   = regexp.MustCompile(`^(?:-[a-z]*f[a-z]*|--force)$`)
)

func (c command) words() []string { return append([]string{c.path}, c.operands()...) }

func (c command) launcher() string { return config.Launcher(c.words()) }

// launcher names the program through which the unit works, if any. One that only prepares the start, and is then done, is none.
func (s state) launcher() string {
	for _, c := range slices.Concat(s.commands("ExecStart"), s.detachingCommands()) {
		if name := c.launcher(); name != "" {
			return name
		}
	}
	return ""
}

// script returns a shell's script from its first call of a program on, with one word for each quotation.
// It is empty if the command calls the program without a shell, or not at all.
func (c command) script(program string) string {
	for _, word := range c.words() {
		if at := strings.Index(word, program+" "); at >= 0 {
			return quoted.ReplaceAllString(word[at:], "_")
		}
		if path.Base(word) == program {
			break
		}
	}
	return ""
}

// calls returns the arguments of each call that the command makes of a program.
func (c command) calls(program string) (all [][]string) {
	statements := [][]string{c.words()}
	if script := c.script(program); script != "" {
		statements = nil
		for _, statement := range separator.Split(script, -1) {
			statements = append(statements, strings.Fields(statement))
		}
	}
	for _, words := range statements {
		if at := slices.IndexFunc(words, func(word string) bool { return path.Base(word) == program }); at >= 0 {
			all = append(all, words[at+1:])
		}
	}
	return all
}

// hidesStatus reports whether the command is a script that goes on after its client, however that has ended.
func (c command) hidesStatus() bool {
	launcher := c.launcher()
	script := c.script(launcher)
	return launcher != "" && script != "" && config.Launcher([]string{lastStatement.FindString(script)}) == ""
}

// endsBySignalAlone reports whether only the unit's own process, if it is asked to stop, can end its work.
func (s state) endsBySignalAlone() bool {
	return s.launcher() != "" && !s.hasOwnStop()
}

// hasOwnStop reports whether a stop command ends what the launcher runs.
// ExecStopPost= usually tidies up after work that has ended, so it must show that it does more.
func (s state) hasOwnStop() bool {
	launcher := s.launcher()
	return slices.ContainsFunc(s.commands("ExecStop"), func(c command) bool { return !s.needlessAfterKill(c) }) ||
		slices.ContainsFunc(s.commands("ExecStopPost"), func(c command) bool { return c.endsContainer(launcher) })
}

func (c command) endsContainer(launcher string) bool {
	return launcher != "" && slices.ContainsFunc(c.calls(launcher), func(words []string) bool {
		// For compose, 'rm -f' only means that it asks no question.
		compose := strings.HasSuffix(launcher, "compose") || slices.Contains(words, "compose")
		forced := slices.Contains(words, "rm") && slices.ContainsFunc(words, forceOption.MatchString)
		return forced && !compose || slices.Contains(words, "stop") || slices.Contains(words, "kill") || slices.Contains(words, "down")
	})
}
