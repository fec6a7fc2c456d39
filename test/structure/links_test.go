package structure

import (
	"go/ast"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	linkPattern    = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor    = regexp.MustCompile(`[^a-z0-9 _-]`)
	testPattern    = regexp.MustCompile("`(Test\\w+)")
)

func anchorsOf(page string) (anchors []string) {
	for _, heading := range headingPattern.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

// readManual returns the text of each page by its path.
func readManual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../docs/*/*.md"} {
		found, _ := filepath.Glob(pattern) // the pattern is well formed
		for _, path := range found {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[path] = string(text)
		}
	}
	return pages
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	for page, text := range readManual(t) {
		for _, link := range linkPattern.FindAllStringSubmatch(text, -1) {
			path, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			other, _ := os.ReadFile(target) // it may be a directory
			if _, err := os.Stat(target); err != nil || (anchor != "" && !slices.Contains(anchorsOf(string(other)), anchor)) {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			}
		}
	}
}

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	functions := map[string]bool{}
	for _, file := range slices.Concat(parseTree(t, "internal"), parseTree(t, "test")) {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				functions[function.Name.Name] = true
			}
		}
	}
	for page, text := range readManual(t) {
		for _, name := range testPattern.FindAllStringSubmatch(text, -1) {
			if !functions[name[1]] {
				t.Errorf("%s names %s, which does not exist", page, name[1])
			}
		}
	}
}
