package forecast

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
)

// keptShown is how many pods a Service's table names for one reason to keep
// them. Every pod that would be deleted is named.
const keptShown = 3

// WriteText implements output.Result.
func (f Forecast) WriteText(w io.Writer, wide bool) error {
	actions := f.Actions
	if !wide {
		actions = f.abridged()
	}
	if len(actions) > 0 {
		table := output.NewTable(w, []output.Column{
			{Name: "NAMESPACE", Hidden: !f.manyNamespaces}, {Name: "SERVICE"}, {Name: "ACTION"}, {Name: "POD"},
			{Name: "REASON", Hidden: !wide}, {Name: "DETAIL"},
		}...)
		for _, a := range actions {
			table.Row(a.Namespace, a.Service, string(a.Verb), a.Pod, string(a.Reason), a.Message)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		fmt.Fprintln(w)
	}
	if _, err := fmt.Fprintln(w, f.summary()); err != nil {
		return err
	}
	return f.writeDeletable(w, wide)
}

// abridged leaves out the Services that nobody asked about and nothing happens
// to, and folds long lists of kept pods.
func (f Forecast) abridged() []Action {
	changed := f.changedServices()
	kept, fold := map[Action]int{}, map[Action]int{}
	var rows []Action
	for _, a := range f.Actions {
		if !f.proposed && a.Verb != Pending && !changed.Has(a.Namespace+"/"+a.Service) {
			continue
		}
		group := a
		group.Pod = ""
		if kept[group]++; a.Verb != Keep || kept[group] <= keptShown {
			rows = append(rows, a)
			continue
		}
		if kept[group] == keptShown+1 {
			fold[group], rows = len(rows), append(rows, a)
		} else {
			rows[fold[group]].Pod = fmt.Sprintf("(%d more)", kept[group]-keptShown)
		}
	}
	return rows
}

func (f Forecast) changedServices() sets.Set[string] {
	changed := sets.New[string]()
	for _, a := range f.Actions {
		if a.changes() {
			changed.Insert(a.Namespace + "/" + a.Service)
		}
	}
	return changed
}

func (f Forecast) summary() string {
	count := map[Verb]int{}
	for _, a := range f.Actions {
		count[a.Verb]++
	}
	text := "No changes."
	if f.Changes {
		text = describeChanges(count)
	}
	if count[Pending] > 0 {
		text += " Already scheduled for deletion: " + plan.CountPods(count[Pending]) + "."
	}
	return text
}

func describeChanges(count map[Verb]int) string {
	if count[Delete]+count[Schedule]+count[Cancel]+count[Create]+count[Verb(plan.Enroll)] == 0 {
		return "Would change only the marks on Services, and no pod."
	}
	clauses := []string{"delete " + plan.CountPods(count[Delete]), fmt.Sprintf("create %d", count[Create])}
	if count[Schedule] > 0 {
		clauses = append(clauses, fmt.Sprintf("schedule %d for deletion", count[Schedule]))
	}
	if count[Cancel] > 0 {
		clauses = append(clauses, fmt.Sprintf("cancel the deletion of %d", count[Cancel]))
	}
	if count[Keep] > 0 {
		clauses = append(clauses, fmt.Sprintf("keep %d", count[Keep]))
	}
	switch n := count[Verb(plan.Enroll)]; {
	case n == 1:
		clauses = slices.Insert(clauses, 0, "enroll 1 Service")
	case n > 1:
		clauses = slices.Insert(clauses, 0, fmt.Sprintf("enroll %d Services", n))
	}
	return "Would " + strings.Join(clauses, ", ") + "."
}
