package schemas

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// BuiltinRules is the version of the empty [Rules], which needs no record.
const BuiltinRules = "builtin"

// Rule gives a verdict to the nodes that meet all of its conditions.
type Rule struct {
	// Name identifies the rule in decisions.
	Name string `json:"name,omitempty"`
	// Labels is a Kubernetes selector on the Node's labels.
	Labels string `json:"labels,omitempty"`
	// Annotations is a Kubernetes selector on the Node's annotations.
	Annotations string `json:"annotations,omitempty"`
	// Provider is the provider that the node's ID must belong to.
	Provider string `json:"provider,omitempty"`
	// Verdict is the verdict of a matching node.
	Verdict Verdict `json:"verdict"`
	// Manager is the manager of a matching node.
	Manager string `json:"manager,omitempty"`
	// Pool is the pool of a matching node.
	Pool string `json:"pool,omitempty"`
}

// Rules is the data of a rules record: the part of a user's configuration that workers decide by.
type Rules struct {
	// Cluster is the cluster's name.
	Cluster string `json:"cluster,omitempty"`
	// Providers, if set, makes nodes of any other provider foreign.
	Providers []string `json:"providers,omitempty"`
	// Rules are tried in order, before anything else.
	Rules []Rule `json:"rules,omitempty"`
}

// Version is a digest of the providers and rules, the same in any cluster.
func (r Rules) Version() string {
	if len(r.Providers) == 0 && len(r.Rules) == 0 {
		return BuiltinRules
	}
	r.Cluster = ""
	encoded, _ := json.Marshal(r) // Strings and slices of them always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:6])
}

// RecordType implements [Data].
func (Rules) RecordType() Type { return TypeRules }

// Subject implements [Data].
func (r Rules) Subject() string { return TypeRules.Subject(r.Cluster, r.Version()) }

// About implements [Data].
func (r Rules) About() (cluster, name string) { return r.Cluster, r.Version() }
