package reconciler

import (
	"context"
	"slices"
	"strconv"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/scale"
)

func (r *reconciler) workloadRequests(ctx context.Context, due writes) []request {
	var all []request
	for _, one := range slices.Concat(due.scalings, due.sweep.WorkloadWrites(due.sweepBegan)) {
		all = append(all, request{
			uid:  one.Workload.Scale.UID,
			send: func() error { return r.writeWorkload(ctx, due, one) },
			refused: func(err error, first bool) string {
				workloadWriteFailures.Inc()
				countMissingRight(err)
				if !first {
					return ""
				}
				return r.report.workloadWriteRefused(ctx, due.target, one, err)
			},
		})
	}
	return all
}

// writeWorkload changes the count and its annotation in one request, so no crash can lose it.
func (r *reconciler) writeWorkload(ctx context.Context, due writes, one plan.Scaling) error {
	var change scale.Change
	var scheduled marks.Schedule
	switch stored := one.Workload.Scale; one.Action {
	case plan.ScaleDown:
		change.Replicas = new(int32(0))
		change.Annotations = map[string]*string{marks.Replicas: new(strconv.Itoa(int(stored.Replicas))), marks.DeleteAfter: nil}
	case plan.Restore:
		change.Replicas, change.Annotations = &stored.Former, map[string]*string{marks.Replicas: nil}
	case plan.ForgetReplicas:
		change.Annotations = map[string]*string{marks.Replicas: nil}
	case plan.ScheduleScaleDown:
		scheduled = due.sweep.ScheduleForWorkload(one, r.clock.Now())
		change.Annotations = map[string]*string{marks.DeleteAfter: new(scheduled.String())}
	case plan.CancelScaleDown:
		change.Annotations = map[string]*string{marks.DeleteAfter: nil}
	case plan.DisownReplicas:
		return scale.Disown(ctx, r.apps, one.Workload)
	case plan.SpareWorkload:
		return nil
	}
	if err := scale.Write(ctx, r.apps, one.Workload, change); err != nil {
		return err
	}
	r.report.workloadWritten(ctx, due.target, one, scheduled.Time)
	return nil
}
