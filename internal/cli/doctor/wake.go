package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// fewNamespaces is how many are read one by one, before it takes fewer requests to read the cluster.
const fewNamespaces = 20

// unableToWake names the namespaces in which a connection could not wake an application, and
// says why. The conditions show that only once it is asleep, so the planner is asked too.
func (e *checker) unableToWake(ctx context.Context, services census) []installation.Result {
	causes, err := e.plannedCauses(ctx, services)
	var found []installation.Result
	// A user who may not read pods still gets what the conditions say.
	if err != nil && !apierrors.IsForbidden(err) {
		found = append(found, installation.CheckError(err))
	}
	maps.Copy(causes, services.blocked)
	names := slices.Sorted(maps.Keys(causes))
	for _, namespace := range names[:min(len(names), namesShown)] {
		found = append(found, installation.Warning.Because("namespace %s cannot wake: %s", namespace, causes[namespace]).WithFix(
			"docs/troubleshooting.md has the fix for each cause. To start what sleeps now: servicepods wake -n %s", namespace))
	}
	if len(names) > namesShown {
		found = append(found, installation.Warning.Because("nor can %s", tallyOf(sets.New(names[namesShown:]...))).WithFix("See why: servicepods doctor -n NAMESPACE"))
	}
	return found
}

// plannedCauses maps namespaces to what would keep each from waking.
func (e *checker) plannedCauses(ctx context.Context, services census) (map[string]string, error) {
	causes, asking := map[string]string{}, e.coverage.scaling.Union(services.onDemand)
	if e.settings.CreationPolicy == marks.OnDemand || e.only != "" {
		asking = e.coverage.covered
	}
	read := sets.List(asking)
	switch {
	case len(read) == 0:
		return causes, nil
	case len(read) > fewNamespaces:
		read = []string{""}
	}
	seen, err := (&snapshot.Reader{Clientset: e.clientset, Client: e.client, Warn: func(string, ...any) {}}).Read(ctx, read...)
	if err != nil {
		return causes, err
	}
	for namespace := range asking {
		seen.Cluster.View(namespace, func(ix *state.Index) {
			if cause := whyNoWake(seen.Planner(), ix); cause != "" {
				causes[namespace] = cause
			}
		})
	}
	return causes, nil
}

// whyNoWake is empty if a connection could wake each Service that is under OnDemand.
func whyNoWake(planner *plan.Planner, ix *state.Index) string {
	for _, service := range snapshot.Services(ix) {
		p := planner.Preview(ix, service)
		if cause := cmp.Or(p.Holding.Obstacle.Text, p.Diagnosis.WakeObstacle); cause != "" {
			return "Service " + service.Name + ": " + cause
		}
	}
	switch e, holders := planner.Environment(ix), ix.Holders(); {
	case !e.CanSleep() && (e.HasHolder() || e.Period > 0):
		return e.Refusal()
	case !e.HasHolder(), slices.ContainsFunc(holders, func(pod *state.Pod) bool { return pod.Ready }):
		return ""
	case len(holders) == 0:
		return "it has no holder; a quota or a policy may refuse that pod, or workloads.enabled may be off"
	case holders[0].Trouble() != "":
		return "its holder, pod " + holders[0].Name + ", is not running: " + holders[0].Trouble()
	default:
		return "its holder, pod " + holders[0].Name + ", is not ready; if that lasts, a NetworkPolicy or a mesh keeps it from the controller"
	}
}
