package state

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// Namespace is the record of a Namespace.
type Namespace struct {
	Name        string
	UID         types.UID
	Labels      labelset.Set
	Choices     marks.Choices
	Terminating bool
	// Joined means that it has the label which --opt-in asks for. Only the exact
	// value counts, as in the webhook's namespace selector.
	Joined bool
	// Hardened means that it enforces the restricted Pod Security level.
	Hardened bool
	// AssignsUsers means that OpenShift gives its pods a user ID, and refuses any other.
	AssignsUsers bool
}

// NewNamespace returns the record of a Namespace.
func NewNamespace(n *corev1.Namespace) *Namespace {
	return &Namespace{
		Name:         n.Name,
		UID:          n.UID,
		Labels:       labelset.From(n.Labels),
		Choices:      marks.ReadChoices(marks.OnNamespace, n.Labels, n.Annotations),
		Terminating:  n.DeletionTimestamp != nil,
		Joined:       n.Labels[marks.Enabled] == "true",
		Hardened:     n.Labels["pod-security.kubernetes.io/enforce"] == "restricted",
		AssignsUsers: n.Annotations["openshift.io/sa.scc.uid-range"] != "",
	}
}

// IsOutByLabel reports whether the namespace has opted out or, under --opt-in, has yet to
// join. Unlike an exclusion, one write to the Namespace ends that, so the guard applies there.
func (n *Namespace) IsOutByLabel(optIn bool) bool { return n.Choices.OptedOut || optIn && !n.Joined }

// Key implements Record.
func (n *Namespace) Key() Key { return Key{KindNamespace, n.Name, n.Name} }
