package config

import (
	"path"
	"time"

	"smd/internal/config/yamlfile"
)

// StarlingX is the settings of package starlingx. The rest of smd sees only the readiness files that they bring along.
type StarlingX struct {
	// Root is put before each of StarlingX's own paths.
	Root string
	// TokenCache is how long Keystone's last word on a token counts while Keystone is away.
	TokenCache time.Duration
	// Networks are the fault manager's names for the nodes' links, in the order of their addresses.
	Networks []string
}

// Path places one of StarlingX's own paths under the root.
func (s *StarlingX) Path(name string) string { return path.Join(s.Root, name) }

var networkName = matching(`mgmt|cluster-host|oam|admin`, "mgmt, cluster-host, oam or admin")

func (r *reader) starlingX(v yamlfile.Value) *StarlingX {
	if !v.Set() {
		return nil
	}
	if v.IsText() {
		if !v.Bool(false) {
			return nil
		}
		v = v.Unset()
	}
	m := v.Map("starlingx", "root", "token_cache", "networks")
	s := &StarlingX{
		Root:       r.text(m.Get("root"), "/", absolutePath),
		TokenCache: m.Get("token_cache").DurationIn(5*time.Minute, time.Second, time.Hour),
	}
	for _, item := range m.Get("networks").OneOrMore(MaxLinks) {
		s.Networks = append(s.Networks, r.text(item, "", networkName))
	}
	if s.Networks == nil {
		s.Networks = []string{"mgmt", "cluster-host", "oam", "admin"}
	}
	return s
}

// flagFiles are those by which StarlingX says that a controller may run services.
func (s *StarlingX) flagFiles(controllers int) Readiness {
	if s == nil {
		return Readiness{}
	}
	configured := s.Path("/etc/platform/.initial_config_complete")
	unhealthy := s.Path("/var/run/.sm_node_unhealthy")
	if controllers == 1 {
		// The only controller keeps its services while it is locked.
		return Readiness{Require: []string{configured, s.Path("/var/run/.goenabled")}, Forbid: []string{unhealthy}}
	}
	return Readiness{
		Require: []string{configured, s.Path("/var/run/goenabled")},
		Forbid:  []string{s.Path("/var/persist/mtc/.node_locked"), unhealthy},
	}
}

func (x expander) starlingX(s *StarlingX) {
	x.fill(&s.Root)
	s.Networks = each(s.Networks, x.text)
}
