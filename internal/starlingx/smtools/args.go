package smtools

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"smd/internal/text/plain"
)

// syntax is the command line of a tool or of its subcommand. It is read as
// Python's argparse would: a flag may be cut short, and may follow the operands.
type syntax struct {
	name, description    string
	flags                []flag
	commands             []*syntax
	operand, operandHelp string
	many                 bool
}

// A flag has either set, or a value.
type flag struct {
	name, help string
	set        *bool
	value      *string
	choices    []string
}

// term is the flag as the usage shows it.
func (f flag) term() string {
	switch {
	case f.choices != nil:
		return f.name + " {" + strings.Join(f.choices, ",") + "}"
	case f.value != nil:
		return f.name + " " + strings.ToUpper(strings.TrimPrefix(f.name, "--"))
	}
	return f.name
}

// commandLine is what a syntax found.
type commandLine struct {
	command           *syntax
	operands, unknown []string
}

func (t tool) parse(s *syntax, args []string) (commandLine, error) {
	var found commandLine
	if err := t.scan(s, t.name, args, &found); err != nil {
		return found, err
	}
	if len(found.unknown) > 0 {
		return found, t.misuse(s, t.name, "unrecognized arguments: "+strings.Join(found.unknown, " "))
	}
	if len(s.commands) > 0 && found.command == nil {
		return found, errors.New("'Namespace' object has no attribute 'which'") // SM's words for a missing subcommand
	}
	return found, nil
}

func (t tool) scan(s *syntax, program string, args []string, found *commandLine) error {
	flagsEnded := false
	operandsEnded := s.operand == ""
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" && !flagsEnded && !operandsEnded:
			flagsEnded = true
		case strings.HasPrefix(arg, "-") && arg != "-" && !flagsEnded:
			operandsEnded = operandsEnded || len(found.operands) > 0
			taken, err := t.setFlag(s, program, args[i:], found)
			if err != nil {
				return err
			}
			i += taken
		case len(s.commands) > 0:
			at := slices.IndexFunc(s.commands, func(c *syntax) bool { return c.name == arg })
			if at < 0 {
				return t.misuse(s, program, fmt.Sprintf("argument %s: invalid choice: '%s' (choose from '%s')",
					s.choices(), arg, strings.Join(s.commandNames(), "', '")))
			}
			found.command = s.commands[at]
			return t.scan(found.command, program+" "+arg, args[i+1:], found)
		case operandsEnded:
			found.unknown = append(found.unknown, arg)
		default:
			found.operands = append(found.operands, arg)
			operandsEnded = !s.many
		}
	}
	if s.operand != "" && len(found.operands) == 0 {
		return t.misuse(s, program, "the following arguments are required: "+s.operand)
	}
	return nil
}

// setFlag reads the flag that args begin with, and returns how many more of them it has taken.
func (t tool) setFlag(s *syntax, program string, args []string, found *commandLine) (taken int, err error) {
	name, value, hasValue := strings.Cut(args[0], "=")
	if name == "-h" || len(name) > 2 && strings.HasPrefix("--help", name) {
		s.help(t.out, program)
		return 0, exit(0)
	}
	matches, match := s.findFlag(name)
	switch {
	case len(matches) == 0:
		found.unknown = append(found.unknown, args[0])
		return 0, nil
	case len(matches) > 1:
		return 0, t.misuse(s, program, fmt.Sprintf("ambiguous option: %s could match %s", args[0], strings.Join(matches, ", ")))
	case match.value == nil && hasValue:
		return 0, t.misuse(s, program, fmt.Sprintf("argument %s: ignored explicit argument '%s'", match.name, value))
	case match.value == nil:
		*match.set = true
		return 0, nil
	case !hasValue && (len(args) == 1 || strings.HasPrefix(args[1], "--")):
		return 0, t.misuse(s, program, fmt.Sprintf("argument %s: expected one argument", match.name))
	case !hasValue:
		value = args[1]
		taken = 1
	}
	if match.choices != nil && !slices.Contains(match.choices, value) {
		return 0, t.misuse(s, program, fmt.Sprintf("argument %s: invalid choice: '%s' (choose from '%s')", match.name, value, strings.Join(match.choices, "', '")))
	}
	*match.value = value
	return taken, nil
}

// findFlag returns the names of the flags that a name may be short for, and the last of those flags.
func (s *syntax) findFlag(name string) (matches []string, match flag) {
	for _, f := range s.flags {
		if f.name == name {
			return []string{name}, f
		}
		if len(name) > 2 && strings.HasPrefix(f.name, name) {
			matches = append(matches, f.name)
			match = f
		}
	}
	return matches, match
}

func (t tool) misuse(s *syntax, program, message string) error {
	fmt.Fprintf(t.err, "%s\n%s: error: %s\n", s.usage(program), program, plain.Line(message))
	return exit(exitUsage)
}

func (s *syntax) commandNames() []string {
	var names []string
	for _, c := range s.commands {
		names = append(names, c.name)
	}
	return names
}

func (s *syntax) choices() string { return "{" + strings.Join(s.commandNames(), ",") + "}" }

func (s *syntax) usage(program string) string {
	const width = 78
	lead := "usage: " + program + " "
	line := lead + "[-h]"
	for _, f := range s.flags {
		line += " [" + f.term() + "]"
	}
	operands := s.operand
	if len(s.commands) > 0 {
		operands = s.choices() + " ..."
	} else if s.many {
		operands += " [" + s.operand + " ...]"
	}
	if len(line)+1+len(operands) > width {
		return line + "\n" + strings.Repeat(" ", len(lead)) + operands
	}
	return strings.TrimSpace(line + " " + operands)
}

func (s *syntax) help(w io.Writer, program string) {
	type row struct{ term, text string }
	var operands []row
	if s.operand != "" {
		operands = []row{{s.operand, s.operandHelp}}
	} else if len(s.commands) > 0 {
		operands = []row{{s.choices(), "types"}}
	}
	for _, c := range s.commands {
		operands = append(operands, row{"  " + c.name, c.description})
	}
	options := []row{{"-h, --help", "show this help message and exit"}}
	for _, f := range s.flags {
		options = append(options, row{f.term(), f.help})
	}
	width := 0
	for _, r := range slices.Concat(operands, options) {
		width = min(max(width, len(r.term)), 20)
	}
	section := func(title string, rows []row) {
		fmt.Fprintf(w, "\n%s:\n", title)
		for _, r := range rows {
			if len(r.term) > width {
				fmt.Fprintf(w, "  %s\n", r.term)
				r.term = ""
			}
			fmt.Fprintf(w, "  %-*s  %s\n", width, r.term, r.text)
		}
	}
	fmt.Fprintln(w, s.usage(program))
	if s.name == "" {
		fmt.Fprintf(w, "\n%s\n", s.description)
	}
	if len(operands) > 0 {
		section("positional arguments", operands)
	}
	section("options", options)
}
