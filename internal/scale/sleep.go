package scale

import (
	"context"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
)

// WriteSleep makes the write of a PutToSleep, a WakeUp, an EndSleep or a CancelSleep. The
// count and its annotation change in one request, so no crash can part them.
func WriteSleep(ctx context.Context, client Client, a plan.Action) error {
	var change Change
	if a.Verb == plan.PutToSleep || a.Verb == plan.WakeUp {
		change = Run(a.Workload, a.Verb == plan.WakeUp, a.Replicas)
	}
	change.Annotations = map[string]*string{marks.SleepBy: nil}
	switch a.Verb {
	case plan.PutToSleep:
		change.Annotations[marks.Asleep], change.Annotations[marks.Woken] = new(a.Sleep.String()), nil
	case plan.WakeUp:
		if a.Sleep != nil { // Otherwise it is someone else who stopped it.
			change.Annotations[marks.Asleep] = new(a.Sleep.String())
		}
	case plan.EndSleep:
		change.Annotations[marks.Asleep], change.Annotations[marks.Woken] = nil, new(a.Sleep.String())
	default:
	}
	return Write(ctx, client, a.Workload, change)
}
