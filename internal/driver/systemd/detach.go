package systemd

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	detachOption = regexp.MustCompile(`^(?:-[it]*d[it]*|--detach(?:=true)?)$`)
	attachOption = regexp.MustCompile(`^(?:-i?ai?|--attach)$`)
	// waitOption keeps systemd-run for as long as its work.
	waitOption = regexp.MustCompile(`^(?:--scope|--wait|--pipe|--pty|-[qG]*[Pt][qG]*)$`)
	// bareOption is followed by no value. Any other may be.
	bareOption = regexp.MustCompile(`=|^(?:-[adit]+|--(?:rm|init|tty|interactive|privileged|read-only|replace))$`)
)

// detaches reports whether the unit is known to start work that neither a signal nor a stop command ends.
func (s state) detaches() bool {
	launcher := s.launcher()
	return s.endsBySignalAlone() && s.startsBy(func(c command) bool {
		words := strings.Fields(c.path + " " + strings.Join(c.operands(), " "))
		at := slices.IndexFunc(words, func(word string) bool { return path.Base(word) == launcher })
		return at >= 0 && returnsAtOnce(launcher, words[at+1:])
	})
}

func returnsAtOnce(launcher string, words []string) bool {
	if launcher == "systemd-run" {
		return !slices.ContainsFunc(words, waitOption.MatchString)
	}
	verb := slices.IndexFunc(words, func(word string) bool { return word == "run" || word == "up" || word == "start" })
	if verb < 0 {
		return false
	}
	if words[verb] == "start" && launcher != "ctr" {
		return !slices.ContainsFunc(words, attachOption.MatchString)
	}
	mayBeValue := false
	for _, word := range words[verb+1:] {
		isOption := strings.HasPrefix(word, "-")
		if !isOption && !mayBeValue {
			// This is the image, and the rest is the container's.
			return false
		}
		if detachOption.MatchString(word) {
			return true
		}
		mayBeValue = isOption && !bareOption.MatchString(word)
	}
	return false
}

// mayDetach also counts a unit that outlasts its client, unless that is a plain 'run' in the foreground.
func (s state) mayDetach() bool {
	inForeground := s.startsBy(func(c command) bool { return c.program() == s.launcher() && slices.Contains(c.args, "run") })
	outlasts := s.remains() || property[string](s.properties, "Type") == "forking"
	return s.detaches() || s.endsBySignalAlone() && outlasts && !inForeground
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
