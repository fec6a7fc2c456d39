//go:build chaos

package bench

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	chartWidth = 760
	labelWidth = 250
	barWidth   = 420
	lineHeight = 20
)

// charted lists the scenarios that the chart shows.
var charted []string

// chart draws one group of bars for each charted scenario, each group to its own scale.
func (r *report) chart() string {
	var body strings.Builder
	y := 8
	for _, group := range r.scenarios() {
		if !slices.Contains(charted, group[0].Scenario) {
			continue
		}
		y += lineHeight
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(group[0].Scenario))
		var longest float64
		for _, x := range group {
			longest = max(longest, slices.Max(x.Samples))
		}
		for _, x := range group {
			y += lineHeight
			drawBar(&body, x, y, barWidth/longest)
		}
		y += lineHeight / 2
	}
	y += lineHeight
	fmt.Fprintf(&body, `<text x="12" y="%d" fill="#57606a">Shorter is better. Bars are medians and lines are ranges. Each group has its own scale.</text>`+"\n", y)
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>smd beside its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, chartWidth, y+14, body.String())
}

func drawBar(body *strings.Builder, x *row, y int, scale float64) {
	colour := "#afb8c1"
	if strings.HasPrefix(x.Program, "smd") {
		colour = "#218bff"
	}
	low := labelWidth + slices.Min(x.Samples)*scale
	high := labelWidth + slices.Max(x.Samples)*scale
	fmt.Fprintf(body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y, html.EscapeString(x.Program))
	fmt.Fprintf(body, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, labelWidth, y-12, max(1, x.Median*scale), colour)
	fmt.Fprintf(body, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, low, y-5, high)
	fmt.Fprintf(body, `<text x="%.1f" y="%d">%s</text>`+"\n", high+6, y, format(x.Median, x.Unit))
}
