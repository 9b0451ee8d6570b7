package state

import (
	policyv1 "k8s.io/api/policy/v1"
)

// Budget is the record of a PodDisruptionBudget.
type Budget struct {
	Namespace string
	Name      string

	matcher
}

func newBudget(b *policyv1.PodDisruptionBudget) *Budget {
	return &Budget{Namespace: b.Namespace, Name: b.Name, matcher: newMatcher(b.Spec.Selector)}
}

// Key implements Record.
func (b *Budget) Key() Key { return Key{KindBudget, b.Namespace, b.Name} }

func (b *Budget) link(ix *Index)   { ix.budgets.add(b.matcher, b) }
func (b *Budget) unlink(ix *Index) { ix.budgets.remove(b.matcher, b) }
