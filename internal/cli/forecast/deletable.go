package forecast

import (
	"fmt"
	"io"
	"strings"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
)

// Deletable is the JSON form of a plan.Deletable.
type Deletable struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Services  []string `json:"services"`
	DeletedBy []string `json:"deletedBy"`
	Delay     string   `json:"delay,omitempty"`
}

// deletables lists the pods of a settled world that would go with their Services.
func (w *world) deletables() []Deletable {
	var all []Deletable
	for _, d := range w.seen.Deletables(w.ix) {
		if w.imagined.Has(d.Pod) {
			continue
		}
		shown := Deletable{Namespace: w.namespace, Pod: d.Pod.Name, Services: d.Services, DeletedBy: d.DeletedBy}
		if d.Delay > 0 {
			shown.Delay = d.Delay.String()
		}
		all = append(all, shown)
	}
	return all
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
  annotate %s=1h to have time to undo a slip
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
