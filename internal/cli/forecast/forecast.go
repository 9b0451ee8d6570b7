// Package forecast says what servicepods would do to a cluster, as it is or
// after a change. It makes the change to a private copy of the cluster's
// records, and carries out the planner's plans there.
package forecast

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// Forecast is the result of `servicepods plan`. Its JSON form is a promise.
type Forecast struct {
	Settings snapshot.Settings `json:"settings"`
	// Changes is true unless every action is Keep or None.
	Changes bool     `json:"changes"`
	Actions []Action `json:"actions"`

	// proposed means that it is about a change, not about the cluster as it is.
	proposed       bool
	manyNamespaces bool
}

// Action is one thing that would happen to a Service or to one of its pods.
type Action struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	Verb      Verb   `json:"action"`
	Pod       string `json:"pod,omitempty"`
	// Labels are those of the pod to create. Its name depends on what the API
	// server has yet to choose.
	Labels  labelset.Set `json:"labels,omitempty"`
	Reason  plan.Reason  `json:"reason,omitempty"`
	Message string       `json:"message"`
}

// Verb is one of the constants below, or a plan.Step.
type Verb string

// The verbs that are not steps.
const (
	Restrict Verb = "Restrict"
	Delete   Verb = "Delete"
	Keep     Verb = "Keep"
	Create   Verb = "Create"
	// None says why a Service gets no new pod.
	None Verb = "None"
)

func (a Action) changes() bool { return a.Verb != Keep && a.Verb != None }

// Change is a set of writes that are taken to happen together.
type Change struct {
	Apply []manifest.Document
	// Delete names Services, and Orphan stands for --cascade=orphan.
	Delete []string
	Orphan bool
	// Namespace is for deletions, and for documents that name none. If it is
	// Enforced, no document may name another.
	Namespace string
	Enforced  bool
	// Labels is a label selector that picks among the documents.
	Labels string
}

// Now forecasts what the controller would do to the Services in scope.
func Now(ctx context.Context, reader *snapshot.Reader, scope snapshot.Scope) (Forecast, error) {
	seen, err := reader.Read(ctx, scope.Namespace)
	if err != nil {
		return Forecast{}, err
	}
	inScope, err := reader.Filter(ctx, scope)
	if err != nil {
		return Forecast{}, err
	}
	if seen.Absent.Has(scope.Namespace) {
		reader.Warn("namespace %s does not exist", scope.Namespace)
	}
	f := Forecast{Settings: seen.Settings, Actions: []Action{}, manyNamespaces: scope.Namespace == ""}
	seen.Cluster.Each(func(name string, ix *state.Index) {
		f.add(reader, newWorld(seen, name, ix).settle(), func(service string) bool {
			return inScope(state.Key{Kind: state.KindService, Namespace: name, Name: service})
		})
	})
	return f, nil
}

// After forecasts a change, for the Services that it names and for those others
// to which it makes a difference.
func After(ctx context.Context, reader *snapshot.Reader, change Change) (Forecast, error) {
	documents, err := change.byNamespace(reader)
	if err != nil {
		return Forecast{}, err
	}
	touched := sets.KeySet(documents)
	if len(change.Delete) > 0 {
		touched.Insert(change.Namespace)
	}
	seen, err := reader.Read(ctx, sets.List(touched)...)
	if err != nil {
		return Forecast{}, err
	}
	f := Forecast{Settings: seen.Settings, Actions: []Action{}, proposed: true}
	f.manyNamespaces = touched.Clone().Delete(change.Namespace).Len() > 0
	for _, name := range sets.List(touched) {
		var before, after *world
		seen.Cluster.View(name, func(ix *state.Index) { before, after = newWorld(seen, name, ix), newWorld(seen, name, ix) })
		w := writer{world: after, reader: reader, named: sets.New[string](), rights: map[string]bool{}}
		if err := w.apply(ctx, documents[name]); err != nil {
			return Forecast{}, err
		}
		if name == change.Namespace {
			if err := w.delete(change.Delete, change.Orphan); err != nil {
				return Forecast{}, err
			}
		}
		anyway, outcomes := before.settle(), after.settle()
		f.add(reader, outcomes, func(service string) bool {
			return w.named.Has(service) || !slices.Equal(anyway[service].changes(), outcomes[service].changes())
		})
	}
	return f, nil
}

func (f *Forecast) add(reader *snapshot.Reader, outcomes map[string]outcome, include func(service string) bool) {
	for _, service := range slices.Sorted(maps.Keys(outcomes)) {
		if o := outcomes[service]; include(service) {
			f.Actions = append(f.Actions, o.actions...)
			f.Changes = f.Changes || len(o.changes()) > 0
			for _, problem := range o.problems {
				reader.Warn("%s", problem)
			}
		}
	}
}
