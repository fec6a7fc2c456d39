package rescue

import (
	"cmp"
	"slices"

	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/ha"
	"smd/internal/ha/pki"
	"smd/internal/state"
	"smd/internal/trust"
)

// standpoint is what the node knows apart from the data, which a witness may have written.
type standpoint struct {
	notary trust.Notary
	memory trust.Memory
	// lastRun is the node's copy of the config, if it has one.
	lastRun *config.Config
}

// newStandpoint is that of a node that has only its file and its certificates.
func (s Site) newStandpoint() (p standpoint) {
	if identity, err := pki.Load(s.TLSDir, s.File.Cluster, s.Node); err == nil {
		p.notary = identity
	}
	// A wrong path to the certificates must not turn the check off.
	p.memory = trust.FirstMemory(s.Node, s.File, true)
	return p
}

// ownStandpoint adds what the node's data directory remembers. A file that cannot be read leaves the node strict.
func (s Site) ownStandpoint() standpoint {
	p := s.newStandpoint()
	last, version, _ := datadir.ReadConfig(s.DataDir, s.File)
	p.memory, _ = datadir.ReadTrust(s.DataDir, p.memory, last, version)
	p.lastRun = last
	return p
}

// judgeConfig returns the judge of the data, and whether the stored config can be believed.
func (r Request) judgeConfig(v *state.View) (trust.Judge, bool) {
	j := trust.Judge{Node: r.Node, Running: cmp.Or(r.standpoint.lastRun, r.File), Notary: r.standpoint.notary, Memory: r.standpoint.memory}
	if r.KeepConfig && r.standpoint.lastRun == nil {
		j.Memory.Strict = false // the operator vouches for the data
	}
	if !j.Enforcing() {
		return j, true
	}
	statement, vouched := j.VouchedConfig(v)
	if vouched {
		j.Memory.Config = statement
	}
	return j, vouched
}

// withLastRun puts the config that the node last ran in place of a stored one that is not vouched for.
func (r Request) withLastRun(p *Plan, j *trust.Judge, v *state.View, entries []ha.Entry) []ha.Entry {
	stored := v.Configs.Value(state.Current).Version
	own := state.Config{
		Version: j.Memory.Config.Replacing(stored), Source: r.standpoint.lastRun.Source,
		By: r.By, Time: r.Now.UTC(), Summary: "in a recovery: the config that " + r.Node + " last ran",
	}
	p.notef("No controller has vouched for version %d of the config, so the one that %s last ran becomes version %d.", stored, r.Node, own.Version)
	c := &state.Change{}
	v.Configs.Put(c, state.Current, own)
	// The first write is the config. The rest is a checkpoint of no time.
	record := c.Txn(state.Origin{Node: r.Node}).Then[0]
	others := slices.DeleteFunc(slices.Clone(entries), func(e ha.Entry) bool { return e.Key == record.Key })
	return append(others, ha.Entry{Key: record.Key, Value: record.Value, Rev: 1})
}

// vouch signs the new cluster's config, and its strategy if that can be believed.
func (r Request) vouch(p *Plan, j trust.Judge, v *state.View, c *state.Change) error {
	if j.Enforcing() {
		j.Memory.Config = j.Memory.Config.Then(p.Version, p.Config)
	} else {
		j.Memory.Config = j.Memory.Config.OnFaith(v, p.Version, p.Config)
	}
	strategy, vouched := j.VouchedStrategy(v)
	if s, ok := v.Strategies.Get(state.Current); ok && vouched {
		p.notef("A strategy is stored, in the state %s. If it was under way, it carries on from there.", s.State)
	} else if ok {
		p.notef("A strategy is stored that no controller has vouched for. None of its steps will run.")
	}
	j.Running = p.Config
	j.Memory.Strategy = strategy
	j.Memory.Strict = r.standpoint.memory.Strict && (j.Notary != nil || p.Config.Etcd == nil)
	p.trusted = j.Memory
	return j.Renew(v.With(c), c)
}

// remember writes what the node's daemon starts from.
func (s Site) remember(p *Plan) error {
	if err := datadir.WriteTrust(s.DataDir, p.trusted); err != nil {
		return err
	}
	return datadir.WriteConfig(s.DataDir, p.Config, p.Version)
}
