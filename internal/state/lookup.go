package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"servicepods.io/servicepods/internal/labelset"
)

// recordSet is a set of records whose zero value is ready to use.
type recordSet[R Record] map[Key]R

func (s *recordSet[R]) add(record R) {
	if *s == nil {
		*s = recordSet[R]{}
	}
	(*s)[record.Key()] = record
}

func (s recordSet[R]) sorted() []R {
	return slices.SortedFunc(maps.Values(s), func(a, b R) int {
		return cmp.Or(compareKeys(a, b), cmp.Compare(a.Key().Kind, b.Key().Kind))
	})
}

// buckets is a multimap whose zero value is ready to use. A bucket is a slice
// because most hold one item, and a map for each would triple the memory.
type buckets[T comparable] map[string][]T

func (b *buckets[T]) add(key string, item T) {
	if *b == nil {
		*b = buckets[T]{}
	}
	(*b)[key] = append((*b)[key], item)
}

func (b *buckets[T]) remove(key string, item T) {
	rest := without((*b)[key], item)
	if len(rest) > 0 {
		(*b)[key] = rest
	} else {
		delete(*b, key)
	}
}

// without removes item in place, and does not keep the order.
func without[T comparable](items []T, item T) []T {
	i := slices.Index(items, item)
	if i < 0 {
		return items
	}
	last := len(items) - 1
	items[i] = items[last]
	clear(items[last:])
	return items[:last]
}

// byLabels finds the items that a selector selects. Items with equal labels,
// such as a ReplicaSet's pods, form one group, and a look-up walks only the
// groups that have the selector's rarest pair.
type byLabels[T comparable] struct {
	groups map[labelset.Set]*group[T]
	byPair buckets[*group[T]]
}

type group[T comparable] struct {
	labels labelset.Set
	items  []T
}

func (x *byLabels[T]) add(labels labelset.Set, item T) {
	if labels == "" {
		return
	}
	g := x.groups[labels]
	if g == nil {
		g = &group[T]{labels: labels}
		if x.groups == nil {
			x.groups = map[labelset.Set]*group[T]{}
		}
		x.groups[labels] = g
		for pair := range labels.Pairs() {
			x.byPair.add(pair, g)
		}
	}
	g.items = append(g.items, item)
}

func (x *byLabels[T]) remove(labels labelset.Set, item T) {
	g := x.groups[labels]
	if g == nil {
		return
	}
	g.items = without(g.items, item)
	if len(g.items) > 0 {
		return
	}
	delete(x.groups, labels)
	for pair := range labels.Pairs() {
		x.byPair.remove(pair, g)
	}
}

func (x *byLabels[T]) selectedBy(selector labelset.Set) iter.Seq[T] {
	return itemsOf(x.groupsSelectedBy(selector))
}

func (x *byLabels[T]) groupsSelectedBy(selector labelset.Set) iter.Seq[*group[T]] {
	return func(yield func(*group[T]) bool) {
		for _, g := range x.byPair[rarestPair(x.byPair, selector)] {
			if selector.Selects(g.labels) && !yield(g) {
				return
			}
		}
	}
}

func (x *byLabels[T]) matchedBy(m Matcher) iter.Seq[T] {
	var groups []*group[T]
	if m.isBroad() {
		groups = slices.Collect(maps.Values(x.groups))
	}
	for _, required := range m.oneOf {
		groups = slices.AppendSeq(groups, x.groupsSelectedBy(required))
	}
	return itemsOf(slices.Values(slices.DeleteFunc(groups, func(g *group[T]) bool { return !m.meetsExpressions(g.labels) })))
}

func itemsOf[T comparable](groups iter.Seq[*group[T]]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for g := range groups {
			for _, item := range g.items {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// bySelector finds the items whose selector selects some labels. A selector is
// filed under just one of its pairs, the least used so far, so a label that
// thousands of selectors share never gathers a long list.
type bySelector[T comparable] struct {
	byPair buckets[selecting[T]]
}

type selecting[T comparable] struct {
	selector labelset.Set
	item     T
}

func (x *bySelector[T]) add(selector labelset.Set, item T) {
	if selector != "" {
		x.byPair.add(rarestPair(x.byPair, selector), selecting[T]{selector, item})
	}
}

func (x *bySelector[T]) remove(selector labelset.Set, item T) {
	for pair := range selector.Pairs() {
		x.byPair.remove(pair, selecting[T]{selector, item})
	}
}

func (x *bySelector[T]) selecting(labels labelset.Set) iter.Seq[T] {
	return func(yield func(T) bool) {
		for pair := range labels.Pairs() {
			for _, entry := range x.byPair[pair] {
				if entry.selector.Selects(labels) && !yield(entry.item) {
					return
				}
			}
		}
	}
}

// byMatcher finds the items whose Matcher selects some labels.
type byMatcher[T comparable] struct {
	narrow bySelector[matching[T]]
	// broad holds those that require no particular label. Each look-up tries them all.
	broad []matching[T]
}

type matching[T comparable] struct {
	matcher *Matcher
	item    T
}

func (x *byMatcher[T]) add(m *Matcher, item T) {
	if m.isBroad() {
		x.broad = append(x.broad, matching[T]{m, item})
	}
	for _, required := range m.oneOf {
		x.narrow.add(required, matching[T]{m, item})
	}
}

func (x *byMatcher[T]) remove(m *Matcher, item T) {
	x.broad = without(x.broad, matching[T]{m, item})
	for _, required := range m.oneOf {
		x.narrow.remove(required, matching[T]{m, item})
	}
}

func (x *byMatcher[T]) selecting(labels labelset.Set) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, entry := range slices.AppendSeq(slices.Clip(x.broad), x.narrow.selecting(labels)) {
			if entry.matcher.meetsExpressions(labels) && !yield(entry.item) {
				return
			}
		}
	}
}

func rarestPair[T comparable](byPair buckets[T], selector labelset.Set) string {
	rarest, size := "", 0
	for pair := range selector.Pairs() {
		if n := len(byPair[pair]); rarest == "" || n < size {
			rarest, size = pair, n
		}
	}
	return rarest
}
