package structure

import (
	"go/ast"
	"go/token"
	"testing"
)

// A reader takes a header for a question, and misses a change that is hidden
// in it. So the statement before a header's semicolon may only declare, with :=.
func TestNoHeaderChangesState(t *testing.T) {
	for _, file := range parseTree(t, ".") {
		ast.Inspect(file.File, func(n ast.Node) bool {
			if statement := headerStatement(n); statement != nil && !declares(statement) {
				t.Errorf("%s: this header changes state; put the statement on a line of its own", file.at(statement))
			}
			return true
		})
	}
}

// headerStatement returns the statement before the semicolon of an if or a switch, or nil.
func headerStatement(n ast.Node) ast.Stmt {
	switch n := n.(type) {
	case *ast.IfStmt:
		return n.Init
	case *ast.SwitchStmt:
		return n.Init
	case *ast.TypeSwitchStmt:
		return n.Init
	}
	return nil
}

func declares(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.DEFINE
}
