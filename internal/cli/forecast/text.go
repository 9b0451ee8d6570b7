package forecast

import (
	"cmp"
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
		subject := "POD"
		if slices.ContainsFunc(actions, func(a Action) bool { return a.Workload != "" }) {
			subject = "POD OR WORKLOAD"
		}
		table := output.NewTable(w, []output.Column{
			{Name: "NAMESPACE", Hidden: !f.manyNamespaces}, {Name: "SERVICE"}, {Name: "ACTION"}, {Name: subject},
			{Name: "REASON", Hidden: !wide}, {Name: "DETAIL"},
		}...)
		for _, a := range actions {
			table.Row(a.Namespace, output.OrNone(a.Service), string(a.Verb), cmp.Or(a.Pod, a.Workload), string(a.Reason), a.Message)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		fmt.Fprintln(w)
	}
	if _, err := fmt.Fprintln(w, f.summary()); err != nil {
		return err
	}
	if err := f.writeDeletable(w, wide); err != nil {
		return err
	}
	if err := f.writeScalable(w); err != nil {
		return err
	}
	return f.writeSleepers(w)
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
	count, workloads := map[Verb]int{}, map[Verb]int{}
	for _, a := range f.Actions {
		if a.Workload != "" {
			workloads[a.Verb]++
		} else {
			count[a.Verb]++
		}
	}
	text := describeScalings(workloads)
	switch {
	case !f.Changes:
		text = "No changes."
	case count[Delete]+count[Schedule]+count[Cancel]+count[Create]+count[Verb(plan.Enroll)] > 0:
		text = strings.TrimSpace(describeChanges(count) + " " + text)
	case text == "" && count[Verb(plan.Join)]+count[Verb(plan.Unjoin)]+count[Verb(plan.Retire)] > 0:
		text = "Would change which Services a holder answers for, and no pod."
	case text == "":
		text = "Would change only the marks on Services, and no pod."
	}
	if count[Pending] > 0 {
		text += " Already scheduled for deletion: " + plan.CountPods(count[Pending]) + "."
	}
	if workloads[Pending] > 0 {
		text += " Already scheduled for a scale-down: " + plan.CountWorkloads(workloads[Pending]) + "."
	}
	return text
}

func describeChanges(count map[Verb]int) string {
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
	if n := count[Verb(plan.Enroll)]; n > 0 {
		clauses = slices.Insert(clauses, 0, "enroll "+plan.Count(n, "Service"))
	}
	return "Would " + strings.Join(clauses, ", ") + "."
}
