package reconciler

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// namespace is what the leader keeps between passes. None of it can cause a write,
// so a restart only makes a wait begin again or a log line repeat.
//
// The queue gives a namespace to one worker at a time. Only the agenda and the gauges
// are used from elsewhere, and have locks.
type namespace struct {
	name     string
	agenda   agenda
	ledger   ledger
	turns    turns
	memories map[state.Key]*memory
	// own is the memory of the Namespace's own plan, and holders what that last said.
	own     memory
	holders plan.Holders
	gauges  gauges
	// dryRun holds the writes that --dry-run has logged for each object.
	dryRun map[state.Key]sets.Set[write]
}

// memory is what is kept about one Service.
type memory struct {
	uid   types.UID
	facts plan.Facts
	// inherited means that the Service predates this leader, and that so does any need for a pod.
	inherited bool
	reported  reported
}

// remember returns what is kept about a Service. A new one of an old name starts afresh.
// For nil it forgets the Service, and returns a memory that is not kept.
func (ns *namespace) remember(key state.Key, service *state.Service) *memory {
	if key.Kind == state.KindNamespace {
		return &ns.own
	}
	if service == nil {
		delete(ns.memories, key)
		ns.gauges.forget(key)
		return &memory{}
	}
	m := ns.memories[key]
	if m == nil || m.uid != service.UID {
		m = &memory{uid: service.UID}
		ns.memories[key] = m
		ns.gauges.forget(key)
	}
	return m
}

func (ns *namespace) moment(facts plan.Facts, now time.Time) plan.Moment {
	return plan.Moment{Now: now, Facts: facts, Refusal: ns.ledger.refusal, LastCreation: ns.ledger.lastCreation, Holders: ns.holders}
}

// due returns the actions that may be carried out now, and sets a reminder for the others.
func (ns *namespace) due(key state.Key, actions plan.Actions, now time.Time) plan.Actions {
	due, next := ns.ledger.due(actions, now)
	ns.agenda.remind(key, next)
	return due
}

type namespaces struct {
	mu         sync.Mutex
	byName     map[string]*namespace
	createRate *rate.Limiter
}

func (all *namespaces) get(name string) *namespace {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.getLocked(name)
}

func (all *namespaces) getLocked(name string) *namespace {
	if all.byName[name] == nil {
		all.byName[name] = &namespace{
			name: name, agenda: newAgenda(), ledger: ledger{entries: map[write]*entry{}},
			turns: turns{limiter: all.createRate}, memories: map[state.Key]*memory{}, dryRun: map[state.Key]sets.Set[write]{},
		}
	}
	return all.byName[name]
}

// add puts keys on a namespace's agenda. It holds the lock, so that the namespace is not dropped meanwhile.
func (all *namespaces) add(name string, keys sets.Set[state.Key], now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.getLocked(name).agenda.add(keys, now)
}

// dropIfEmpty frees a namespace that has no Service and nothing to do.
func (all *namespaces) dropIfEmpty(ns *namespace) {
	if len(ns.memories) > 0 {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if ns.agenda.isEmpty() {
		delete(all.byName, ns.name)
	}
}
