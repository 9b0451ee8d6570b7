package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// Event is one item of `servicepods status --watch`. Its JSON form is a promise.
type Event struct {
	Type       watch.EventType `json:"type"`
	Namespace  string          `json:"namespace"`
	Pod        string          `json:"pod"`
	State      PodState        `json:"state"`
	Labels     labelset.Set    `json:"labels"`
	CreatedFor string          `json:"createdFor,omitempty"`
	// Services select the pod, or had it created.
	Services []string `json:"services"`
	// Former means that none does any more, and Services are the last that did.
	Former bool `json:"former,omitempty"`
}

// tracker turns changes to Services and pods into events.
//
// A pod that has been shown is followed until it is gone. By the time that
// servicepods deletes one, its Service has another selector or is itself gone.
type tracker struct {
	cluster state.Cluster
	shown   map[state.Key]sighting
	events  []Event
}

// sighting is the last that was shown of a pod.
type sighting struct {
	pod      *state.Pod
	services []string
	former   bool
}

func (t *tracker) put(record state.Record) {
	t.cluster.Update(record.Key().Namespace, func(ix *state.Index) { t.putIn(ix, record) })
}

func (t *tracker) remove(key state.Key) {
	t.cluster.Update(key.Namespace, func(ix *state.Index) { t.removeFrom(ix, key) })
}

func (t *tracker) putIn(ix *state.Index, record state.Record) {
	old := ix.Get(record.Key())
	ix.Put(record)
	if pod, ok := record.(*state.Pod); ok {
		t.review(ix, pod)
	} else {
		t.reviewPodsOf(ix, old, record)
	}
}

func (t *tracker) removeFrom(ix *state.Index, key state.Key) {
	old := ix.Get(key)
	ix.Remove(key)
	t.forget(key)
	t.reviewPodsOf(ix, old)
}

// replace catches up on one kind, at the start and after an expired watch.
func (t *tracker) replace(kind state.Kind, records []state.Record) {
	t.cluster.Replace(kind, records, t.putIn, t.removeFrom)
}

// reviewPodsOf reviews the pods of those records that are Services.
func (t *tracker) reviewPodsOf(ix *state.Index, records ...state.Record) {
	for _, record := range records {
		if service, ok := record.(*state.Service); ok {
			for _, pod := range slices.AppendSeq(selectedBy(ix, service.Selector), ix.CreatedFor(service.Name)) {
				t.review(ix, pod)
			}
		}
	}
}

func (t *tracker) review(ix *state.Index, pod *state.Pod) {
	key := pod.Key()
	if last, ok := t.shown[key]; ok && last.pod.UID != pod.UID {
		t.forget(key)
	}
	services := sets.New[string]()
	for service := range ix.ServicesSelecting(pod.Labels) {
		services.Insert(service.Name)
	}
	if ix.Service(pod.CreatedFor) != nil {
		services.Insert(pod.CreatedFor)
	}

	last, known := t.shown[key]
	now := sighting{pod: pod, services: sets.List(services)}
	if len(services) == 0 {
		now.services, now.former = last.services, true
	}
	switch {
	case !known && now.former:
		return
	case !known:
		t.emit(watch.Added, now)
	case !state.Equivalent(last.pod, pod) || last.former != now.former || !slices.Equal(last.services, now.services):
		t.emit(watch.Modified, now)
	}
	t.shown[key] = now
}

func (t *tracker) forget(key state.Key) {
	if last, ok := t.shown[key]; ok {
		delete(t.shown, key)
		t.emit(watch.Deleted, last)
	}
}

func (t *tracker) emit(change watch.EventType, s sighting) {
	t.events = append(t.events, Event{
		Type: change, Namespace: s.pod.Namespace, Pod: s.pod.Name, State: stateOf(s.pod), Labels: s.pod.Labels,
		CreatedFor: s.pod.CreatedFor, Services: s.services, Former: s.former,
	})
}
