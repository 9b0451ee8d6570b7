package reconciler

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// fewSelectors is how many lists of pods a pass makes, before it rather lists them all.
const fewSelectors = 8

func needsConfirming(a plan.Action) bool { return a.Confirm }

func (j job) needsConfirming() bool { return slices.ContainsFunc(j.due, needsConfirming) }

// confirm plans again, from one set of reads of the API server, the jobs that cannot be
// undone. An ordinary pass reads nothing.
func (r *reconciler) confirm(ctx context.Context, ns *namespace, jobs []*job) []*job {
	doubtful := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.needsConfirming() })
	if len(doubtful) == 0 {
		return jobs
	}
	live, err := r.readLive(ctx, ns, doubtful)
	if err != nil {
		countMissingRight(err)
		log.FromContext(ctx).Error(err, "Cannot confirm the plan")
	}
	now := r.clock.Now()
	for _, j := range jobs {
		if !j.needsConfirming() {
			continue
		}
		var confirmed plan.Actions
		result := failed
		if err == nil {
			confirmed, result = ns.due(j.key, r.replan(live, ns, j), now), superseded
		}
		// What the live objects do not bear out must wait for the cache, or each pass would read
		// them again. If the reads failed, so must all that undoes something on the same evidence.
		kept := sets.New[write]()
		for _, a := range confirmed.Where(plan.Action.IsWrite) {
			kept.Insert(writeOf(a))
		}
		for _, a := range j.due.Where(func(a plan.Action) bool {
			return a.Confirm || err != nil && a.IsWrite() && a.Verb != plan.Create && !a.IsAboutSlices()
		}) {
			if !kept.Has(writeOf(a)) {
				ns.ledger.record([]outcome{{action: a, result: result}}, now)
				ns.agenda.remind(j.key, now)
			}
		}
		j.due = append(j.due.Where(plan.Action.IsAboutSlices), confirmed.Where(func(a plan.Action) bool { return !a.IsAboutSlices() })...)
	}
	return slices.DeleteFunc(jobs, func(j *job) bool { return !slices.ContainsFunc(j.due, plan.Action.IsWrite) })
}

// replan returns a job's actions, with those about others' pods and workloads as the live
// objects call for them. It returns none if the Service is no longer the one that was judged.
func (r *reconciler) replan(live *state.Index, ns *namespace, j *job) plan.Actions {
	if j.Service != nil {
		if now := live.Service(j.key.Name); now == nil || now.ResourceVersion != j.Service.ResourceVersion {
			return nil
		}
	}
	fresh := r.planner.Plan(live, j.key, ns.moment(j.Facts, r.clock.Now())).Actions
	return append(fresh.Where(plan.Action.IsAboutOthers), j.due.Where(func(a plan.Action) bool { return !a.IsAboutOthers() })...)
}

// readLive returns an index of what the jobs rest on. It lists pods even if the cache shows
// none, since a pod that the cache has not seen would outlive the marks. Services come last:
// the preconditions on a write cover changes to its object, but nothing covers a Service
// that appears after this read.
func (r *reconciler) readLive(ctx context.Context, ns *namespace, jobs []*job) (*state.Index, error) {
	scales := slices.ContainsFunc(jobs, func(j *job) bool { return j.Evidence.Workloads || j.Service == nil && j.key.Kind != state.KindPod })
	live := r.seed(ns, jobs, scales)
	if scales {
		// No request can select by a template's labels.
		if err := list(ctx, live.Put, listwatch.Deployments(r.client.AppsV1(), ns.name), listwatch.StatefulSets(r.client.AppsV1(), ns.name)); err != nil {
			return nil, err
		}
	}
	for _, selector := range podSelectors(live, jobs) {
		if _, err := listwatch.Pods(r.client.CoreV1(), ns.name).List(ctx, selector, live.Put); err != nil {
			return nil, err
		}
	}

	needsNamespace, needsServices := r.furtherReads(live, ns, jobs)
	if needsNamespace {
		if err := r.confirmNamespace(ctx, jobs); err != nil {
			return nil, err
		}
	}
	if !needsServices {
		return live, nil
	}
	for _, j := range jobs {
		if j.Service != nil {
			live.Remove(j.key)
		}
	}
	return live, list(ctx, live.Put, listwatch.Budgets(r.client.PolicyV1(), ns.name), listwatch.Services(r.client.CoreV1(), ns.name))
}

// seed starts the live index with what is taken from the cache: the objects that a write
// names by version, the slices and kinds of workload that only the rules about slips read,
// and the RoleBinding, which the API server checks for itself.
func (r *reconciler) seed(ns *namespace, jobs []*job, listsWorkloads bool) *state.Index {
	live := &state.Index{}
	r.cluster.View(ns.name, func(ix *state.Index) {
		if binding := r.planner.Binding(ix); binding != nil {
			live.Put(binding)
		}
		for _, j := range jobs {
			live.Put(j.namespace)
			if j.key.Kind == state.KindPod {
				live.Put(j.due[0].Pod)
			}
			if j.Service == nil {
				continue
			}
			live.Put(j.Service)
			for slice := range ix.Slices(j.key.Name) {
				live.Put(slice)
			}
			for _, selector := range j.Evidence.Selectors {
				for w := range ix.Workloads(selector) {
					if !listsWorkloads || w.Kind != state.KindDeployment && w.Kind != state.KindStatefulSet {
						live.Put(w)
					}
				}
			}
		}
	})
	return live
}

// podSelectors returns label selectors for the pods that the jobs judge, and for all
// those of the workloads that they may scale down.
func podSelectors(live *state.Index, jobs []*job) []string {
	selectors := sets.New[string]()
	for _, j := range jobs {
		if w, ok := live.Get(j.key).(*state.Workload); ok && w.Scale != nil && w.Scale.Schedule != nil {
			selectors.Insert(w.PodSelector())
		}
		for _, selector := range j.Evidence.Selectors {
			selectors.Insert(string(selector))
			for w := range live.Workloads(selector) {
				if j.Evidence.Workloads && w.Scale != nil {
					selectors.Insert(w.PodSelector())
				}
			}
		}
	}
	if len(selectors) > fewSelectors {
		return []string{""}
	}
	return sets.List(selectors)
}

// furtherReads says what else matters, given the live pods and workloads. Budgets and other
// Services can only spare more, so a Service that takes nothing of anyone's needs neither.
func (r *reconciler) furtherReads(live *state.Index, ns *namespace, jobs []*job) (namespace, services bool) {
	// Where workloads are scaled, the Namespace's policy matters even if there is no pod.
	namespace = r.planner.Settings.Workloads.Scale
	for _, j := range jobs {
		services = services || j.Service == nil
		for _, a := range r.replan(live, ns, j) {
			services = services || a.Confirm && a.Verb != plan.Mark || a.IsAboutOthers() && a.Reason == plan.SelectedByOtherService
			namespace = namespace || a.IsAboutOthers() || a.Step == plan.Leave
		}
	}
	return namespace || services, services
}

func (r *reconciler) confirmNamespace(ctx context.Context, jobs []*job) error {
	object, err := r.client.CoreV1().Namespaces().Get(ctx, jobs[0].namespace.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the Namespace: %w", err)
	}
	live := state.NewNamespace(object)
	differs := func(j *job) bool {
		return live.Joined != j.namespace.Joined || !reflect.DeepEqual(live.Choices, j.namespace.Choices)
	}
	if slices.ContainsFunc(jobs, differs) {
		return errors.New("the Namespace has changed, and the cache has yet to see it")
	}
	return nil
}

func list(ctx context.Context, put func(state.Record), kinds ...listwatch.Resource) error {
	for _, kind := range kinds {
		if _, err := kind.List(ctx, "", put); err != nil {
			return err
		}
	}
	return nil
}
