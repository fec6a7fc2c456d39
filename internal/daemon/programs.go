package daemon

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/driver/ip"
	"smd/internal/engine"
	"smd/internal/guard"
	"smd/internal/reconfig"
	"smd/internal/sys/proc"
)

// programInterval spaces the looks at all that the services need.
const programInterval = 10 * time.Second

// programWatch names what this node lacks, before a failover finds out.
type programWatch struct {
	d       *daemon
	checked *config.Config
	// all is looked at again at nextRound. Until then only lacking is.
	all, lacking []*config.Service
	nextRound    time.Time
	told         []engine.Lack
}

func (w *programWatch) look(s *engine.Snapshot) {
	began := time.Now()
	if w.checked != s.Config {
		w.checked = s.Config
		w.all = withoutMounted(reconfig.Unproven(nil, s.Config, w.d.Node))
		w.nextRound = began
	}
	if !began.Before(w.nextRound) {
		w.nextRound = began.Add(programInterval)
		w.lacking = slices.Clone(w.all)
	}
	var lacks []engine.Lack
	w.lacking = slices.DeleteFunc(w.lacking, func(service *config.Service) bool {
		err := preflight(service)
		if err != nil {
			lacks = append(lacks, lackOf(service, err))
		}
		return err == nil
	})
	if !slices.Equal(lacks, w.told) {
		w.told = lacks
		w.d.tell(func(e *engine.Engine) { e.SetLacks(lacks) })
	}
}

func lackOf(service *config.Service, err error) engine.Lack {
	lack := engine.Lack{Service: service.Name, Reason: err.Error(), Probe: guard.Probe(*service, err)}
	if program, ok := errors.AsType[*proc.ProgramError](err); ok && errors.Is(program, fs.ErrNotExist) {
		lack.File = program.Path
	}
	if foreign, ok := errors.AsType[*ip.ForeignError](err); ok {
		lack.Cure = foreign.Cure()
	}
	return lack
}

// withoutMounted leaves out the services whose files an agent that they need may bring along.
func withoutMounted(services []*config.Service) []*config.Service {
	byName, known := map[string]*config.Service{}, map[string]bool{}
	for _, s := range services {
		byName[s.Name] = s
	}
	var brings func(name string) bool
	brings = func(name string) bool {
		if _, seen := known[name]; !seen {
			s := byName[name]
			known[name] = s.Traits().MayMount || slices.ContainsFunc(s.Needs, brings)
		}
		return known[name]
	}
	return slices.DeleteFunc(services, func(s *config.Service) bool {
		return !s.Traits().InstalledLocally && slices.ContainsFunc(s.Needs, brings)
	})
}
