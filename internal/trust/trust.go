// Package trust decides whether a controller has vouched for the stored config
// and the stored strategy. It is pure.
//
// Whoever holds a witness's key can write any record, and as the store's leader
// can show each node a store of its own. So nothing here rests on the store: a
// node goes by signatures, and by the Memory in its own data directory.
//
//   - A config counts if its version is above the remembered one, and a
//     controller of the remembered one has signed it. A node that missed
//     versions follows the vouchers of those that changed the controllers.
//   - A strategy counts if a controller has signed its plan and its progress
//     together, under a serial above the remembered one. Every change is signed,
//     so no step can be skipped, repeated or moved by a write to the store.
//
// A node that comes from a release without vouchers takes the store on faith
// until every controller can vouch. It then becomes strict, and never goes back.
package trust

import (
	"encoding/json"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// Notary signs with the node's key, and checks the signatures of others. It does no I/O.
type Notary interface {
	Chain() [][]byte
	Sign(text []byte) ([]byte, error)
	// Signer returns the name of the cluster's node that signed a text.
	Signer(text, signature []byte, chain [][]byte) (string, error)
}

// Memory is what a node has last trusted. It is kept as JSON in the data directory.
type Memory struct {
	// Strict says that the node takes nothing on faith.
	Strict   bool
	Config   ConfigStatement
	Strategy StrategyStatement
}

// FirstMemory is the memory of a node with an empty data directory. A controller is strict
// from the start, or a witness could tell it that the cluster has yet to be upgraded.
func FirstMemory(node string, file *config.Config, certified bool) Memory {
	return Memory{Strict: certified && hasWitness(file) && slices.Contains(file.Controllers(), node)}
}

func hasWitness(cfg *config.Config) bool { return len(cfg.Controllers()) < len(cfg.Nodes) }

// Judge is one node's standpoint.
type Judge struct {
	Node string
	// Running is the config that the node runs.
	Running *config.Config
	// Notary is nil on a node without certificates.
	Notary Notary
	Memory Memory
}

// Enforcing reports whether the node needs vouchers. A cluster without a witness can do without certificates.
func (j Judge) Enforcing() bool {
	return j.Memory.Strict && (j.Notary != nil || hasWitness(j.Running))
}

// IsController reports whether a node is a controller of the running config.
func (j Judge) IsController(node string) bool { return slices.Contains(j.Running.Controllers(), node) }

// ShouldBeStrict reports whether the time of faith is over. The reports that it
// reads can be forged, but only by a witness that is obeyed anyway until then.
func (j Judge) ShouldBeStrict(v *state.View) bool {
	switch {
	case j.Notary == nil:
		return false
	case j.strictController(v) != "":
		return true
	case !j.IsController(j.Node) || underWay(v):
		// An older witness stores the progress of its own steps, and must be able to finish.
		return false
	}
	return !slices.ContainsFunc(j.Running.Controllers(), func(node string) bool {
		report, reported := v.Reports.Get(node)
		return node != j.Node && !report.CanVouch && (reported || !hasWitness(j.Running))
	})
}

// strictController names another controller that says that it needs vouchers, if there is one.
func (j Judge) strictController(v *state.View) string {
	for _, node := range j.Running.Controllers() {
		if node != j.Node && v.Reports.Value(node).Strict {
			return node
		}
	}
	return ""
}

// MayChange refuses a change of the config or the strategy that the controllers would not act on.
func (j Judge) MayChange(v *state.View, what string) error {
	if !j.IsController(j.Node) {
		controllers := j.Running.Controllers()
		return state.Refuse(state.NotNow, "only a controller may change %s, and %s is not one; run this on %s",
			what, j.Node, controllers[max(0, slices.IndexFunc(controllers, v.Online))])
	}
	if other := j.strictController(v); j.Notary == nil && other != "" {
		return state.Refuse(state.NotNow, "%s has no certificates, so it cannot vouch for a change of %s; run this on %s", j.Node, what, other)
	}
	return nil
}

// statement is what a voucher signs. One of Config and Strategy is set.
type statement struct {
	Cluster  string
	Config   *ConfigStatement   `json:",omitempty"`
	Strategy *StrategyStatement `json:",omitempty"`
}

// read returns what a voucher says of this cluster, whoever signed it.
func (j Judge) read(voucher state.Voucher) statement {
	var s statement
	if err := json.Unmarshal([]byte(voucher.Statement), &s); err != nil || s.Cluster != j.Running.Cluster {
		return statement{}
	}
	return s
}

func (j Judge) signedByOneOf(voucher state.Voucher, nodes []string) bool {
	if j.Notary == nil {
		return false
	}
	signer, err := j.Notary.Signer([]byte(voucher.Statement), voucher.Signature, voucher.Chain)
	return err == nil && slices.Contains(nodes, signer)
}

func (j Judge) canSign() bool { return j.Notary != nil && j.IsController(j.Node) }

// sign adds a voucher to a change, if this node can vouch at all.
func (j Judge) sign(v *state.View, c *state.Change, name string, s statement) error {
	if !j.canSign() {
		return nil
	}
	s.Cluster = j.Running.Cluster
	text, _ := json.Marshal(s) // it holds plain data only
	signature, err := j.Notary.Sign(text)
	if err != nil {
		return state.Refuse(state.NotNow, "%s cannot sign with its key: %v", j.Node, err)
	}
	v.Vouchers.Put(c, name, state.Voucher{Statement: string(text), Signature: signature, Chain: j.Notary.Chain()})
	return nil
}

// Renew adds to a change the vouchers that the store lacks for what this node trusts, as
// after an upgrade or a new certificate. It removes those that no node can need any more.
func (j Judge) Renew(v *state.View, c *state.Change) error {
	if !j.canSign() {
		return nil
	}
	if err := j.renewConfig(v, c); err != nil {
		return err
	}
	return j.renewStrategy(v, c)
}
