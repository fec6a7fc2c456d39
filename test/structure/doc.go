// Package structure tests the shape of the source code: which folder may import
// which, which packages are pure, and what an if or a switch header may do.
// The tests only parse files, so they are quick and need no root.
package structure
