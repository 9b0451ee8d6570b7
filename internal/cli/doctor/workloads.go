package doctor

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
)

const workloadsFix = "Set the chart's workloads.enabled to true, or add the component config/workloads."

func scales(creation marks.CreationPolicy, deletion marks.DeletionPolicy) bool {
	return creation == marks.OnDemand || deletion == marks.ScaleDown
}

// workloads checks that the policies ScaleDown and OnDemand can work, if any use them.
func (e *checker) workloads(ctx context.Context, services census) []installation.Result {
	switch {
	case !e.settings.Workloads.Scale:
		return []installation.Result{e.unhonoured(services)}
	case e.settings.DryRun:
		return []installation.Result{installation.Skipped.Because("under --dry-run no workload is scaled")}
	}
	listener := e.wakeService(ctx)
	if listener.Status != installation.Failed {
		if unable := e.unableToWake(ctx, services); len(unable) > 0 {
			return unable
		}
	}
	return []installation.Result{listener}
}

func (e *checker) unhonoured(services census) installation.Result {
	var users []string
	if scales(e.settings.CreationPolicy, e.settings.DeletionPolicy) {
		users = append(users, "the installation's default")
	}
	if e.coverage.scaling.Len() > 0 {
		users = append(users, "Namespaces "+tallyOf(e.coverage.scaling).String())
	}
	if services.scaling.count > 0 {
		users = append(users, "Services "+services.scaling.String())
	}
	switch {
	case len(users) > 0:
		return installation.Warning.Because("scaling is off, so ScaleDown acts as Unowned and OnDemand as IfNoneReady for: %s", strings.Join(users, "; ")).WithFix(workloadsFix)
	case services.err != nil:
		return installation.CheckError(services.err)
	}
	return installation.Skipped.Because("scaling is off, and nothing uses ScaleDown or OnDemand")
}

// wakeService cannot call the listener as a holder would. One that is cut off
// shows in its Service's Serving condition.
func (e *checker) wakeService(ctx context.Context) installation.Result {
	key, address := e.installed.Key(e.installed.Name+"-wake"), e.settings.Workloads.WakeAddress
	if !strings.HasPrefix(address, key.Name+"."+key.Namespace+".svc") {
		return installation.Skipped.Because("holders call %s, which is not Service %s", address, key)
	}
	if err := e.client.Get(ctx, key, &corev1.Service{}); apierrors.IsNotFound(err) {
		return installation.Failed.Because("Service %s does not exist, so no connection wakes a workload", key).WithFix(workloadsFix)
	} else if err != nil {
		return installation.CheckError(err)
	}
	var list discoveryv1.EndpointSliceList
	if err := e.client.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: key.Name}); err != nil {
		return installation.CheckError(err)
	}
	ready := func(endpoint discoveryv1.Endpoint) bool { return ptr.Deref(endpoint.Conditions.Ready, true) }
	for _, slice := range list.Items {
		// Pods that do not declare the target port are listed in a slice with no port.
		if len(slice.Ports) > 0 && slices.ContainsFunc(slice.Endpoints, ready) {
			return installation.OK.Because("Service %s, which holders call, has a ready endpoint", key)
		}
	}
	return installation.Failed.Because("Service %s has no ready endpoint, so no connection wakes a workload", key).WithFix(
		"It needs a ready replica with a container port named wake. %s", installation.Reapply)
}
