package state

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"servicepods.io/servicepods/internal/labelset"
)

// Matcher is a budget's or a workload's label selector, which unlike a Service's
// may have expressions or select everything.
type Matcher struct {
	// oneOf is what an index can look up: a pod that matches has exactly one of
	// these sets of labels.
	oneOf []labelset.Set
	// expressions is the whole selector, or nil where oneOf says it all.
	expressions labels.Selector
}

// MatcherOf returns the Matcher that selects what a Service's selector does.
func MatcherOf(selector labelset.Set) Matcher {
	return Matcher{oneOf: []labelset.Set{selector}}
}

func newMatcher(selector *metav1.LabelSelector) Matcher {
	if selector == nil {
		return MatcherOf("") // no pods, here as in policy/v1
	}
	m := Matcher{oneOf: requiredLabels(selector)}
	if len(selector.MatchExpressions) == 0 {
		return m
	}
	expressions, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return Matcher{} // every pod: in doubt, ours is withheld
	}
	m.expressions = expressions
	return m
}

func requiredLabels(selector *metav1.LabelSelector) []labelset.Set {
	if len(selector.MatchLabels) > 0 {
		return []labelset.Set{labelset.From(selector.MatchLabels)}
	}
	for _, expression := range selector.MatchExpressions {
		if expression.Operator != metav1.LabelSelectorOpIn {
			continue
		}
		var oneOf []labelset.Set
		for _, value := range slices.Compact(slices.Sorted(slices.Values(expression.Values))) {
			oneOf = append(oneOf, labelset.From(map[string]string{expression.Key: value}))
		}
		return oneOf
	}
	return nil
}

func (m Matcher) isBroad() bool { return len(m.oneOf) == 0 }

func (m Matcher) meetsExpressions(podLabels labelset.Set) bool {
	return m.expressions == nil || m.expressions.Matches(podLabels)
}

func (m Matcher) matches(podLabels labelset.Set) bool {
	hasRequired := slices.ContainsFunc(m.oneOf, func(required labelset.Set) bool { return required.Selects(podLabels) })
	return (m.isBroad() || hasRequired) && m.meetsExpressions(podLabels)
}

// beyond returns a Matcher of the labels that a pod needs besides the given ones.
// It may match more than that.
func (m Matcher) beyond(given labelset.Set) Matcher {
	var rest Matcher
	for _, required := range m.oneOf {
		if required.Selects(given) {
			return Matcher{}
		}
		rest.oneOf = append(rest.oneOf, required.Without(given))
	}
	return rest
}
