package forecast

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// Scalable is a workload that would be scaled to zero by one of these Services, if that went last.
type Scalable struct {
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload"`
	ScaledBy  []string `json:"scaledBy"`
}

// scale changes a workload's count, and its pods with it: they decide which Services get a pod of ours.
func (w *world) scale(one plan.Action, replicas int32) {
	workload, scale, sleeper := *one.Workload, *one.Workload.Scale, *one.Workload.Sleeper
	scale.Replicas, sleeper.Asleep, sleeper.Stopped = workload.Count(), nil, replicas == 0
	workload.Sleeper = &sleeper
	w.scaled.Insert(workload.ForKubectl())
	w.recordOn(one, Action{Replicas: max(scale.Replicas, replicas), Message: fmt.Sprintf("from %d to %d: %s", scale.Replicas, replicas, one.Text)})

	for _, pod := range slices.Collect(w.ix.PodsOf(&workload)) {
		w.ix.Remove(pod.Key())
	}
	running := replicas > 0
	if running {
		pod := &state.Pod{
			Namespace: w.namespace, Name: workload.String(), Labels: scale.Template, Ready: true,
			Owner: state.NewOwner(workload.Kind, workload.Name, ""),
		}
		pod = pod.WithPortsOf(&workload)
		w.ix.Put(pod)
		w.imagined.Insert(pod)
	}
	scale.Replicas, scale.Former, scale.HasFormer, scale.Schedule = replicas, scale.Replicas, !running, nil
	workload.Scale, workload.WantsPods, workload.HasPods, workload.HasReadyPods = &scale, running, running, running
	w.ix.Put(&workload)
}

// describeScalings is the summary's sentence about workloads, or "".
func describeScalings(count map[Verb]int) string {
	var clauses []string
	for _, kind := range []struct {
		verb   Verb
		format string
	}{
		{Verb(plan.ScaleDown), "scale %s to zero"},
		{ScheduleScaleDown, "schedule the scale-down of %s"},
		{CancelScaleDown, "cancel the scale-down of %s"},
		{Verb(plan.Restore), "restore %s"},
		{Verb(plan.WakeUp), "wake %s"},
		{Verb(plan.ForgetReplicas), "remove the stored count of %s"},
	} {
		if n := count[kind.verb]; n > 0 {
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
