package yamlfile

import (
	"runtime"
	"strings"
	"testing"
)

func TestAFileOfTinyValuesIsRefusedBeforeItCostsMemory(t *testing.T) {
	for _, text := range []string{
		"a: [" + strings.Repeat("1,", 500_000) + "]", "a: " + strings.Repeat("[", 1_000_000), strings.Repeat("- 1\n", 260_000), strings.Repeat("- ", 500_000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse("f", []byte(text))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "lines, commas") || used > 32*MaxSize {
			t.Errorf("%.12q took %d MiB, and gave %v", text, used>>20, err)
		}
	}
}

func TestOnlyValuesThatAreLeftOutCountAsEmpty(t *testing.T) {
	for item, empty := range map[string]bool{
		"-\n": true, "- a:\n": true, "- a: # none\n  b: 1\n": true, "- {a: }\n": true, "- {a, b: 1}\n": true,
		"-\n  1\n": false, "- a:\n  - 1\n": false, "- a:\n   1\n": false, "- {a: 1, b: [1, 2]}\n": false,
	} {
		_, err := Parse("f", []byte(strings.Repeat(item, MaxEmpty+3)))
		if refused := err != nil && strings.Contains(err.Error(), "have no value"); refused != empty || !empty && err != nil {
			t.Errorf("%q: got %v", item, err)
		}
	}
}
