// Package say words the parts that many messages share.
package say

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// maxCompared bounds the words that Nearest compares, as the cost grows with the square of their length.
const maxCompared = 128

// Nearest returns the candidate that word most likely stands for, or "".
func Nearest(word string, candidates []string) string {
	if word == "" || len(word) > maxCompared {
		return ""
	}
	word = fold(word)
	// Two edits cover a swap of neighbours; long words get more.
	best := ""
	bestDistance := min(max(len(word)/3, 2), len(word)-1) + 1
	for _, c := range candidates {
		folded := fold(c)
		if len(folded) > maxCompared {
			continue
		}
		d := levenshtein.ComputeDistance(word, folded)
		if min(len(word), len(folded)) >= 3 && (strings.HasPrefix(folded, word) || strings.HasPrefix(word, folded)) {
			d = min(d, 2)
		}
		if d < bestDistance {
			best = c
			bestDistance = d
		}
	}
	return best
}

func fold(s string) string { return strings.ReplaceAll(strings.ToLower(s), "-", "_") }

// Suggest returns `; did you mean "x"?` for the Nearest candidate, or "".
func Suggest(word string, candidates []string) string {
	if near := Nearest(word, candidates); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}

// Quote quotes a user's text for a message, and cuts it if it is long.
func Quote(s string) string {
	const limit = 80
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit], "") + "..."
	}
	return strconv.Quote(s)
}

// Or joins words as "a, b or c".
func Or(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// Duration writes a duration as people do: 2m, not 2m0s.
func Duration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Size writes a number of bytes in a binary unit, such as 1.5GiB.
func Size(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size /= 1024
			unit = larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + unit
}

// Count writes "1 job" or "2 jobs".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// WithWords follows a reason with an agent's own words, if there are any.
func WithWords(reason, said string) string {
	if said == "" {
		return reason
	}
	return reason + ": “" + said + "”"
}

// LastLine returns the last line of a program's output that is not blank.
func LastLine(output string) string {
	output = strings.TrimSpace(output)
	return output[strings.LastIndexByte(output, '\n')+1:]
}

// WithReason follows a sentence with an operator's reason, if there is one.
func WithReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + ": " + reason
}
