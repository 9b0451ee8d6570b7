package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// refusalAttempts bounds the dry runs: just after an install, every namespace is behind.
const refusalAttempts = 50

// refusals returns the namespaces that refuse the controller's writes, each with
// the API server's words. An access review would miss an admission policy, so it
// sends an empty patch as the controller, in a dry run. It tries only where the
// controller is behind, and finds nothing for a user who may not impersonate it.
func (e *checker) refusals(ctx context.Context, services census) map[string]error {
	// Someone who asks with --as must not get the answer of their real identity.
	if e.settings.DryRun || e.config.Impersonate.UserName != "" {
		return nil
	}
	config := rest.CopyConfig(e.config)
	config.Impersonate.UserName = e.userName()
	controller, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil
	}
	found := map[string]error{}
	for _, namespace := range slices.Sorted(maps.Keys(services.behind))[:min(len(services.behind), refusalAttempts)] {
		// A rule about one Service is not the namespace's refusal, so another goes first.
		name := cmp.Or(services.tended[namespace], services.behind[namespace])
		_, refusal := controller.Services(namespace).Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(refusal) && !apierrors.IsInvalid(refusal) && !apierrors.IsBadRequest(refusal) {
			continue
		}
		// If a read is refused too, it is the impersonation that is.
		if _, err := controller.Services(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			found[namespace] = refusal
		}
	}
	return found
}
