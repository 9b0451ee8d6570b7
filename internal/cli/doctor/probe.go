package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
)

// probeAttempts is how many namespaces to try, since a quota or a policy may
// refuse the probe in some.
const probeAttempts = 20

// probeResult is what a dry-run Service showed.
type probeResult struct {
	installation.Result
	// namespace is where it was admitted, and lackedBinding the RoleBinding that the webhook found missing there.
	namespace, lackedBinding string
}

// probe is the one check that goes the whole way from the API server to a
// replica. The webhook fails open, so nothing else shows that the way is blocked.
func (e *checker) probe(ctx context.Context, refusals map[string]error) probeResult {
	candidates := sets.List(e.coverage.covered.Difference(e.coverage.unselected).Difference(sets.KeySet(refusals)))
	if result, skip := e.reasonNotToProbe(ctx, candidates); skip {
		return probeResult{Result: result}
	}
	return e.probeIn(ctx, candidates, fmt.Sprintf(
		"If the checks above pass, let the API server reach the controller's pods on port %d: look for a firewall or a NetworkPolicy. "+
			"docs/platforms.md has the values for a control plane that cannot.", e.installed.WebhookPort()))
}

func (e *checker) reasonNotToProbe(ctx context.Context, candidates []string) (installation.Result, bool) {
	_, err := e.installed.Webhook(ctx, e.client)
	switch none := installation.Warning.Because("servicepods covers no namespace that exists"); {
	case apierrors.IsNotFound(err):
		return installation.Failed.Because("MutatingWebhookConfiguration %s does not exist", e.installed.Name).WithFix(installation.Reapply), true
	case e.settings.DryRun:
		return installation.Skipped.Because("under --dry-run the webhook marks nothing"), true
	case e.coverage.err != nil:
		return installation.CheckError(e.coverage.err), true
	case e.coverage.covered.Len() == 0 && e.only != "":
		return installation.Skipped.Because("it is not called for namespace %s", e.only), true
	case e.coverage.covered.Len() == 0 && e.settings.OptIn:
		return none.WithFix("Have one join: kubectl label namespace NAME %s=true", marks.Enabled), true
	case e.coverage.covered.Len() == 0:
		return none.WithFix(listsFix), true
	case len(candidates) == 0:
		return installation.Skipped.Because("each covered namespace refuses our writes, or the webhook's selector leaves it out"), true
	}
	return installation.Result{}, false
}

// probeIn goes by the first namespace that admits the Service. The fix is for one that gets no marks.
func (e *checker) probeIn(ctx context.Context, namespaces []string, fix string) probeResult {
	// It asks for a pod whatever the defaults are, so that the preview says why it would get none.
	probe := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "servicepods-doctor-", Annotations: map[string]string{marks.CreationPolicyKey: string(marks.IfNoPods)}},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "servicepods-doctor"}},
	}
	var err error
	for _, namespace := range namespaces[:min(len(namespaces), probeAttempts)] {
		var admitted corev1.Service
		answer := e.clientset.CoreV1().RESTClient().Post().Namespace(namespace).Resource("services").Param("dryRun", metav1.DryRunAll).Body(probe).Do(ctx)
		if err = answer.Into(&admitted); err != nil {
			continue
		}
		found := probeResult{namespace: namespace}
		for _, warning := range answer.Warnings() {
			if _, name, lacks := strings.Cut(warning.Text, plan.LacksBinding); lacks {
				found.lackedBinding = name
			}
		}
		found.Result = installation.OK.Because("a dry-run Service in namespace %s came back with our marks", namespace)
		if !slices.Contains(admitted.Finalizers, marks.Finalizer) {
			found.Result = installation.Failed.Because("a dry-run Service in namespace %s came back without our marks", namespace).WithFix("%s", fix)
		}
		return found
	}
	return probeResult{Result: installation.CheckError(fmt.Errorf("the dry-run Service was refused: %w", err))}
}

// bindingResults is for a user who may not read RoleBindings.
func (p probeResult) bindingResults() []installation.Result {
	if p.lackedBinding == "" {
		return nil
	}
	return []installation.Result{installation.Warning.Because(onlyDiagnosis, p.lackedBinding, p.namespace).WithFix(
		"If it is to do more there, an administrator gets the command from servicepods doctor -n %s.", p.namespace)}
}
