// Package forecast says what servicepods would do to a cluster, as it is or
// after a change. It makes the change to a private copy of the cluster's
// records, and carries out the planner's plans there.
package forecast

import (
	"context"
	"maps"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// Forecast is the result of `servicepods plan`. Its JSON form is a promise.
type Forecast struct {
	Settings snapshot.Settings `json:"settings"`
	// Changes is true unless every action is Keep, Pending or None.
	Changes bool     `json:"changes"`
	Actions []Action `json:"actions"`
	// Deletable is what a later deletion would do, and is no change.
	Deletable []Deletable `json:"deletable"`
	// Scalable is the same for workloads.
	Scalable []Scalable `json:"scalable,omitempty"`
	// Sleepers is what a later sleep would do, and is no change either.
	Sleepers []Sleeper `json:"sleepers,omitempty"`

	// proposed means that it is about a change, not about the cluster as it is.
	proposed       bool
	manyNamespaces bool
}

// Action is one thing that would happen to a Service or to one of its pods or workloads.
type Action struct {
	Namespace string `json:"namespace"`
	// Service is empty for an action on a holder's pod, and for those of a wake.
	Service string `json:"service"`
	Verb    Verb   `json:"action"`
	Pod     string `json:"pod,omitempty"`
	// Workload is as kubectl takes it, and Replicas the count that is stored or restored.
	Workload string `json:"workload,omitempty"`
	Replicas int32  `json:"replicas,omitempty"`
	// Labels are those of the pod to create. Its name depends on what the API
	// server has yet to choose.
	Labels labelset.Set `json:"labels,omitempty"`
	// Delay is for Schedule, and DeleteAfter, in RFC 3339 form, for Pending.
	Delay       string      `json:"delay,omitempty"`
	DeleteAfter string      `json:"deleteAfter,omitempty"`
	Reason      plan.Reason `json:"reason,omitempty"`
	Message     string      `json:"message"`
}

// Verb is one of the constants below, a plan.Step, a holder's Join, Unjoin or Retire, or what plan.Action.WorkloadVerb returns.
type Verb string

// The verbs that are not steps.
const (
	Restrict Verb = "Restrict"
	Delete   Verb = "Delete"
	Keep     Verb = "Keep"
	Create   Verb = "Create"
	// Schedule stands for Delete where there is a deletion delay.
	Schedule Verb = "Schedule"
	// Pending and Cancel are for a pod that was scheduled earlier.
	Pending Verb = "Pending"
	Cancel  Verb = "Cancel"
	// ScheduleScaleDown and CancelScaleDown are Schedule and Cancel for a workload.
	ScheduleScaleDown Verb = "ScheduleScaleDown"
	CancelScaleDown   Verb = "CancelScaleDown"
	// None says why a Service gets no new pod.
	None Verb = "None"
)

func (a Action) changes() bool { return a.Verb != Keep && a.Verb != Pending && a.Verb != None }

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
	f := Forecast{Settings: seen.Settings, Actions: []Action{}, Deletable: []Deletable{}, manyNamespaces: scope.Namespace == ""}
	seen.Cluster.Each(func(name string, ix *state.Index) {
		include := func(service string) bool {
			return inScope(state.Key{Kind: state.KindService, Namespace: name, Name: service})
		}
		w := newWorld(seen, name, ix)
		f.add(reader, w.settle(), include)
		for _, m := range w.mistakes() {
			if m.blocksWake && include(m.service) {
				reader.Warn("%s", m.text)
			}
		}
		if include("") {
			f.Sleepers = append(f.Sleepers, w.sleepers(reader.Warn)...)
		}
		deletable, scalable := w.atRisk()
		for _, d := range deletable {
			if slices.ContainsFunc(d.Services, include) {
				f.Deletable = append(f.Deletable, d)
			}
		}
		for _, s := range scalable {
			if slices.ContainsFunc(s.ScaledBy, include) {
				f.Scalable = append(f.Scalable, s)
			}
		}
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
	shipped, err := guard.New(seen.InForce())
	if err != nil {
		return Forecast{}, err
	}
	f := Forecast{Settings: seen.Settings, Actions: []Action{}, Deletable: []Deletable{}, proposed: true}
	f.manyNamespaces = touched.Clone().Delete(change.Namespace).Len() > 0
	for _, name := range sets.List(touched) {
		var before, after *world
		seen.Cluster.View(name, func(ix *state.Index) { before, after = newWorld(seen, name, ix), newWorld(seen, name, ix) })
		w := writer{world: after, reader: reader, guard: shipped, named: sets.New[string](), rights: map[authorizationv1.ResourceAttributes]bool{}}
		if err := w.apply(ctx, documents[name]); err != nil {
			return Forecast{}, err
		}
		if name == change.Namespace {
			if err := w.delete(ctx, change.Delete, change.Orphan); err != nil {
				return Forecast{}, err
			}
		}
		anyway, outcomes := before.settle(), after.settle()
		f.add(reader, outcomes, func(service string) bool {
			return w.named.Has(service) || !slices.Equal(anyway[service].changes(), outcomes[service].changes())
		})
		w.warnOfMistakes(before)
		f.Sleepers = append(f.Sleepers, after.sleepers(reader.Warn)...)
		wasDeletable, wasScalable := before.atRisk()
		deletable, scalable := after.atRisk()
		already := sets.New[string]()
		for _, d := range wasDeletable {
			already.Insert(d.Pod)
		}
		for _, s := range wasScalable {
			already.Insert(s.Workload)
		}
		for _, s := range scalable {
			if !already.Has(s.Workload) || w.named.HasAny(s.ScaledBy...) {
				f.Scalable = append(f.Scalable, s)
			}
		}
		for _, d := range deletable {
			if !already.Has(d.Pod) || w.named.HasAny(d.Services...) {
				f.Deletable = append(f.Deletable, d)
			}
		}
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
