package state

import (
	"iter"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
)

const (
	// commonLabel is how many differently labelled providers may share a label
	// before having it says nothing about which of them a selector is meant for.
	commonLabel = 32
	// longestNearSelector bounds the search. No person has typed a longer one.
	longestNearSelector = 16
)

// Provider is what a Service's selector may have been meant for: a workload, or a
// pod that no built-in workload stands for.
type Provider struct {
	Kind   Kind
	Name   string
	Labels labelset.Set
}

// ProviderOf returns the zero Provider for a record that is none.
func ProviderOf(record Record) Provider {
	switch r := record.(type) {
	case *Workload:
		if !r.IsGenerated() {
			return Provider{r.Kind, r.Name, r.labels}
		}
	case *Pod:
		if r.CreatedFor == "" && !isWorkload(r.Owner) && !r.Finished && !r.Terminating {
			return Provider{KindPod, r.Name, r.Labels}
		}
	}
	return Provider{}
}

var workloadKinds = []Kind{KindDeployment, KindStatefulSet, KindDaemonSet, KindReplicaSet, KindReplicationController, KindJob, KindCronJob}

func isWorkload(owner Owner) bool { return slices.Contains(workloadKinds, owner.Kind()) }

// changeProvider does nothing for most events, which change no label. Either record may be nil.
func (ix *Index) changeProvider(old, updated Record) {
	if before, after := ProviderOf(old), ProviderOf(updated); before != after {
		ix.providers.remove(before.Labels, before)
		ix.providers.add(after.Labels, after)
	}
}

// NameKeys are the label keys that commonly hold an application's name.
var NameKeys = []string{"app", "app.kubernetes.io/name", "app.kubernetes.io/component", "k8s-app", "name", "run"}

// byLikeness is byLabels that also finds the pairs that look like a given one.
type byLikeness[T comparable] struct {
	byLabels[T]
	byPrint map[labelset.Print][]string
}

func (x *byLikeness[T]) add(labels labelset.Set, item T) {
	for pair := range labels.Pairs() {
		if len(x.byPair[pair]) > 0 {
			continue
		}
		if x.byPrint == nil {
			x.byPrint = map[labelset.Print][]string{}
		}
		sum := labelset.PrintOf(pair)
		x.byPrint[sum] = append(x.byPrint[sum], pair)
	}
	x.byLabels.add(labels, item)
}

func (x *byLikeness[T]) remove(labels labelset.Set, item T) {
	if x.groups[labels] == nil {
		return
	}
	x.byLabels.remove(labels, item)
	for pair := range labels.Pairs() {
		if len(x.byPair[pair]) > 0 {
			continue
		}
		sum := labelset.PrintOf(pair)
		if x.byPrint[sum] = without(x.byPrint[sum], pair); len(x.byPrint[sum]) == 0 {
			delete(x.byPrint, sum)
		}
	}
}

// groupsLike returns the groups that have a pair which could be mistaken for this one.
func (x *byLikeness[T]) groupsLike(pair string) []*group[T] {
	if len(x.groups) == 0 {
		return nil
	}
	var groups []*group[T]
	for sum := range labelset.PrintsNear(pair) {
		for _, other := range x.byPrint[sum] {
			if labelset.LooksLike(pair, other) {
				groups = append(groups, x.byPair[other]...)
			}
		}
	}
	if key, value, _ := strings.Cut(pair, "="); slices.Contains(NameKeys, key) {
		for _, other := range NameKeys {
			if other != key {
				groups = append(groups, x.byPair[other+"="+value]...)
			}
		}
	}
	return groups
}

// ProvidersNear returns the providers that a Service's selector could be meant
// for: those of its name, those that have a label like one of its own, and those
// that share an uncommon one. They come in groups that have the same labels, and a
// group may come twice.
func (ix *Index) ProvidersNear(service *Service) [][]Provider {
	selector := service.Selector
	// A selector for one member of a set is written by a program.
	if strings.Count(string(selector), ",") >= longestNearSelector || selector != workloadSelector(selector) {
		return nil
	}
	var near [][]Provider
	for _, kind := range append(slices.Clip(workloadKinds), KindPod) {
		if provider := ProviderOf(ix.Get(Key{Kind: kind, Name: service.Name})); provider.Labels != "" {
			near = append(near, []Provider{provider})
		}
	}
	for pair := range selector.Pairs() {
		groups := ix.providers.groupsLike(pair)
		if sharing := ix.providers.byPair[pair]; len(sharing) <= commonLabel {
			groups = append(groups, sharing...)
		}
		for _, g := range groups {
			near = append(near, g.items)
		}
	}
	return near
}

// UnservedNear is the reverse of ProvidersNear, for a provider that is about to come
// or go. It yields only Services whose Serving condition is False: one that has
// none is about to get it, and is planned again then.
func (ix *Index) UnservedNear(provider Provider) iter.Seq[*Service] {
	var groups []*group[*Service]
	if namesake := ix.Service(provider.Name); namesake != nil && namesake.isUnserved() {
		groups = append(groups, &group[*Service]{items: []*Service{namesake}})
	}
	for pair := range provider.Labels.Pairs() {
		groups = append(groups, ix.unserved.groupsLike(pair)...)
		if len(ix.providers.byPair[pair]) <= commonLabel+1 {
			groups = append(groups, ix.unserved.byPair[pair]...)
		}
	}
	return itemsOf(slices.Values(groups))
}

// HasTwin reports whether another provider has the same labels.
func (ix *Index) HasTwin(provider Provider) bool {
	g := ix.providers.groups[provider.Labels]
	return g != nil && (len(g.items) > 1 || g.items[0] != provider)
}

func (s *Service) isUnserved() bool {
	return s.Serving != nil && s.Serving.Status != metav1.ConditionTrue && strings.Count(string(s.Selector), ",") < longestNearSelector
}
