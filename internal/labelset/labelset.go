// Package labelset holds a set of labels, or an equality selector, as one
// string. That form is comparable, can be shared by all the pods of a workload,
// and is what the original-selector annotation stores.
package labelset

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/printable"
)

// Set is "key=value" pairs, sorted by key and joined by commas. Kubernetes
// allows neither separator inside a key or a value, so nothing is escaped.
type Set string

// From returns the Set of the given labels.
func From(labels map[string]string) Set {
	keys, size := make([]string, 0, len(labels)), 0
	for key, value := range labels {
		keys = append(keys, key)
		size += len(key) + len(value) + len("=,")
	}
	slices.Sort(keys)

	var text strings.Builder
	text.Grow(size)
	for i, key := range keys {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(key)
		text.WriteByte('=')
		text.WriteString(labels[key])
	}
	return Set(text.String())
}

// Parse reads a Set from text that someone else may have written. It takes
// equalities only: a richer selector could select far more than a Service can.
func Parse(text string) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	labels := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return "", fmt.Errorf("%s is not key=value", printable.Quote(pair))
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
			return "", fmt.Errorf("%s is not a valid label", printable.Quote(pair))
		}
		if _, seen := labels[key]; seen {
			return "", errors.New("key " + key + " appears twice")
		}
		labels[key] = value
	}
	return From(labels), nil
}

// Selects reports whether s, as a Service's selector, selects a pod with these
// labels. Unlike a label selector, the empty Set selects nothing.
func (s Set) Selects(labels Set) bool {
	if s == "" {
		return false
	}
	// Both are sorted, so one pass finds the wanted pairs in order.
	wanted, rest, more := strings.Cut(string(s), ",")
	for pair := range labels.Pairs() {
		if pair != wanted {
			continue
		}
		if !more {
			return true
		}
		wanted, rest, more = strings.Cut(rest, ",")
	}
	return false
}

// Pairs yields each "key=value".
func (s Set) Pairs() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := string(s); rest != ""; {
			var pair string
			pair, rest, _ = strings.Cut(rest, ",")
			if !yield(pair) {
				return
			}
		}
	}
}

// Lookup returns a label's value. With Has and Get it implements labels.Labels.
func (s Set) Lookup(key string) (string, bool) {
	for pair := range s.Pairs() {
		name, value, _ := strings.Cut(pair, "=")
		if name == key {
			return value, true
		}
	}
	return "", false
}

// Has reports whether there is a label with this key.
func (s Set) Has(key string) bool {
	_, ok := s.Lookup(key)
	return ok
}

// Get returns a label's value, or "".
func (s Set) Get(key string) string {
	value, _ := s.Lookup(key)
	return value
}

// Map returns the labels as a new map.
func (s Set) Map() map[string]string {
	labels := map[string]string{}
	for pair := range s.Pairs() {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	return labels
}

// With returns the union of two Sets. Where they share a key, other wins.
func (s Set) With(other Set) Set {
	if s == "" {
		return other
	}
	labels := s.Map()
	maps.Copy(labels, other.Map())
	return From(labels)
}

// Without returns the pairs of s that other does not have.
func (s Set) Without(other Set) Set {
	if other == "" {
		return s
	}
	return Set(strings.Join(slices.DeleteFunc(slices.Collect(s.Pairs()), func(pair string) bool { return Set(pair).Selects(other) }), ","))
}
