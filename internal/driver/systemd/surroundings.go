package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/sys/proc"
)

// maxEnvironmentFile bounds a file that a record holds.
const maxEnvironmentFile = 16 << 10

// surroundings say as whom, where and with which variables a unit's commands run. They are as much
// a part of a stop command as its words: 'docker compose down' ends whatever its directory names.
//
// The maps hold systemd's settings by their types. The JSON form passes between versions.
type surroundings struct {
	Texts map[string]string   `json:",omitempty"`
	Lists map[string][]string `json:",omitempty"`
	Modes map[string]uint32   `json:",omitempty"`
	Flags map[string]bool     `json:",omitempty"`
	Sets  map[string]uint64   `json:",omitempty"`
	Files []environmentFile   `json:",omitempty"`
}

// environmentFile has either a path or a text.
type environmentFile struct {
	Path     string `json:",omitempty"`
	Optional bool   `json:",omitempty"`
	Text     []byte `json:",omitempty"`
}

func (s state) surroundings() *surroundings {
	in := &surroundings{Texts: map[string]string{}, Lists: map[string][]string{}, Modes: map[string]uint32{}, Flags: map[string]bool{}, Sets: map[string]uint64{}}
	for _, name := range []string{"User", "Group", "WorkingDirectory", "RootDirectory", "RootImage", "NetworkNamespacePath", "RuntimeDirectoryPreserve"} {
		// systemd shows a directory that may be missing with "!", and takes it with "-".
		value := property[string](s.properties, name)
		if optional, ok := strings.CutPrefix(value, "!"); ok {
			value = "-" + optional
		}
		if value != "" {
			in.Texts[name] = value
		}
	}
	for _, name := range []string{"SupplementaryGroups", "Environment", "PassEnvironment"} {
		if values := property[[]string](s.properties, name); len(values) > 0 {
			in.Lists[name] = values
		}
	}
	// systemd has removed the runtime directory by the time of a stop command, and sets a variable for each of these.
	for _, name := range []string{"RuntimeDirectory", "StateDirectory", "CacheDirectory", "LogsDirectory", "ConfigurationDirectory"} {
		if dirs := property[[]string](s.properties, name); len(dirs) > 0 {
			in.Lists[name] = dirs
			in.Modes[name+"Mode"] = property[uint32](s.properties, name+"Mode")
		}
	}
	for _, name := range []string{"DynamicUser", "NoNewPrivileges"} {
		if property[bool](s.properties, name) {
			in.Flags[name] = true
		}
	}
	for _, name := range []string{"CapabilityBoundingSet", "AmbientCapabilities"} {
		if set, known := s.properties[name].(uint64); known {
			in.Sets[name] = set
		}
	}
	for _, f := range property[[][]any](s.properties, "EnvironmentFiles") {
		// The gate may be closed.
		if path := field[string](f, 0); !strings.HasPrefix(path, permitDir+"/") {
			in.Files = append(in.Files, environmentFile{Path: path, Optional: field[bool](f, 1)})
		}
	}
	return in
}

// pinSurroundings returns the surroundings with the present texts of their files. One that cannot be read keeps its path.
func (s state) pinSurroundings(ctx context.Context) *surroundings {
	in := s.surroundings()
	named := in.Files
	if len(named) == 0 {
		return in
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	if read, err := proc.Abandonable(ctx, func() ([]environmentFile, error) { return readEnvironment(named), nil }); err == nil {
		in.Files = read
	}
	return in
}

func readEnvironment(named []environmentFile) (read []environmentFile) {
	for _, f := range named {
		paths, _ := filepath.Glob(f.Path) // systemd too takes a bad pattern to match nothing
		for _, path := range paths {
			if text, err := readSmallFile(path); err == nil {
				read = append(read, environmentFile{Text: text})
			} else {
				read = append(read, environmentFile{Path: path, Optional: f.Optional})
			}
		}
	}
	return read
}

func readSmallFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxEnvironmentFile {
		return nil, errors.Join(err, fs.ErrInvalid)
	}
	return os.ReadFile(path)
}

// settings returns the surroundings as settings of a transient unit. tidy removes the files that they name.
// The texts do not go in Environment=, which any user can read.
func (in *surroundings) settings(unit string) (settings []sd.Property, tidy func(), err error) {
	type file struct {
		Path     string
		Optional bool
	}
	var files []file
	var written []string
	for i, f := range in.Files {
		if f.Path == "" {
			f.Path = besidePermit(unit, fmt.Sprint(".env", i))
			written = append(written, f.Path)
			err = errors.Join(err, os.WriteFile(f.Path, f.Text, 0o600))
		}
		files = append(files, file{f.Path, f.Optional})
	}
	if len(files) > 0 {
		settings = append(settings, setting("EnvironmentFiles", files))
	}
	settings = withSettings(settings, in.Texts)
	settings = withSettings(settings, in.Lists)
	settings = withSettings(settings, in.Modes)
	settings = withSettings(settings, in.Flags)
	settings = withSettings(settings, in.Sets)
	return settings, func() {
		for _, path := range written {
			_ = os.Remove(path)
		}
	}, err
}

func withSettings[T any](settings []sd.Property, values map[string]T) []sd.Property {
	for name, value := range values {
		settings = append(settings, setting(name, value))
	}
	return settings
}
