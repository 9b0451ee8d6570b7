package forecast

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// world is a copy of one namespace, which the forecast is free to change.
type world struct {
	seen      *snapshot.Snapshot
	namespace string
	ix        *state.Index
	// imagined holds the pods that stand for those a workload has yet to create.
	imagined  sets.Set[*state.Pod]
	deleted   sets.Set[string]
	cancelled sets.Set[string]
	// scaled holds workloads, and scheduled both pods and workloads, as an Action names them.
	scaled    sets.Set[string]
	scheduled map[string]scheduling
	outcomes  map[string]outcome
}

// outcome is all that becomes of one Service.
type outcome struct {
	actions  []Action
	problems []string
}

func (o outcome) changes() []Action {
	return slices.DeleteFunc(slices.Clone(o.actions), func(a Action) bool { return !a.changes() })
}

func newWorld(seen *snapshot.Snapshot, namespace string, ix *state.Index) *world {
	return &world{
		seen: seen, namespace: namespace, ix: ix.Clone(),
		imagined: sets.New[*state.Pod](), deleted: sets.New[string](), scaled: sets.New[string](), cancelled: sets.New[string](),
		scheduled: map[string]scheduling{}, outcomes: map[string]outcome{},
	}
}

// settle does what the controller would until it came to rest.
//
// One plan is not the whole answer. A Service that goes or stops selecting
// changes what its neighbours may have, which takes a second round. Pods are
// created last, as under the create delay; ours change no other Service's plan.
func (w *world) settle() map[string]outcome {
	for range 2 {
		for _, service := range snapshot.Services(w.ix) {
			w.carryOut(w.seen.Plan(w.ix, service))
		}
	}
	w.reviewUnattached()
	for _, service := range snapshot.Services(w.ix) {
		w.conclude(w.seen.Plan(w.ix, service))
	}
	// What one Service spares, another may delete.
	for name, o := range w.outcomes {
		o.actions = slices.DeleteFunc(o.actions, w.overtaken)
		w.outcomes[name] = o
	}
	return w.outcomes
}

func (w *world) carryOut(p plan.Plan) {
	service := *p.Service
	if p.Step != plan.Stay {
		w.record(service.Name, Action{Verb: Verb(p.Step), Reason: p.LeftOut.Reason, Message: p.DescribeStep()})
	}
	if frozen := p.FrozenEndpoints(); frozen != "" {
		w.warn(service.Name, frozen)
	}
	// Without a step, what is kept was spared earlier and is no news. A restoration is
	// recorded with the workload's own plan.
	for _, a := range slices.Concat(p.Actions.With(plan.Delete).Sorted(), p.Actions.With(plan.Schedule, plan.Cancel, plan.ScaleDown), p.Actions.With(plan.Keep)) {
		if a.Verb != plan.Keep || p.Step != plan.Stay {
			w.carryOutOn(a)
		}
	}
	switch {
	case service.Terminating():
		if p.Step == plan.Stay {
			why := cmp.Or(p.LeftOut, plan.Why{Reason: plan.Terminating, Text: "servicepods does not hold the Service"})
			w.record(service.Name, Action{Verb: None, Reason: why.Reason, Message: why.Text})
		}
		w.ix.Remove(service.Key())
	case p.Step != plan.Stay:
		service.Marks = p.Actions.With(plan.Mark)[0].Marks
		w.ix.Put(&service)
	}
}

// carryOutOn carries out an action on a pod or a workload.
func (w *world) carryOutOn(a plan.Action) {
	if a.Outcome() == plan.Delete {
		w.ix.Remove(a.Pod.Key())
	}
	if w.imagined.Has(a.Pod) || w.scaled.Has(nameOf(a)) && a.Verb != plan.Restore {
		return
	}
	switch a.Outcome() {
	case plan.Delete:
		w.deleted.Insert(a.Pod.Name)
		w.recordOn(a, Action{Message: a.Text})
	case plan.Keep:
		w.recordOn(a, Action{Message: a.Text})
	case plan.Schedule:
		w.schedule(a)
	case plan.Cancel:
		w.cancelled.Insert(nameOf(a))
		w.recordOn(a, Action{Message: "no longer to be " + fateOf(a) + ": " + a.Text})
	case plan.ScaleDown:
		w.scale(a, 0)
	case plan.Restore:
		w.scale(a, a.Workload.Scale.Former)
	case plan.WakeUp:
		w.recordOn(a, Action{Replicas: a.Replicas, Message: "woken by " + a.Text})
	case plan.ForgetReplicas:
		w.recordOn(a, Action{Message: "the stored count is removed: " + a.Text})
	default:
	}
}

// recordOn records what is shown of an action on a pod or a workload.
func (w *world) recordOn(a plan.Action, shown Action) {
	verb := Verb(a.Outcome())
	if a.Pod != nil {
		shown.Pod = nameOf(a)
	} else {
		shown.Workload, verb = nameOf(a), Verb(a.WorkloadVerb())
	}
	shown.Verb, shown.Reason = cmp.Or(shown.Verb, verb), a.Reason
	w.record(a.For, shown)
}

// conclude records whether a settled Service gets a pod.
func (w *world) conclude(p plan.Plan) {
	name := p.Service.Name
	if unjoins := p.Actions.With(plan.Unjoin); len(unjoins) > 0 {
		w.recordHolder(unjoins[0])
	}
	switch why := cmp.Or(p.LeftOut, p.NoPod); {
	case p.Holding.Applies():
		w.concludeHeld(p)
	case p.Actions.Has(plan.Create):
		labels := labelset.From(p.Pod.Labels)
		w.record(name, Action{Verb: Create, Labels: labels, Message: fmt.Sprintf("%s labelled %s", plan.DescribeSource(p.Service), labels)})
	case p.Pod != nil:
		w.record(name, Action{Verb: None, Reason: plan.NotNeeded, Message: "no new pod: the Service has its own already"})
	case why.Reason == plan.PodsNotReady || why.Reason == plan.ExternalNotReady:
		// These are named for the condition, which gives them only while nothing is ready.
		w.record(name, Action{Verb: None, Reason: plan.NotNeeded, Message: "no pod: " + why.Text})
	case p.LeftOut == plan.Why{}:
		w.record(name, Action{Verb: None, Reason: why.Reason, Message: "no pod: " + why.Text})
	default:
		w.record(name, Action{Verb: None, Reason: why.Reason, Message: "left out: " + why.Text})
	}
	for _, problem := range p.Problems {
		w.warn(name, problem)
	}
}

func (w *world) warn(service, problem string) {
	o := w.outcomes[service]
	o.problems = append(o.problems, fmt.Sprintf("Service %s/%s: %s", w.namespace, service, problem))
	w.outcomes[service] = o
}

func (w *world) record(service string, action Action) {
	action.Namespace, action.Service = w.namespace, service
	o := w.outcomes[service]
	o.actions = append(o.actions, action)
	w.outcomes[service] = o
}
