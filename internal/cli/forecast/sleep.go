package forecast

import (
	"fmt"
	"io"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
)

// Sleeper is what becomes of a running workload when its namespace, which has sleep-after, goes to sleep.
type Sleeper struct {
	Namespace string      `json:"namespace"`
	Workload  string      `json:"workload"`
	Sleeps    bool        `json:"sleeps"`
	Reason    plan.Reason `json:"reason,omitempty"`
	Message   string      `json:"message"`
	// LosesData means that its pods have an emptyDir and no claim, so sleep erases what they wrote.
	LosesData bool `json:"losesData,omitempty"`
}

// sleepers is for a world that has settled.
func (w *world) sleepers(warn func(format string, args ...any)) (all []Sleeper) {
	e := w.seen.Planner().Environment(w.ix)
	if e.Period == 0 {
		return nil
	}
	if !e.CanSleep() {
		warn("namespace %s will not sleep: %s", w.namespace, e.Refusal())
		return nil
	}
	if why := e.Unwatchable(); why != "" {
		warn("namespace %s will not sleep by itself: %s", w.namespace, why)
	}
	for _, a := range e.SleepNow(w.seen.Time, plan.Why{}) {
		shown := Sleeper{Namespace: w.namespace, Workload: a.Workload.ForKubectl(), Sleeps: a.Verb == plan.PutToSleep, Reason: a.Reason, Message: "sleeps"}
		switch {
		case !shown.Sleeps:
			shown.Message = "stays up: " + a.Text
		case a.Workload.Sleeper.LosesData:
			shown.LosesData, shown.Message = true, "sleeps, and loses what it has written: it has an emptyDir and no claim"
		}
		all = append(all, shown)
	}
	return all
}

func (f Forecast) writeSleepers(w io.Writer) error {
	if len(f.Sleepers) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	table := output.NewTable(w, []output.Column{{Name: "NAMESPACE", Hidden: !f.manyNamespaces}, {Name: "WORKLOAD"}, {Name: "WHEN NOBODY VISITS"}}...)
	for _, s := range f.Sleepers {
		table.Row(s.Namespace, s.Workload, s.Message)
	}
	return table.Flush()
}
