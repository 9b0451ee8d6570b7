package forecast

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// Scalable is the JSON form of a plan.Scalable.
type Scalable struct {
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload"`
	ScaledBy  []string `json:"scaledBy"`
}

// sweepWorkloads records what a sweep does to workloads.
func (w *world) sweepWorkloads(sweep plan.Sweep) {
	for _, one := range sweep.Workloads {
		name := one.Workload.ForKubectl()
		switch {
		case w.scaled.Has(name):
		case one.Action == plan.ScaleDown:
			w.scale(one, 0)
		case one.Action == plan.SpareWorkload:
			w.recordScaling(one, Action{Message: one.Text})
		case w.scheduled[name].delay < sweep.Delay:
			w.scheduled[name] = scheduling{one.Service, sweep.Delay}
			w.recordScaling(one, Action{Delay: sweep.Delay.String(), Message: fmt.Sprintf("%s; scaled to 0 after a delay of %s", one.Text, sweep.Delay)})
		}
	}
}

// reviewMarked records what becomes of the workloads that were scaled down or scheduled already.
func (w *world) reviewMarked() {
	for _, one := range w.seen.Marked(w.ix) {
		_, anew := w.scheduled[one.Workload.ForKubectl()]
		switch stored := one.Workload.Scale; {
		case anew, one.Action == plan.DisownReplicas:
		case one.Action == plan.Restore:
			w.scale(one, stored.Former)
		case one.Action == plan.ForgetReplicas:
			w.recordScaling(one, Action{Message: "the stored count is removed: " + one.Text})
		case one.Action == plan.CancelScaleDown:
			w.recordScaling(one, Action{Message: "no longer to be scaled to 0: " + one.Text})
		case stored.Schedule.Time.After(w.seen.Time):
			at := stored.Schedule.Time.UTC().Format(time.RFC3339)
			w.record(one.Service, Action{
				Verb: Pending, Workload: one.Workload.ForKubectl(), DeleteAfter: at,
				Message: "to be scaled to 0 at " + at + ", unless a Service selects it by then",
			})
		default:
			w.scale(one, 0)
		}
	}
}

// scale changes a workload's count, and its pods with it: they decide which Services get a pod of ours.
func (w *world) scale(one plan.Scaling, replicas int32) {
	workload, scale := *one.Workload, *one.Workload.Scale
	w.scaled.Insert(workload.ForKubectl())
	w.recordScaling(one, Action{Replicas: max(scale.Replicas, replicas), Message: fmt.Sprintf("from %d to %d: %s", scale.Replicas, replicas, one.Text)})

	for _, pod := range slices.Collect(w.ix.PodsOf(&workload)) {
		w.ix.Remove(pod.Key())
	}
	running := replicas > 0
	if running {
		pod := &state.Pod{
			Namespace: w.namespace, Name: workload.String(), Labels: scale.Template, Ready: true,
			Owner: state.NewOwner(workload.Kind, workload.Name, ""),
		}
		w.ix.Put(pod)
		w.imagined.Insert(pod)
	}
	scale.Replicas, scale.Former, scale.HasFormer, scale.Schedule = replicas, scale.Replicas, !running, nil
	workload.Scale, workload.WantsPods, workload.HasPods, workload.HasReadyPods = &scale, running, running, running
	w.ix.Put(&workload)
}

func (w *world) recordScaling(one plan.Scaling, action Action) {
	action.Verb, action.Workload, action.Reason = Verb(one.Action), one.Workload.ForKubectl(), one.Reason
	w.record(one.Service, action)
}

// scalables lists the workloads of a settled world that would go to zero with their Services.
func (w *world) scalables() []Scalable {
	var all []Scalable
	for _, s := range w.seen.Scalables(w.ix) {
		all = append(all, Scalable{w.namespace, s.Workload.ForKubectl(), s.ScaledBy})
	}
	return all
}

// describeScalings is the summary's sentence about workloads, or "".
func describeScalings(count map[Verb]int) string {
	var clauses []string
	for _, kind := range []struct {
		action plan.ScaleAction
		format string
	}{
		{plan.ScaleDown, "scale %s to zero"},
		{plan.ScheduleScaleDown, "schedule the scale-down of %s"},
		{plan.CancelScaleDown, "cancel the scale-down of %s"},
		{plan.Restore, "restore %s"},
		{plan.ForgetReplicas, "remove the stored count of %s"},
	} {
		if n := count[Verb(kind.action)]; n > 0 {
			clauses = append(clauses, fmt.Sprintf(kind.format, plan.CountWorkloads(n)))
		}
	}
	if len(clauses) == 0 {
		return ""
	}
	return "Would " + strings.Join(clauses, ", ") + "."
}

func (f Forecast) writeScalable(w io.Writer) error {
	if len(f.Scalable) == 0 {
		return nil
	}
	fmt.Fprintf(w, "\n%s could be scaled to zero. That happens once no Service selects one, if one of these is the last to go:\n\n", plan.CountWorkloads(len(f.Scalable)))
	table := output.NewTable(w, []output.Column{{Name: "NAMESPACE", Hidden: !f.manyNamespaces}, {Name: "WORKLOAD"}, {Name: "SERVICES"}}...)
	for _, s := range f.Scalable {
		table.Row(s.Namespace, s.Workload, strings.Join(folded(s.ScaledBy), ", "))
	}
	return table.Flush()
}
