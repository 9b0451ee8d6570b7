// Package config holds the manifests. The binary carries those that it evaluates itself.
package config

import _ "embed"

// The guard, as rendered from the chart with its default values. Each file begins with a
// ValidatingAdmissionPolicy.
var (
	//go:embed default/guard.yaml
	GuardOfServices string
	//go:embed default/guard-namespaces.yaml
	GuardOfNamespaces string
	//go:embed default/guard-orphaning.yaml
	GuardOfOrphaning string
)
