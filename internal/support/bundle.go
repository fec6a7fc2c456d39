// Package support gathers a cluster's state, history and output into one archive, with secrets masked.
package support

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/text/plain"
	"smd/internal/version"
)

// timeout is how long one part may take.
const timeout = 10 * time.Second

// Options say what goes into a bundle.
type Options struct {
	Client *api.Client
	// ConfigFile is this node's own copy of the config: by default the daemon's, and without a daemon DefaultConfigFile.
	ConfigFile, DefaultConfigFile string
	// Lines is how much of each service's output to take. Zero takes none.
	Lines int
	// Journal adds the daemon's and the guard's log from systemd.
	Journal bool
}

type bundle struct {
	Options
	tar     *tar.Writer
	masker  *Masker
	missing []string
	err     error
}

// Write writes a bundle as a gzipped tar file. A cluster in trouble may not
// give every part, so it returns what is missing, and fails only if w does.
func Write(ctx context.Context, w io.Writer, o Options) (missing []string, err error) {
	zipped := gzip.NewWriter(w)
	b := &bundle{Options: o, tar: tar.NewWriter(zipped)}
	b.configs(ctx)
	status, ok := fetch(ctx, b, "status", func(ctx context.Context) (api.Status, error) { return o.Client.Status(ctx, api.StatusQuery{}) })
	if ok {
		if status.Strategy != nil {
			if strategy, ok := fetch(ctx, b, "the strategy, so its secrets are masked only by their looks", o.Client.Strategy); ok {
				b.masker.LearnPlan(strategy)
			}
		}
		b.addJSON("status.json", status)
		if events, ok := fetch(ctx, b, "events", func(ctx context.Context) ([]api.Event, error) { return o.Client.Events(ctx, api.EventQuery{}) }); ok {
			b.addJSON("events.json", events)
		}
		b.logs(ctx, status)
	}
	if o.Journal {
		b.journal(ctx)
	}
	about := fmt.Sprintf("smd %s (%s, %s/%s)\ntaken at %s\n", version.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH, time.Now().UTC().Format(time.RFC3339))
	for i, line := range b.missing {
		b.missing[i] = b.masker.Text(line)
		about += "missing: " + b.missing[i] + "\n"
	}
	b.add("about.txt", []byte(about))
	return b.missing, errors.Join(b.err, b.tar.Close(), zipped.Close())
}

func fetch[T any](ctx context.Context, b *bundle, what string, get func(context.Context) (T, error)) (T, bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, err := get(ctx)
	if err != nil {
		b.missing = append(b.missing, what+": "+err.Error())
	}
	return value, err == nil
}

// configs adds the parsed form and not the text, whose comments could hold anything.
func (b *bundle) configs(ctx context.Context) {
	var daemonsFile string
	found := map[string]*config.Config{}
	if cfg, ok := fetch(ctx, b, "the stored config", func(ctx context.Context) (*config.Config, error) {
		stored, err := b.Client.Config(ctx, 0)
		daemonsFile = stored.File
		if err != nil {
			return nil, err
		}
		return withoutQuotes(config.ParseStored("stored", []byte(stored.Source)))
	}); ok {
		found["config-stored.json"] = cfg
	}
	if cfg, ok := fetch(ctx, b, "the config file", func(context.Context) (*config.Config, error) {
		return withoutQuotes(config.Load(cmp.Or(b.ConfigFile, daemonsFile, b.DefaultConfigFile)))
	}); ok {
		found["config-file.json"] = cfg
	}
	if len(found) == 0 {
		b.missing = append(b.missing, "any config, so secrets are masked only by their looks")
	}
	b.masker = NewMasker(slices.Collect(maps.Values(found))...)
	for name, cfg := range found {
		b.addJSON(name, cfg)
	}
}

// withoutQuotes drops a bad config's problems, which quote it.
func withoutQuotes(cfg *config.Config, err error) (*config.Config, error) {
	if _, bad := errors.AsType[config.Problems](err); bad {
		return nil, errors.New("it is not valid; see 'smd validate'")
	}
	return cfg, err
}

func (b *bundle) logs(ctx context.Context, status api.Status) {
	silent := map[string]bool{}
	for _, s := range status.Services {
		if b.Lines == 0 || silent[s.Node] || ctx.Err() != nil {
			continue
		}
		page, _ := fetch(ctx, b, "output of "+s.Name+" on "+s.Node, func(ctx context.Context) (api.LogPage, error) {
			page, err := b.Client.Logs(ctx, api.LogQuery{Service: s.Name, Node: s.Node, Lines: b.Lines})
			if code := api.CodeOf(err); code == api.Unavailable || code == api.Unreachable || code == api.Forbidden {
				silent[s.Node] = true
				err = fmt.Errorf("%w; the node's other services were not tried", err)
			}
			return page, err
		})
		var text strings.Builder
		for _, line := range page.Lines {
			fmt.Fprintf(&text, "%s %s\n", line.Time.UTC().Format("2006-01-02T15:04:05.000Z"), plain.Text(line.Text))
		}
		if text.Len() > 0 {
			b.add(path.Join("logs", s.Node, s.Name+".log"), []byte(b.masker.Text(text.String())))
		}
	}
}

func (b *bundle) journal(ctx context.Context) {
	text, ok := fetch(ctx, b, "the journal", func(ctx context.Context) ([]byte, error) {
		return exec.CommandContext(ctx, "journalctl", "--unit=smd*", "--lines=20000", "--output=short-iso-precise", "--no-pager", "--quiet").Output()
	})
	if ok {
		b.add("journal.log", []byte(b.masker.Text(plain.Text(string(text)))))
	}
}

func (b *bundle) addJSON(name string, value any) {
	data, err := b.masker.JSON(value)
	b.err = errors.Join(b.err, err)
	b.add(name, append(data, '\n'))
}

func (b *bundle) add(name string, data []byte) {
	if b.err == nil {
		b.err = b.tar.WriteHeader(&tar.Header{Name: path.Join("smd-support", name), Mode: 0o600, Size: int64(len(data)), ModTime: time.Now()})
	}
	if b.err == nil {
		_, b.err = b.tar.Write(data)
	}
}
