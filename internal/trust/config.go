package trust

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

const (
	// keptDigests is how many earlier versions a statement names. It covers the store's history.
	keptDigests = 10
	// maxMissed is more versions than a node can miss. A stored version further ahead is made up.
	maxMissed = 1 << 20
	// maxPruned bounds the vouchers that one change removes.
	maxPruned = 32
)

// ConfigStatement says which text is a version of the config. The zero value knows no version.
type ConfigStatement struct {
	Version uint64
	Digest  string
	// Controllers are those who may vouch for the next version.
	Controllers []string
	// Earlier holds the digests of the last versions, so that a rollback cannot be given a forged text.
	Earlier map[uint64]string `json:",omitempty"`
}

func textDigest(source string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(source))) }

// Then returns the statement for a version that follows this one.
func (s ConfigStatement) Then(version uint64, cfg *config.Config) ConfigStatement {
	earlier := map[uint64]string{}
	maps.Copy(earlier, s.Earlier)
	if s.Version != 0 {
		earlier[s.Version] = s.Digest
	}
	maps.DeleteFunc(earlier, func(past uint64, _ string) bool { return past >= version || past+keptDigests < version })
	return ConfigStatement{Version: version, Digest: textDigest(cfg.Source), Controllers: cfg.Controllers(), Earlier: earlier}
}

// OnFaith is Then for a config that needs no voucher. The store's history is believed too.
func (s ConfigStatement) OnFaith(v *state.View, version uint64, cfg *config.Config) ConfigStatement {
	next := s.Then(version, cfg)
	for _, past := range v.PastConfigs.All() {
		if past.Version < version && next.Earlier[past.Version] == "" {
			next.Earlier[past.Version] = textDigest(past.Source)
		}
	}
	return next
}

// Covers reports whether a record is this version or one of the earlier ones.
func (s ConfigStatement) Covers(c state.Config) bool {
	digest := textDigest(c.Source)
	return (c.Version == s.Version && digest == s.Digest) || digest == s.Earlier[c.Version]
}

// LeadsTo reports whether a record is this version or a later one.
func (s ConfigStatement) LeadsTo(c state.Config) bool {
	return c.Version > s.Version || (c.Version == s.Version && s.Covers(c))
}

// Replacing returns the version for a config that takes the place of one that is not vouched for.
// That may be a true one that only this node cannot trace, and the others accept nothing below it.
func (s ConfigStatement) Replacing(stored uint64) uint64 {
	if stored > s.Version+maxMissed {
		return s.Version + 1
	}
	return max(s.Version, stored) + 1
}

type configVoucher struct {
	state.Voucher
	name string
	says ConfigStatement
}

// configVouchers lists the stored vouchers for configs, unchecked, the lowest version first.
func (j Judge) configVouchers(v *state.View) []configVoucher {
	var all []configVoucher
	for name, voucher := range v.Vouchers.All() {
		if s := j.read(voucher).Config; s != nil {
			all = append(all, configVoucher{Voucher: voucher, name: name, says: *s})
		}
	}
	slices.SortStableFunc(all, func(a, b configVoucher) int { return cmp.Compare(a.says.Version, b.says.Version) })
	return all
}

// VouchedConfig returns the statement by which the stored config can be trusted, if there is one.
func (j Judge) VouchedConfig(v *state.View) (ConfigStatement, bool) {
	stored := v.Configs.Value(state.Current)
	digest := textDigest(stored.Source)
	known := j.Memory.Config
	if stored.Version == known.Version && digest == known.Digest {
		return known, true
	}
	// A node that knows no version cannot tell the steps ahead from those behind,
	// which may name a controller of long ago. It goes by its own config alone.
	placed := known.Version != 0
	if !placed {
		known.Controllers = j.Running.Controllers()
	}
	for _, voucher := range j.configVouchers(v) {
		s := voucher.says
		wanted := s.Version == stored.Version && s.Digest == digest
		onTheWay := placed && s.Version < stored.Version
		if s.Version <= known.Version || (!wanted && !onTheWay) || !j.signedByOneOf(voucher.Voucher, known.Controllers) {
			continue
		}
		if wanted {
			return s, true
		}
		known = s
	}
	return ConfigStatement{}, false
}

// VouchForConfig adds this node's voucher for a config to a change.
func (j Judge) VouchForConfig(v *state.View, c *state.Change, s ConfigStatement) error {
	return j.sign(v, c, j.configVoucherName(s.Version), statement{Config: &s})
}

func (j Judge) configVoucherName(version uint64) string {
	return fmt.Sprintf("config/%010d/%s", version, j.Node)
}

// renewConfig keeps this node's own voucher stored. With one from every controller,
// a node that was away needs to know only one of them, and a CA can be replaced.
func (j Judge) renewConfig(v *state.View, c *state.Change) error {
	known := j.Memory.Config
	if known.Version == 0 || known.Version != v.Configs.Value(state.Current).Version {
		return nil
	}
	j.pruneConfigVouchers(v, c)
	own := v.Vouchers.Value(j.configVoucherName(known.Version))
	says := j.read(own).Config
	current := says != nil && says.Version == known.Version && says.Digest == known.Digest
	if current && slices.EqualFunc(own.Chain, j.Notary.Chain(), slices.Equal) && j.signedByOneOf(own, []string{j.Node}) {
		return nil
	}
	return j.VouchForConfig(v, c, known)
}

// pruneConfigVouchers keeps those of the present version, and of each that changed the controllers.
func (j Judge) pruneConfigVouchers(v *state.View, c *state.Change) {
	var kept ConfigStatement
	for _, voucher := range j.configVouchers(v) {
		switch s := voucher.says; {
		case s.Version >= j.Memory.Config.Version || s.Version == kept.Version:
		case !slices.Equal(s.Controllers, kept.Controllers):
			kept = s
		case c.Len() < maxPruned:
			v.Vouchers.Delete(c, voucher.name)
		}
	}
}
