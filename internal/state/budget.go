package state

import (
	policyv1 "k8s.io/api/policy/v1"
)

// Budget is the record of a PodDisruptionBudget.
type Budget struct {
	Namespace string
	Name      string
	Selector  Matcher
}

func newBudget(b *policyv1.PodDisruptionBudget) *Budget {
	return &Budget{Namespace: b.Namespace, Name: b.Name, Selector: newMatcher(b.Spec.Selector)}
}

// Key implements Record.
func (b *Budget) Key() Key { return Key{KindBudget, b.Namespace, b.Name} }
