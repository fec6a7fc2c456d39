package reconfig

import (
	"fmt"
	"iter"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// KeptVersions is how many earlier versions can be rolled back to.
const KeptVersions = 10

func pastName(version uint64) string { return fmt.Sprintf("%010d", version) }

// History lists the versions that the store has, the present one first.
func History(v *state.View) []state.Config {
	current, stored := v.Configs.Get(state.Current)
	var all []state.Config
	for _, past := range v.PastConfigs.All() {
		if past.Version != current.Version {
			all = append(all, past)
		}
	}
	if stored {
		all = append(all, current)
	}
	slices.Reverse(all)
	return all
}

// parsedHistory yields the kept versions, the present one first, as far back as they can be read.
func parsedHistory(v *state.View) iter.Seq2[uint64, *config.Config] {
	return func(yield func(uint64, *config.Config) bool) {
		for _, stored := range History(v) {
			cfg, err := config.ParseStored("an earlier config", []byte(stored.Source))
			if err != nil || !yield(stored.Version, cfg) {
				return
			}
		}
	}
}

// droppedAfter reports whether a version leaves the history when the present one is replaced.
func droppedAfter(present, version uint64) bool { return version+KeptVersions <= present }

// Find returns a version of the config. Version zero means the present one.
func Find(v *state.View, version uint64) (state.Config, error) {
	all := History(v)
	if len(all) == 0 {
		return state.Config{}, state.Refuse(state.NotNow, "this node has not seen the cluster's config yet")
	}
	if i := slices.IndexFunc(all, func(c state.Config) bool { return c.Version == version || version == 0 }); i >= 0 {
		return all[i], nil
	}
	return state.Config{}, state.Refuse(state.NoSuch, "there is no version %d of the config; versions %d to %d are kept", version, all[len(all)-1].Version, all[0].Version)
}

// Before returns the last kept version below one, or else the number just below it.
// The replacement of a config that was not vouched for leaves a gap.
func Before(v *state.View, version uint64) uint64 {
	for _, past := range History(v) {
		if past.Version < version {
			return past.Version
		}
	}
	return version - 1
}

// Archive adds the present version to the history, and drops the oldest. It returns false if
// the history has that version already.
func Archive(v *state.View, current state.Config, change *state.Change) bool {
	if current.Version == 0 || v.PastConfigs.Rev(pastName(current.Version)) != 0 {
		return false
	}
	v.PastConfigs.Put(change, pastName(current.Version), current)
	for name, past := range v.PastConfigs.All() {
		if droppedAfter(current.Version, past.Version) {
			v.PastConfigs.Delete(change, name)
		}
	}
	return true
}
