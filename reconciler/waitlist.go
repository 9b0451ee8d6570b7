package reconciler

import (
	"container/list"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// priority orders the Services in a waitlist.
type priority int

const (
	fresh priority = iota
	// backlog is for the work that a start finds waiting, and for retries.
	backlog
)

// overtakes is how many fresh Services in a row go ahead of the backlog. Without
// a limit, one busy namespace would starve the backlog of all the others.
const overtakes = 9

// waitlist orders the Services that wait for something scarce. Namespaces take
// turns, so a long line in one delays another by a single place. The zero value
// is empty. It is not safe for concurrent use.
type waitlist struct {
	rotations [backlog + 1]rotation
	places    map[reconcile.Request]place
	overtaken int
}

// rotation holds a line for each namespace that has a Service waiting.
type rotation struct {
	// turns holds the lines, with the next to be served in front.
	turns list.List
	lines map[string]*line
}

type line struct {
	namespace string
	turn      *list.Element
	requests  list.List
}

type place struct {
	priority priority
	element  *list.Element
}

func (w *waitlist) isEmpty() bool { return len(w.places) == 0 }

// add leaves a Service where it is if it waits already, unless that is at a lower priority.
func (w *waitlist) add(request reconcile.Request, p priority) {
	if current, waits := w.places[request]; waits && current.priority <= p {
		return
	}
	w.remove(request)
	r := &w.rotations[p]
	if w.places == nil {
		w.places = map[reconcile.Request]place{}
	}
	if r.lines == nil {
		r.lines = map[string]*line{}
	}
	l := r.lines[request.Namespace]
	if l == nil {
		l = &line{namespace: request.Namespace}
		l.turn = r.turns.PushBack(l)
		r.lines[request.Namespace] = l
	}
	w.places[request] = place{p, l.requests.PushBack(request)}
}

func (w *waitlist) remove(request reconcile.Request) {
	at, waits := w.places[request]
	if !waits {
		return
	}
	delete(w.places, request)
	r := &w.rotations[at.priority]
	l := r.lines[request.Namespace]
	l.requests.Remove(at.element)
	if l.requests.Len() == 0 {
		r.turns.Remove(l.turn)
		delete(r.lines, request.Namespace)
	}
}

// peek returns the Service whose turn it is among the eligible namespaces.
func (w *waitlist) peek(eligible func(namespace string) bool) (reconcile.Request, bool) {
	order := []priority{fresh, backlog}
	if w.overtaken >= overtakes {
		order = []priority{backlog, fresh}
	}
	for _, p := range order {
		for turn := w.rotations[p].turns.Front(); turn != nil; turn = turn.Next() {
			if l := turn.Value.(*line); eligible(l.namespace) {
				return l.requests.Front().Value.(reconcile.Request), true
			}
		}
	}
	return reconcile.Request{}, false
}

// serve removes a Service that peek returned, and sends its namespace to the back.
func (w *waitlist) serve(request reconcile.Request) {
	p := w.places[request].priority
	w.overtaken++
	if p == backlog || len(w.rotations[backlog].lines) == 0 {
		w.overtaken = 0
	}
	r := &w.rotations[p]
	r.turns.MoveToBack(r.lines[request.Namespace].turn)
	w.remove(request)
}
