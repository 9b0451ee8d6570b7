package forecast

import (
	"cmp"
	"fmt"
	"time"

	"servicepods.io/servicepods/internal/plan"
)

// schedulePods records a delayed sweep. A pod that several Services give up is
// listed once, under the longest delay, since that annotation is the one to stay.
func (w *world) schedulePods(service string, sweep plan.Sweep) {
	for _, v := range sweep.Schedule {
		if w.imagined.Has(v.Pod) || w.scheduled[v.Pod.Name].delay >= sweep.Delay {
			continue
		}
		w.scheduled[v.Pod.Name] = scheduling{service, sweep.Delay}
		w.record(service, Action{
			Verb: Schedule, Pod: v.Pod.Name, Delay: sweep.Delay.String(), Reason: v.Reason,
			Message: fmt.Sprintf("%s; deleted after a delay of %s", v.Text, sweep.Delay),
		})
	}
}

// scheduling says which Service schedules a pod's deletion.
type scheduling struct {
	service string
	delay   time.Duration
}

// reviewSchedules records what becomes of the pods that were scheduled already,
// under the name of the Service that gave them up.
func (w *world) reviewSchedules() {
	schedules := w.seen.Schedules(w.ix)
	for _, v := range schedules.Cancel {
		if _, anew := w.scheduled[v.Pod.Name]; !anew {
			w.record(v.Pod.Schedule.Service, Action{Verb: Cancel, Pod: v.Pod.Name, Reason: v.Reason, Message: "no longer to be deleted: " + v.Text})
		}
	}
	for _, v := range schedules.Pending {
		stored := v.Pod.Schedule
		switch _, anew := w.scheduled[v.Pod.Name]; {
		case anew:
		case stored.Time.After(w.seen.Time):
			at := stored.Time.UTC().Format(time.RFC3339)
			w.record(stored.Service, Action{Verb: Pending, Pod: v.Pod.Name, DeleteAfter: at, Message: "to be deleted at " + at + ", unless a Service selects it by then"})
		default:
			w.deletePods(stored.Service, []plan.Verdict{v})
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
	case Schedule, Verb(plan.ScheduleScaleDown):
		return gone || by.service != a.Service
	default:
		return false
	}
}
