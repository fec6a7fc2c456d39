package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"smd/test/judge"
)

// Note adds a line to the story that a failed test prints.
func (c *Cluster) Note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notes = append(c.notes, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// Overlaps lists each time so far that a stand-in or a floating address was in two places.
func (c *Cluster) Overlaps() []judge.Overlap {
	c.tb.Helper()
	return judge.Overlaps(append(c.runSpans(), c.AddressSpans()...), c.Pauses())
}

// Violations lists all that the judge holds against the cluster so far.
func (c *Cluster) Violations() []string {
	c.tb.Helper()
	var found []string
	for _, o := range c.Overlaps() {
		found = append(found, o.String())
	}
	found = append(found, judge.BadEpochs(c.runSpans(), c.Pauses())...)
	for _, p := range c.probesSoFar() {
		if stale := judge.StaleAnswers(p.Answers(), c.Pauses()); len(stale) > 0 {
			found = append(found, fmt.Sprintf("the client got %d answers from a past epoch, first from %s with epoch %d",
				len(stale), stale[0].Node, stale[0].Epoch))
		}
	}
	return found
}

// ExpectViolations waives the final verdict, for a test of the judge or of a program that makes no promise.
func (c *Cluster) ExpectViolations() { c.excused = true }

// Close gives the verdict and ends every process. The end of the test does so too.
func (c *Cluster) Close() {
	c.tb.Helper()
	c.finished.Do(func() {
		for _, p := range c.probesSoFar() {
			p.Stop()
		}
		if found := c.Violations(); len(found) > 0 && !c.excused {
			c.tb.Errorf("the judge found:\n%s", lastLines(strings.Join(found, "\n"), 20))
		}
		for _, n := range c.Nodes {
			if _, trace, crashed := strings.Cut("\n"+n.Log(), "\npanic: "); crashed {
				c.tb.Errorf("smd panicked on %s: %.3000s", n, trace)
			}
		}
		if c.tb.Failed() {
			c.tellStory()
		}
		for _, n := range c.Nodes {
			if c.opts.Disks {
				n.MendDisk()
			}
		}
		Must(c.tb, c.workspace.cgroup.kill())
	})
}

func (c *Cluster) tellStory() {
	c.mu.Lock()
	logs := map[string]string{"test": strings.Join(c.notes, "\n")}
	c.mu.Unlock()
	load, _ := os.ReadFile("/proc/loadavg") // an overloaded machine explains many a lapsed lease
	c.tb.Logf("the machine's load: %s", load)
	c.tb.Logf("what the test did:\n%s", lastLines(logs["test"], 40))
	for _, n := range c.Nodes {
		logs[n.Name] = n.Log()
		c.tb.Logf("the log of %s:\n%s", n, lastLines(logs[n.Name], 40))
	}
	if dir := os.Getenv("SMD_TEST_LOGS"); dir != "" {
		dir = filepath.Join(dir, c.tb.Name())
		Must(c.tb, os.MkdirAll(dir, 0o755))
		for name, text := range logs {
			Must(c.tb, os.WriteFile(filepath.Join(dir, name+".log"), []byte(text+"\n"), 0o644))
		}
	}
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

func (c *Cluster) runSpans() []judge.Span {
	c.tb.Helper()
	var spans []judge.Span
	for _, r := range c.Runs("*") {
		spans = append(spans, r.Span)
	}
	return spans
}

// Pauses lists each time so far that a node was paused or off.
func (c *Cluster) Pauses() []judge.Pause {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.pauses)
}

func (c *Cluster) probesSoFar() []*Probe {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.probes)
}
