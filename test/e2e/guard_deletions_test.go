package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// deleteOptions holds each way to ask for orphaning, or against it.
var deleteOptions = map[string]metav1.DeleteOptions{
	"none":         {},
	"Orphan":       {PropagationPolicy: new(metav1.DeletePropagationOrphan)},
	"Background":   {PropagationPolicy: new(metav1.DeletePropagationBackground)},
	"Foreground":   {PropagationPolicy: new(metav1.DeletePropagationForeground)},
	"legacy true":  {OrphanDependents: new(true)},
	"legacy false": {OrphanDependents: new(false)},
}

// compareDeletions is the comparison for the policy about orphaning. It also holds the policy's
// reading of the options against the API server's answer to an administrator's dry run.
func compareDeletions(t *testing.T, services *guardRequests) {
	refusals := 0
	for _, target := range services.targets {
		stored, exists := target.stored.(*corev1.Service)
		if !exists || !target.shape.has(kit.Finalizer) || !target.shape.has(kit.Restricted) && !target.shape.has(shapeOrphan) {
			continue
		}
		for name, options := range deleteOptions {
			left, err := dryRunDelete(t, env.User, stored, options)
			must(t, err)
			orphans := slices.Contains(left.Finalizers, metav1.FinalizerOrphanDependents)
			guarded := orphans && state.NewService(stored).Marks.Restricted && !state.NewNamespace(target.inherited).IsOutByLabel(services.optIn)
			for _, user := range []*guardUser{services.users[0], services.users[len(services.users)-1]} {
				predicted := orPanic(guards()[services.optIn].Deletion(t.Context(), stored, &options, target.inherited, user.may))
				if user == services.users[0] && guarded != (len(predicted) > 0) {
					t.Errorf("deleting %+q with options %s orphans: %t, and the policy says %v", target.shape, name, orphans, predicted)
				}
				_, err := dryRunDelete(t, user.User, stored, options)
				if (err != nil) != (len(predicted) > 0) || err != nil && !strings.Contains(err.Error(), "denied request: "+predicted[0].Text) {
					t.Errorf("in %s, %s deletes %+q with options %s\n\tgot %v; predicted %v", target.namespace, user.Name, target.shape, name, err, predicted)
				}
				refusals += len(predicted)
			}
		}
	}
	if refusals == 0 {
		t.Error("no deletion was refused")
	}
}

// dryRunDelete returns the Service as the deletion would leave it.
func dryRunDelete(t *testing.T, user *cluster.User, service *corev1.Service, options metav1.DeleteOptions) (*corev1.Service, error) {
	options.DryRun = []string{metav1.DryRunAll}
	left := &corev1.Service{}
	request := user.Clientset.CoreV1().RESTClient().Delete().Namespace(service.Namespace).Resource("services").Name(service.Name)
	return left, request.Body(&options).Do(t.Context()).Into(left)
}
