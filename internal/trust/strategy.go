package trust

import (
	"fmt"

	"smd/internal/state"
)

// StrategyStatement says how the stored strategy stands.
type StrategyStatement struct {
	// Serial grows with each change, from one strategy to the next too.
	Serial uint64
	// Digest covers the plan and its progress. It is empty when there is no strategy.
	Digest string `json:",omitempty"`
}

// StrategyDigest identifies the plan and the progress that a view holds.
func StrategyDigest(v *state.View) string {
	progress := v.Strategies.Digest(state.Current)
	if progress == (state.Digest{}) {
		return ""
	}
	return fmt.Sprintf("%x-%x", v.Plans.Digest(state.Current), progress)
}

func underWay(v *state.View) bool {
	s := v.Strategies.Value(state.Current).State
	return s == state.Applying || s == state.ApplyPaused || s == state.Aborting
}

func strategyVoucherName(node string) string { return "strategy/" + node }

// storedSerial is the highest serial under which a controller has signed a digest, or zero.
func (j Judge) storedSerial(v *state.View, digest string) (serial uint64) {
	controllers := j.Running.Controllers()
	for _, voucher := range v.Vouchers.All() {
		if s := j.read(voucher).Strategy; s != nil && s.Digest == digest && s.Serial > serial && j.signedByOneOf(voucher, controllers) {
			serial = s.Serial
		}
	}
	return serial
}

// VouchedStrategy reports whether the node may act on the stored strategy, and returns what to remember.
// The lack of a strategy needs no voucher, and one that has gone cannot be put back.
func (j Judge) VouchedStrategy(v *state.View) (StrategyStatement, bool) {
	known := j.Memory.Strategy
	digest := StrategyDigest(v)
	serial := j.storedSerial(v, digest)
	if serial > known.Serial || digest == known.Digest || digest == "" || !j.Enforcing() {
		return StrategyStatement{Serial: max(serial, known.Serial), Digest: digest}, true
	}
	return known, false
}

// firstSerial is that of a strategy from before vouchers. The first change comes after it.
const firstSerial = 1

// VouchForStrategy signs the strategy as a change leaves it. The change must
// have been decided from one that is vouched for, or else delete it.
func (j Judge) VouchForStrategy(v *state.View, c *state.Change) error {
	if c == nil || c.Len() == 0 || !j.canSign() {
		return nil
	}
	// A strategy that is deleted because this node missed its course may have got further than it knows.
	last := max(j.Memory.Strategy.Serial, j.storedSerial(v, StrategyDigest(v)), firstSerial)
	next := StrategyStatement{Serial: last + 1, Digest: StrategyDigest(v.With(c))}
	return j.sign(v, c, strategyVoucherName(j.Node), statement{Strategy: &next})
}

// renewStrategy signs again what this node trusts, if the last signer or its CA no longer counts.
func (j Judge) renewStrategy(v *state.View, c *state.Change) error {
	known := j.Memory.Strategy
	if !j.Enforcing() || known == (StrategyStatement{}) || known.Digest != StrategyDigest(v) {
		return nil
	}
	known.Serial = max(known.Serial, firstSerial)
	if j.storedSerial(v, known.Digest) >= known.Serial {
		return nil
	}
	v.Strategies.RequireUnchanged(c, state.Current)
	return j.sign(v, c, strategyVoucherName(j.Node), statement{Strategy: &known})
}
