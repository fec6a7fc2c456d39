package config

import (
	"fmt"
	"strings"
	"testing"
)

func chain(services int) string {
	var b strings.Builder
	b.WriteString("cluster: c\nnodes:\n")
	for i := range 7 {
		fmt.Fprintf(&b, "  - {name: n%d, address: n%d}\n", i, i)
	}
	b.WriteString("groups:\n  - name: g\n    services:\n      - {name: s0, exec: {command: [x]}}\n")
	for i := 1; i < services; i++ {
		fmt.Fprintf(&b, "      - name: s%d\n        exec:\n          command: [x, '${node.name}']\n        needs: [s%d]\n", i, i-1)
	}
	return b.String()
}

func TestLargeConfigsUpToTheLimit(t *testing.T) {
	if c := parse(t, chain(MaxServices)); len(c.ForNode("n6").Groups[0].Services) != MaxServices {
		t.Error("services are missing")
	}
	refused(t, chain(MaxServices+1), "more than the limit of 5000")
	refused(t, strings.Replace(chain(1000), "name: s0,", "name: s0, after: [s999],", 1), "950 more")
	refused(t, strings.ReplaceAll(chain(1000), "needs: [s", "needs: [t"), "more than 200 problems")
	refused(t, "cluster: c\nnodes: [{name: a, vars: {x: "+strings.Repeat("x", MaxVar)+"}}]\ngroups: [{name: g, services: [{name: s, exec: {command: ['"+
		strings.Repeat("${node.x}", 40000)+"']}}]}]", "larger than the limit of 32 MiB")
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1000, 4000} {
		data := []byte(chain(n))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse("smd.yaml", data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAStoredConfigIsReadWhateverThatCosts(t *testing.T) {
	text := threeNodes + "x-notes:\n" + strings.Repeat("-\n", 10_100)
	refused(t, text, "have no value")
	if _, err := ParseStored("smd.yaml", []byte(text)); err != nil {
		t.Error(err)
	}
}
