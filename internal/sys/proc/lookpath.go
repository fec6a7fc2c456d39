package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// LookPath finds a command's program as a shell with that environment would in dir.
func LookPath(args, env []string, dir string) (string, error) {
	if len(args) == 0 {
		return "", errors.New("the command is empty")
	}
	if dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return "", fmt.Errorf("cannot use the directory %s: %w", dir, errors.Unwrap(err))
		}
	}
	name := args[0]
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name, _ = filepath.Abs(filepath.Join(dir, name))
		}
		return name, executable(name)
	}
	search := defaultPath
	for _, v := range env {
		if value, ok := strings.CutPrefix(v, "PATH="); ok {
			search = value
		}
	}
	for _, d := range filepath.SplitList(search) {
		if path := filepath.Join(d, name); filepath.IsAbs(d) && executable(path) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot find %s on PATH: %w", name, syscall.ENOENT)
}

// ProgramError says that a program's file cannot be looked at, as when it is missing.
type ProgramError struct {
	Path string
	Err  error
}

func (e *ProgramError) Error() string { return fmt.Sprintf("cannot run %s: %v", e.Path, e.Err) }

func (e *ProgramError) Unwrap() error { return e.Err }

func executable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return &ProgramError{Path: path, Err: errors.Unwrap(err)}
	}
	if !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return fmt.Errorf("cannot run %s, which is not an executable file: %w", path, fs.ErrPermission)
	}
	return nil
}
