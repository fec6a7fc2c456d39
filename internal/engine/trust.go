package engine

import (
	"fmt"
	"log/slog"
	"slices"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/trust"
)

// vouching is the node's side of package trust.
type vouching struct {
	memory trust.Memory
	// notary is nil while the node has no certificates.
	notary trust.Notary
	// judged is what the strategy was last judged by, and renewed what the store last lacked no voucher for.
	judged, renewed vouchingInputs
	// strategyRefused says that the stored strategy is not vouched for.
	strategyRefused bool
	// work is what a witness reports of its steps.
	work map[string]state.WorkReport
}

// vouchingInputs is all that a verdict depends on. Signatures are slow, so they are checked only when this changes.
type vouchingInputs struct {
	config, plan, strategy state.Digest
	vouchers               ha.Revision
	notary                 trust.Notary
	version                uint64
	strict, fresh          bool
	file                   *config.Config
}

func (e *Engine) vouchingInputs() vouchingInputs {
	return vouchingInputs{
		config: e.view.Configs.Digest(state.Current), plan: e.view.Plans.Digest(state.Current), strategy: e.view.Strategies.Digest(state.Current),
		vouchers: e.view.Vouchers.Changed(), notary: e.vouching.notary, version: e.configs.version,
		strict: e.vouching.memory.Strict, fresh: e.calls.fresh, file: e.File,
	}
}

// SetNotary brings the node's certificate and key, whenever they have changed.
func (e *Engine) SetNotary(n trust.Notary) {
	e.queue(func() {
		e.vouching.notary = n
		e.stale = true
	})
}

// Trusted is what the shell must keep for the next engine's Options: Trust, Last and LastVersion.
// The version is zero while the node may still be passing through configs from before its time.
func (e *Engine) Trusted() (memory trust.Memory, running *config.Config, version uint64) {
	if e.calls.fresh {
		version = e.configs.version
	}
	return e.vouching.memory, e.configs.whole, version
}

func (e *Engine) judge() trust.Judge {
	return trust.Judge{Node: e.Node, Running: e.configs.whole, Notary: e.vouching.notary, Memory: e.vouching.memory}
}

// trustsConfig reports whether the node may run the stored config, and remembers one that is vouched for.
func (e *Engine) trustsConfig(stored state.Config) bool {
	j, known := e.judge(), &e.vouching.memory.Config
	if !j.Enforcing() {
		// Nothing has checked the way back to a config that a restored etcd holds.
		// Another cluster's config could then pass for a newer one, so the node takes none.
		return !e.onEtcd() || known.Version == 0 || (known.LeadsTo(stored) && !e.inForeignEtcd())
	}
	if known.Version == 0 && !e.calls.fresh {
		// A node that joins passes through old versions, whose controllers it must not come to trust.
		return false
	}
	if s, ok := j.VouchedConfig(e.view); ok {
		*known = s
		return true
	}
	// The node's own text is safe to run. It may be stale, though, so the node does not
	// vouch for it, and a controller that knows a version does not go back to it.
	own := stored.Source == e.File.Source || stored.Source == e.configs.whole.Source
	if own && (known.Version == 0 || !e.controller()) {
		*known = trust.ConfigStatement{}
		return true
	}
	return false
}

// behindOnConfig reports whether another controller runs a newer config than the one that this node is left with.
func (e *Engine) behindOnConfig() bool {
	return slices.ContainsFunc(e.configs.whole.Controllers(), func(node string) bool {
		return node != e.Node && e.view.Reports.Value(node).Config > e.configs.version
	})
}

// followTrust judges the stored strategy, and stores the vouchers that this node owes.
func (e *Engine) followTrust() {
	if !e.calls.fresh {
		return
	}
	t := &e.vouching
	if inputs := e.vouchingInputs(); inputs != t.judged {
		t.judged = inputs
		known, vouched := e.judge().VouchedStrategy(e.view)
		t.memory.Strategy = known
		t.strategyRefused = !vouched
	}
	if !t.memory.Strict && e.configs.version != 0 && e.judge().ShouldBeStrict(e.view) {
		t.memory.Strict = true
		if e.controller() {
			e.event(state.Event{Kind: state.EventVouchersRequired, Subject: e.Node, Reason: e.Node + " now acts only on a config or a strategy that a controller has vouched for"})
		}
	}
	if inputs := e.vouchingInputs(); inputs != t.renewed && e.configs.broken == "" && e.laneFree("vouchers") {
		c := &state.Change{}
		if e.signed(e.judge().Renew(e.view, c)) && c.Len() > 0 {
			e.propose("vouchers", c)
		} else {
			t.renewed = inputs
		}
	}
}

// signed logs a failure to sign, and reports whether there was none.
func (e *Engine) signed(err error) bool {
	if err != nil {
		e.logf(slog.LevelError, e.Node, "%v", err)
	}
	return err == nil
}

func (e *Engine) trustProblems() []state.Alarm {
	if !e.vouching.strategyRefused {
		return nil
	}
	reason := fmt.Sprintf("%s runs no step of the stored strategy, since no controller has vouched for it as it stands", e.Node)
	return []state.Alarm{state.AlarmStrategyUnvouched.Raise(e.Node, reason)}
}
