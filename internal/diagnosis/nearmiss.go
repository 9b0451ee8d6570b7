package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// likeness is the ground for thinking that a selector is meant for a provider that
// it misses, from the strongest.
type likeness int

const (
	// typo means that the provider has a label very like the one that it lacks.
	typo likeness = iota
	sameName
	// sameOtherLabels means that it has the rest of the selector.
	sameOtherLabels
)

type miss struct {
	state.Provider
	likeness likeness
	// wanted is the part of the selector that the provider lacks, and lookalike its typo of that, or "".
	wanted    labelset.Set
	lookalike string
}

// nearMiss is for a Service that has no pod and no workload of its own. So blue and
// green, which differ in one label on purpose, never get here.
func (e examination) nearMiss() Diagnosis {
	var misses []miss
	for _, twins := range e.ix.ProvidersNear(e.service) {
		if m, ok := missOf(e.service, e.oneOf(twins)); ok {
			misses = append(misses, m)
		}
	}
	if len(misses) == 0 {
		return Diagnosis{}
	}
	best := slices.MinFunc(misses, func(a, b miss) int {
		return cmp.Or(cmp.Compare(a.likeness, b.likeness), compareProviders(a.Provider, b.Provider))
	})
	// Pods come and go, so of those that are as likely the one that is named stays.
	if i := slices.IndexFunc(misses, func(m miss) bool { return m.likeness == best.likeness && m.String() == e.stored.Message }); i >= 0 {
		best = misses[i]
	}
	return Diagnosis{Reason: SelectorMismatch, Message: best.String(), Subject: Subject{Kind: best.Kind, Name: best.Name}}
}

func missOf(service *state.Service, provider state.Provider) (miss, bool) {
	lacking := service.Selector.Without(provider.Labels)
	m := miss{Provider: provider, wanted: lacking}
	switch {
	case lacking == "":
		return miss{}, false
	case strings.Contains(string(lacking), ","):
		m.likeness = sameName
		return m, provider.Name == service.Name && provider.Kind != state.KindPod
	}
	key, value, _ := strings.Cut(string(lacking), "=")
	namesTheApp := slices.Contains(state.NameKeys, key)
	for pair := range provider.Labels.Without(service.Selector).Pairs() {
		otherKey, otherValue, _ := strings.Cut(pair, "=")
		// A provider that has the key with another value is another application, such as
		// one with the same name and another component.
		underOtherKey := namesTheApp && otherValue == value && slices.Contains(state.NameKeys, otherKey) && !provider.Labels.Has(key)
		if underOtherKey || labelset.LooksLike(string(lacking), pair) {
			m.lookalike = pair
			return m, true
		}
	}

	switch {
	case provider.Name == service.Name:
		m.likeness = sameName
	case lacking != service.Selector && !namesTheApp:
		m.likeness = sameOtherLabels
	default:
		// The applications of one release share every label but their name.
		return miss{}, false
	}
	return m, true
}

// oneOf chooses among providers that have the same labels.
func (e examination) oneOf(twins []state.Provider) state.Provider {
	if i := slices.IndexFunc(twins, func(p state.Provider) bool { return Names(e.stored.Message, p) }); i >= 0 {
		return twins[i]
	}
	return slices.MinFunc(twins, compareProviders)
}

// compareProviders puts workloads before pods.
func compareProviders(a, b state.Provider) int {
	switch aIsPod, bIsPod := a.Kind == state.KindPod, b.Kind == state.KindPod; {
	case aIsPod == bIsPod:
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	case aIsPod:
		return 1
	}
	return -1
}

// Names reports whether the message of a SelectorMismatch is about the provider.
func Names(message string, provider state.Provider) bool {
	_, subject, _ := strings.Cut(message, "; ")
	kind, subject, _ := strings.Cut(subject, " ")
	name, _, _ := strings.Cut(subject, " ")
	return state.Kind(kind) == provider.Kind && name == provider.Name
}

func (m miss) String() string {
	var has []string
	for pair := range m.wanted.Pairs() {
		key, _, _ := strings.Cut(pair, "=")
		if value, ok := m.Labels.Lookup(key); ok {
			has = append(has, key+"="+value)
		} else {
			has = append(has, "no label "+key)
		}
	}
	return fmt.Sprintf("the selector has %s; %s %s has %s", m.wanted, m.Kind, m.Name, cmp.Or(m.lookalike, strings.Join(has, ", ")))
}
