package structure

import (
	"go/ast"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

// purePackages decide from their arguments alone, which is what lets the
// simulation replay them from a seed. A package below one of these is pure
// only if it is listed too.
var purePackages = []string{
	"internal/attribute",
	"internal/engine",
	"internal/engine/command",
	"internal/guard/core",
	"internal/health",
	"internal/maintenance",
	"internal/notice",
	"internal/reconfig",
	"internal/replica",
	"internal/services",
	"internal/state",
	"internal/status",
	"internal/strategy",
	"internal/swact",
	"internal/trust",
}

// allowedImports lists what else a pure package may import, each with the
// names in it that do I/O or read a clock. A name that ends in * is a prefix.
// Anything that is not listed is refused, such as os, net, sync and math/rand.
var allowedImports = map[string][]string{
	"bytes":         nil,
	"cmp":           nil,
	"crypto/sha256": nil,
	"encoding/json": nil,
	"errors":        nil,
	"fmt":           {"Print*", "Scan*"},
	"iter":          {"Pull*"},
	"log/slog":      {"Debug*", "Info*", "Warn*", "Error*", "Log", "LogAttrs", "Default", "SetDefault", "New*", "With"},
	"maps":          nil,
	"math":          nil,
	"path":          nil,
	"reflect":       nil,
	"regexp":        nil,
	"slices":        nil,
	"strconv":       nil,
	"strings":       nil,
	"time":          {"Now", "Since", "Until", "Sleep", "After*", "Tick", "NewTimer", "NewTicker", "LoadLocation"},
	"unicode":       nil,
	"unicode/utf8":  nil,

	"al.essio.dev/pkg/shellescape": nil,

	"smd/internal/api":             {"New*", "Client", "Server", "Listen", "FindSocket", "UserSocket"},
	"smd/internal/config":          {"Load"},
	"smd/internal/config/yamlfile": {"Read"},
	"smd/internal/driver":          nil,
	"smd/internal/guard/fence":     nil,
	"smd/internal/guard/wire":      nil,
	"smd/internal/ha":              nil,
	"smd/internal/kube/kubename":   nil,
	"smd/internal/sys/clock":       {"Now", "Sleep*", "BootID"},
	"smd/internal/text/plain":      nil,
	"smd/internal/text/say":        nil,
}

func TestDecidersArePure(t *testing.T) {
	for _, pkg := range purePackages {
		for _, file := range parseTree(t, pkg) {
			if path.Dir(file.path) == pkg && !file.isTest() {
				checkPurity(t, file)
			}
		}
	}
}

func checkPurity(t *testing.T, file sourceFile) {
	impureNames := checkImports(t, file)
	ast.Inspect(file.File, func(n ast.Node) bool {
		if what := impurity(n, impureNames); what != "" {
			t.Errorf("%s: a pure package may not use %s; leave that to its caller", file.at(n), what)
		}
		return true
	})
}

// checkImports returns the impure names of each import, by the name that the file knows it under.
func checkImports(t *testing.T, file sourceFile) map[string][]string {
	impureNames := map[string][]string{}
	for _, spec := range file.Imports {
		imported := importPath(spec)
		names, allowed := allowedImports[imported]
		if !allowed && !slices.Contains(purePackages, strings.TrimPrefix(imported, "smd/")) {
			t.Errorf("%s: a pure package may not import %s; if that is pure too, list it in purity_test.go", file.at(spec), imported)
		}
		if spec.Name != nil {
			impureNames[spec.Name.Name] = names
		} else {
			impureNames[path.Base(imported)] = names
		}
	}
	return impureNames
}

// impurity names what is impure about a node, if anything is.
func impurity(n ast.Node, impureNames map[string][]string) string {
	switch n := n.(type) {
	case *ast.GoStmt:
		return "a go statement"
	case *ast.SelectStmt:
		return "a select statement"
	case *ast.ChanType, *ast.SendStmt:
		return "a channel"
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			return "a channel"
		}
	case *ast.SelectorExpr:
		if pkg, ok := n.X.(*ast.Ident); ok && matchesAny(impureNames[pkg.Name], n.Sel.Name) {
			return pkg.Name + "." + n.Sel.Name
		}
	}
	return ""
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || (isPrefix && strings.HasPrefix(name, prefix))
	})
}
