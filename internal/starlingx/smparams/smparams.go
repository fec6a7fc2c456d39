// Package smparams reads the lists of parameters in SM's database and on its command lines.
package smparams

import "strings"

// Parse reads k=v,k=v from the right, as SM does. So a value may hold commas, but no "=", and of two
// equal keys the left one wins. SM ignores rest, which is what stands before the first key.
//
// SM would keep blanks around a key, and no agent could then read it. Here they go.
func Parse(text string) (params map[string]string, rest string) {
	params = map[string]string{}
	for {
		equals := strings.LastIndex(text, "=")
		if equals < 0 {
			return params, text
		}
		comma := strings.LastIndex(text[:equals], ",")
		params[strings.TrimSpace(text[comma+1:equals])] = text[equals+1:]
		text = text[:max(comma, 0)]
	}
}
