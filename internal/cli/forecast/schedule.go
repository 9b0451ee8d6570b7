package forecast

import (
	"cmp"
	"fmt"
	"time"

	"servicepods.io/servicepods/internal/plan"
)

// schedule records a delayed deletion or scale-down. What several Services give up is
// listed once, under the longest delay, since that annotation is the one to stay.
func (w *world) schedule(a plan.Action) {
	if w.scheduled[nameOf(a)].delay >= a.Delay {
		return
	}
	w.scheduled[nameOf(a)] = scheduling{a.For, a.Delay}
	w.recordOn(a, Action{Delay: a.Delay.String(), Message: fmt.Sprintf("%s; %s after a delay of %s", a.Text, fateOf(a), a.Delay)})
}

// nameOf names an action's target as an Action does.
func nameOf(a plan.Action) string {
	if a.Pod != nil {
		return a.Pod.Name
	}
	return a.Workload.ForKubectl()
}

func fateOf(a plan.Action) string {
	if a.Pod != nil {
		return "deleted"
	}
	return "scaled to 0"
}

// scheduling says which Service schedules a pod's deletion.
type scheduling struct {
	service string
	delay   time.Duration
}

// reviewUnattached records what becomes of the pods and workloads that were scheduled or
// scaled down already, under the name of the Service that gave them up.
func (w *world) reviewUnattached() {
	for _, a := range w.seen.Unattached(w.ix, w.namespace) {
		if a.For == "" && a.Ours || a.Target == (plan.Target{}) {
			w.recordHolder(a)
			continue
		}
		switch _, anew := w.scheduled[nameOf(a)]; {
		case anew, w.cancelled.Has(nameOf(a)):
		case a.NotBefore.After(w.seen.Time):
			at := a.NotBefore.UTC().Format(time.RFC3339)
			a.Reason = ""
			w.recordOn(a, Action{Verb: Pending, DeleteAfter: at, Message: "to be " + fateOf(a) + " at " + at + ", unless a Service selects it by then"})
		default:
			w.carryOutOn(a)
		}
	}
}

// overtaken reports whether another Service does more to the action's pod or workload.
func (w *world) overtaken(a Action) bool {
	by, scheduled := w.scheduled[cmp.Or(a.Pod, a.Workload)]
	gone := w.deleted.Has(a.Pod) || w.scaled.Has(a.Workload)
	switch a.Verb {
	case Keep:
		return gone || scheduled
	case Schedule, ScheduleScaleDown:
		return gone || by.service != a.Service
	default:
		return false
	}
}
