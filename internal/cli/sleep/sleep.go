package sleep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

// Sleep puts the namespaces to sleep, and waits until their pods have gone. It goes on
// with the others if one is refused, and then fails. Under -A alone, those are passed over.
func (c *Command) Sleep(ctx context.Context) (Report, error) {
	names, err := c.namespaces(ctx)
	if err != nil {
		return Report{}, err
	}
	scopes := names
	if c.Namespace == "" && c.Labels == "" {
		scopes = []string{""}
	}
	seen, err := c.Reader.Read(ctx, scopes...)
	if err != nil {
		return Report{}, err
	}
	var going []*state.Workload
	postponed := map[string]string{}
	for _, name := range names {
		seen.Cluster.View(name, func(ix *state.Index) {
			e := seen.Planner().Environment(ix)
			going = append(going, c.choose(seen, name, ix, e)...)
			if job := e.RunningJob(); job != nil {
				postponed[name] = job.String()
			}
		})
	}
	err = c.ask(ctx, going, postponed)
	report := c.report
	if err == nil {
		if len(report.Workloads)+len(report.Refused) == 0 {
			fmt.Fprintln(c.Progress, "Nothing to put to sleep.")
		}
		report, err = c.result()
	}
	for _, r := range report.Refused {
		err = errors.Join(err, fmt.Errorf("nothing could wake namespace %s: %s\n%s", r.Namespace, r.Message, r.Fix))
	}
	return report, err
}

// choose records what stays up or sleeps already, and returns what is to go.
func (c *Command) choose(seen *snapshot.Snapshot, namespace string, ix *state.Index, e plan.Environment) (going []*state.Workload) {
	if !e.CanSleep() {
		if c.Namespace != "" || c.Labels != "" || e.Obstacle() != (plan.Why{}) {
			c.report.Refused = append(c.report.Refused, refuse(seen, namespace, ix, e))
		}
		return nil
	}
	for _, a := range e.SleepNow(seen.Time, plan.Why{}) {
		switch w := a.Workload; {
		case a.Verb == plan.Keep:
			c.record(w, Workload{State: StaysUp, Reason: a.Reason, Message: "stays up: " + a.Text})
		case c.DryRun:
			c.recordSleep(w, WouldSleep, "would sleep", a.Sleep.Replicas)
		default:
			going = append(going, w)
		}
	}
	for _, w := range slices.DeleteFunc(ix.Sleepers(), func(w *state.Workload) bool { return !w.IsAsleep() }) {
		c.recordSleep(w, Asleep, "is asleep already", w.Sleeper.Asleep.Replicas)
	}
	return going
}

func (c *Command) recordSleep(w *state.Workload, now State, message string, replicas int32) {
	if w.Kind != state.KindCronJob {
		message += ", to wake with " + plan.Count(int(replicas), "replica")
	}
	if w.Sleeper.LosesData {
		message += "; it has an emptyDir and no claim, so sleep erases what it has written"
	}
	c.record(w, Workload{State: now, Replicas: replicas, Message: message, LosesData: w.Sleeper.LosesData})
}

// ask annotates the workloads with a request, and follows them down. It takes back the
// requests that are left, which would otherwise bring a sleep that nobody waits for.
func (c *Command) ask(ctx context.Context, going []*state.Workload, postponed map[string]string) (err error) {
	if len(going) == 0 {
		return nil
	}
	request := func(ctx context.Context, w *state.Workload, deadline *string) error {
		return scale.Annotate(ctx, c.Reader.Clientset, w, marks.SleepBy, deadline)
	}
	defer func() {
		const takeBack = 10 * time.Second
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), takeBack)
		defer cancel()
		for _, w := range going {
			_ = request(ctx, w, nil) // At worst it ends by itself, at its deadline.
		}
	}()
	deadline := time.Now().Add(c.Timeout + time.Second).Truncate(time.Second)
	for _, w := range going {
		if err := request(ctx, w, new(deadline.UTC().Format(time.RFC3339))); err != nil {
			return err
		}
	}
	for _, name := range sets.List(namespacesOf(going)) {
		if job := postponed[name]; job != "" {
			fmt.Fprintf(c.Progress, "Waiting for %s to finish in namespace %s.\n", job, name)
		}
	}

	last, err := c.follow(ctx, namespacesOf(going), true, func(cluster *state.Cluster) (sets.Set[string], error) {
		going = slices.DeleteFunc(going, func(was *state.Workload) bool {
			w, hasPods := current(cluster, was)
			return c.hasSettled(w, hasPods, deadline)
		})
		return namespacesOf(going), nil
	})
	for _, was := range going {
		message := fmt.Sprintf("was not put to sleep within %s: is the controller running with workloads.enabled, and is the holder ready?", c.Timeout)
		if w, _ := current(last, was); w != nil && w.IsAsleep() {
			message = fmt.Sprintf("is asleep, but its pods had not ended within %s", c.Timeout)
		} else if job := postponed[was.Namespace]; job != "" {
			message = fmt.Sprintf("was not put to sleep within %s: %s was running", c.Timeout, job)
		}
		if err == nil {
			c.record(was, Workload{State: Unfinished, Message: message})
		}
	}
	return err
}

// hasSettled records a workload that there is no more to wait for.
func (c *Command) hasSettled(w *state.Workload, hasPods bool, deadline time.Time) bool {
	if w == nil {
		return true
	}
	switch s := w.Sleeper; {
	case w.IsAsleep() && !hasPods:
		c.recordSleep(w, Asleep, "is asleep", s.Asleep.Replicas)
	case w.IsAsleep(), s.SleepBy != nil, s.Asleep != nil:
		return false
	case s.Stopped:
		// Someone else has stopped it meanwhile.
	case time.Now().After(deadline):
		// The controller has only cleared a request that ran out. That is a timeout, which has its own causes.
		return false
	case s.Woken != nil:
		c.record(w, Workload{State: Unfinished, Message: "is awake; it was last woken by " + s.Woken.Cause})
	default:
		c.record(w, Workload{State: Unfinished, Message: "is awake: the controller called its sleep off"})
	}
	return true
}
