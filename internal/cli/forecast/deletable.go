package forecast

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
)

// Deletable is someone else's pod that would go with its Services. All of those have to go,
// and DeletedBy names the ones that delete it if they go last. Delay is the shortest of theirs.
type Deletable struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Services  []string `json:"services"`
	DeletedBy []string `json:"deletedBy"`
	Delay     string   `json:"delay,omitempty"`
}

// atRisk lists, by name, the unfinished pods and the workloads of a settled world that
// would go with their Services.
func (w *world) atRisk() (pods []Deletable, workloads []Scalable) {
	// Each Service is judged as if it were the last to go.
	alone := w.ix.Clone()
	for service := range w.ix.Services() {
		alone.Remove(service.Key())
	}
	takenBy, delays := map[plan.Target][]string{}, map[plan.Target]time.Duration{}
	for _, service := range snapshot.Services(w.ix) {
		for _, a := range w.seen.Plan(alone, service.AsDeleted(false)).Actions.With(plan.Delete, plan.ScaleDown, plan.Schedule) {
			if a.Ours || a.Pod != nil && (a.Pod.Finished || w.imagined.Has(a.Pod)) {
				continue
			}
			if len(takenBy[a.Target]) == 0 || a.Delay < delays[a.Target] {
				delays[a.Target] = a.Delay
			}
			takenBy[a.Target] = append(takenBy[a.Target], service.Name)
		}
	}
	for _, t := range slices.SortedFunc(maps.Keys(takenBy), func(a, b plan.Target) int { return cmp.Compare(a.Name(), b.Name()) }) {
		if t.Workload != nil {
			workloads = append(workloads, Scalable{w.namespace, t.Workload.ForKubectl(), takenBy[t]})
			continue
		}
		shown := Deletable{Namespace: w.namespace, Pod: t.Name(), DeletedBy: takenBy[t]}
		for service := range w.ix.ServicesSelecting(t.Pod.Labels) {
			shown.Services = append(shown.Services, service.Name)
		}
		slices.Sort(shown.Services)
		if delays[t] > 0 {
			shown.Delay = delays[t].String()
		}
		pods = append(pods, shown)
	}
	return pods, workloads
}

// deletableGroup is what the pods of one row of the table have in common.
type deletableGroup struct{ namespace, services, delay string }

func (f Forecast) writeDeletable(w io.Writer, wide bool) error {
	if len(f.Deletable) == 0 {
		return nil
	}
	var groups []deletableGroup
	pods := map[deletableGroup][]string{}
	for _, d := range f.Deletable {
		group := deletableGroup{d.Namespace, strings.Join(d.Services, ","), d.Delay}
		if pods[group] == nil {
			groups = append(groups, group)
		}
		pods[group] = append(pods[group], d.Pod)
	}

	fmt.Fprintf(w, "\n%s that servicepods did not create would be deletable. A pod goes once all of its Services are deleted or stop selecting it:\n\n",
		plan.CountPods(len(f.Deletable)))
	table := output.NewTable(w, []output.Column{{Name: "NAMESPACE", Hidden: !f.manyNamespaces}, {Name: "POD"}, {Name: "DELAY"}, {Name: "SERVICES"}}...)
	for _, group := range groups {
		names, services := pods[group], strings.Split(group.services, ",")
		if !wide {
			names, services = folded(names), folded(services)
		}
		for _, name := range names {
			table.Row(group.namespace, name, output.OrNone(group.delay), strings.Join(services, ", "))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, `
To protect a pod, annotate it %s=true. Or, on its Service or Namespace:
  annotate %s=%s to delete only the pods that servicepods created
  annotate %s=1h to have longer to undo a slip
  label %s=false to opt out
`, marks.Keep, marks.DeletionPolicyKey, marks.Created, marks.DeletionDelayKey, marks.Enabled)
	return err
}

// folded replaces the end of a long list with a count.
func folded(names []string) []string {
	if len(names) <= keptShown+1 {
		return names
	}
	return append(names[:keptShown:keptShown], fmt.Sprintf("(%d more)", len(names)-keptShown))
}
