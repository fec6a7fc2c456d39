package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"smd/internal/text/plain"
	"smd/internal/text/say"
)

// A printer writes for people. Whatever it is given stays plain text, and it
// uses colour and fits lines to the width only on a terminal.
type printer struct {
	w      io.Writer
	colour bool
	// width and height are zero unless w is a terminal.
	width, height int
	// failure is the first failed write.
	failure error
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func newPrinter(f *os.File) *printer {
	p := &printer{w: f, colour: isTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	p.measure()
	return p
}

func (p *printer) measure() {
	if f, ok := p.w.(*os.File); ok {
		p.width, p.height, _ = term.GetSize(int(f.Fd())) // zero for a pipe
	}
}

// capture returns what write would print.
func (p *printer) capture(write func(p *printer)) string {
	var text strings.Builder
	write(&printer{w: &text, colour: p.colour, width: p.width, height: p.height})
	return text.String()
}

// A colour is an SGR parameter.
type colour string

const (
	normal colour = ""
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// A cell is text with a colour.
type cell struct {
	text   string
	colour colour
}

func (c colour) of(text string) cell { return cell{text, c} }

func (p *printer) render(c cell) string {
	text := plain.Line(c.text)
	if !p.colour || c.colour == normal || text == "" {
		return text
	}
	return "\x1b[" + string(c.colour) + "m" + text + "\x1b[0m"
}

// printf is fmt.Printf with every text argument made plain. A cell is printed with %s.
func (p *printer) printf(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch v := arg.(type) {
		case cell:
			safe[i] = p.render(v)
		case error:
			safe[i] = plain.Line(v.Error())
		default:
			safe[i] = arg
			if reflect.ValueOf(arg).Kind() == reflect.String {
				safe[i] = plain.Line(fmt.Sprint(arg))
			}
		}
	}
	p.write(fmt.Sprintf(format, safe...))
}

func (p *printer) write(text string) {
	if _, err := io.WriteString(p.w, text); err != nil && p.failure == nil {
		p.failure = fmt.Errorf("cannot write the output: %w", err)
	}
}

// paragraph prints text under an indent, wrapped on a terminal.
func (p *printer) paragraph(indent string, c cell) {
	for _, line := range wrap(plain.Line(c.text), p.width-len(indent)) {
		p.printf("%s%s\n", indent, c.colour.of(line))
	}
}

// quote prints a service's own lines, set off from smd's.
func (p *printer) quote(indent, output string) {
	for line := range strings.Lines(strings.TrimRight(output, "\r\n")) {
		p.printf("%s%s %s\n", indent, dim.of("|"), strings.TrimRight(line, "\r\n"))
	}
}

// table prints aligned rows under a header of tab-separated words, if it has one.
// On a terminal the last column wraps.
func (p *printer) table(header string, rows [][]cell) {
	if header != "" {
		var titles []cell
		for title := range strings.SplitSeq(header, "\t") {
			titles = append(titles, dim.of(title))
		}
		rows = append([][]cell{titles}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], 1, textWidth(plain.Line(c.text)))
		}
	}
	for _, row := range rows {
		p.row(row, widths)
	}
}

func (p *printer) row(row []cell, widths map[int]int) {
	var line strings.Builder
	indent := 0
	for i, c := range row[:len(row)-1] {
		c.text = cmp.Or(plain.Line(c.text), "-")
		line.WriteString(p.render(c) + strings.Repeat(" ", widths[i]-textWidth(c.text)+2))
		indent += widths[i] + 2
	}
	last := row[len(row)-1]
	text := plain.Line(last.text)
	if room := p.width - indent; p.width > 0 && room < minColumn && textWidth(text) > room {
		p.write(strings.TrimRight(line.String(), " ") + "\n")
		p.paragraph("    ", last)
		return
	}
	for i, part := range wrap(text, p.width-indent) {
		if i > 0 {
			line.WriteString("\n" + strings.Repeat(" ", indent))
		}
		line.WriteString(p.render(last.colour.of(part)))
	}
	p.write(strings.TrimRight(line.String(), " ") + "\n")
}

// minColumn is the least width that is worth wrapping text to.
const minColumn = 36

func textWidth(s string) int { return utf8.RuneCountInString(s) }

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width]) + "..."
	}
	return text
}

func wrap(text string, width int) []string {
	if width < minColumn || textWidth(text) <= width {
		return []string{text}
	}
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && textWidth(line)+1+textWidth(word) > width {
			lines = append(lines, line)
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return append(lines, line)
}

// json prints a value, on one line if indent is empty.
func (p *printer) json(value any, indent string) error {
	var data bytes.Buffer
	enc := json.NewEncoder(&data)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	if err := enc.Encode(value); err != nil {
		return err
	}
	// The encoder leaves some characters as they are that a terminal obeys.
	var safe strings.Builder
	safe.Grow(data.Len())
	for _, r := range data.String() {
		if plain.Unsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	p.write(safe.String())
	return p.failure
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// span writes a duration as coarsely as a person wants it.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0)
	switch {
	case d < 10*time.Millisecond && d > 0:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d < 10*time.Minute:
		return say.Duration(d.Round(time.Second))
	case d < 2*day:
		return say.Duration(d.Round(time.Minute))
	}
	return fmt.Sprintf("%dd", d/day)
}

// since is the span from t to now, and empty for the zero time.
func (a *app) since(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return span(a.now().Sub(t).Round(time.Second))
}

// stamp writes an instant in the reader's zone.
func (a *app) stamp(t time.Time) string {
	return t.In(a.now().Location()).Format("2006-01-02 15:04:05.000")
}
