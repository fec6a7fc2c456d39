package systemd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	detachOption = regexp.MustCompile(`^(?:-[itPq]*d\w*|--detach(?:=true)?|--wait)$`)
	attachOption = regexp.MustCompile(`^(?:-i?ai?|--attach)$`)
	// bareOption is followed by no value. Any other may be.
	bareOption = regexp.MustCompile(`=|^(?:-[adit]+|--(?:rm|init|tty|interactive|privileged|read-only|replace))$`)
	// wordsVariable stands for any number of words, unlike one in braces.
	wordsVariable = regexp.MustCompile(`^\$\w+$`)
)

// detaches reports whether the unit is known to start work that neither a signal nor a stop command ends.
func (s state) detaches() bool { return s.endsBySignalAlone() && len(s.detachingCommands()) > 0 }

// detachingCommands returns the commands of the start whose work no signal to them reaches.
func (s state) detachingCommands() []command {
	return slices.DeleteFunc(s.commands("ExecStartPre", "ExecStart", "ExecStartPost"), func(c command) bool {
		launcher := c.launcher()
		return launcher == "" || !slices.ContainsFunc(c.calls(launcher), func(words []string) bool { return isDetached(launcher, words) })
	})
}

func isDetached(launcher string, words []string) bool {
	verb := slices.IndexFunc(words, func(word string) bool { return word == "run" || word == "up" || word == "start" })
	switch {
	case launcher == "systemd-run":
		// With --wait it passes no signal on, and with --scope none reaches the program's children.
		return true
	case verb < 0:
		return false
	case words[verb] == "start" && launcher != "ctr":
		return !slices.ContainsFunc(words, attachOption.MatchString)
	case words[verb] == "up":
		return slices.ContainsFunc(words[verb:], detachOption.MatchString)
	}
	return slices.ContainsFunc(ownOptions(words[verb+1:]), detachOption.MatchString)
}

// ownOptions returns the words of 'run' that come before the image. The rest are the container's.
func ownOptions(words []string) (options []string) {
	mayBeValue := false
	for i, word := range words {
		isOption := strings.HasPrefix(word, "-")
		if isOption || !mayBeValue && wordsVariable.MatchString(word) && i < len(words)-1 {
			options = append(options, word)
		} else if !mayBeValue {
			break
		}
		mayBeValue = isOption && !bareOption.MatchString(word)
	}
	return options
}

// mayDetach also counts a unit that outlasts its client, unless that is plainly a 'run' in the foreground.
func (s state) mayDetach() bool {
	inForeground := s.startsBy(func(c command) bool {
		verb := slices.Index(c.args, "run")
		return c.program() == s.launcher() && verb >= 0 && !slices.ContainsFunc(ownOptions(c.args[verb+1:]), wordsVariable.MatchString)
	})
	outlasts := s.remains() && !inForeground || property[string](s.properties, "Type") == "forking"
	return s.detaches() || s.endsBySignalAlone() && outlasts
}

// unstoppable refuses a service whose stop could never succeed.
func (g group) unstoppable() error {
	if p, found := g.find(part.detaches); found {
		return p.lacksStopCommand()
	}
	return nil
}

func (p part) lacksStopCommand() error {
	return fmt.Errorf("%s has no stop command for what it leaves running; give it an ExecStop= and run 'systemctl daemon-reload'", p.name)
}
