package structure

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// repository is the root of the module. Paths in these tests are relative to it.
var repository = os.DirFS("../..")

// sourceFile is a parsed Go file.
type sourceFile struct {
	*ast.File
	path      string
	positions *token.FileSet
}

// at gives a node's place as file:line.
func (f sourceFile) at(n ast.Node) string {
	return fmt.Sprintf("%s:%d", f.path, f.positions.Position(n.Pos()).Line)
}

func (f sourceFile) isTest() bool { return strings.HasSuffix(f.path, "_test.go") }

func importPath(spec *ast.ImportSpec) string { return strings.Trim(spec.Path.Value, `"`) }

// parseTree parses every Go file in and below a folder, whatever its build tags.
func parseTree(t *testing.T, root string) []sourceFile {
	t.Helper()
	var files []sourceFile
	err := fs.WalkDir(repository, root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go"):
			return nil
		}
		file, err := parseFile(path)
		files = append(files, file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(files) == 0 {
		t.Fatalf("%s has no Go files", root)
	}
	return files
}

func parseFile(path string) (sourceFile, error) {
	file := sourceFile{path: path, positions: token.NewFileSet()}
	text, err := fs.ReadFile(repository, path)
	if err != nil {
		return file, err
	}
	file.File, err = parser.ParseFile(file.positions, path, text, parser.SkipObjectResolution)
	return file, err
}
