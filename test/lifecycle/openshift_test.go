package lifecycle

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const uidRange = "openshift.io/sa.scc.uid-range"

// assignedIDs imitates one rule of OpenShift's constraint restricted-v2. That
// takes an ID from the namespace's range too, but no manifest can know the range.
const assignedIDs = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assigned-ids}
spec:
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  validations:
    - message: the platform assigns the IDs
      expression: >-
        !namespaceObject.metadata.?annotations[?'` + uidRange + `'].hasValue() ||
        !object.spec.?securityContext.?runAsUser.hasValue() && !object.spec.?securityContext.?fsGroup.hasValue() &&
        object.spec.containers.all(c, !c.?securityContext.?runAsUser.hasValue())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: assigned-ids}
spec: {policyName: assigned-ids, validationActions: [Deny]}
`

func TestOurPodsLeaveTheUserIDToOpenShift(t *testing.T) {
	r := newRelease(t)
	r.apps = r.Namespace(t, kit.Label("pod-security.kubernetes.io/enforce", "restricted"))
	for _, ns := range []*kit.Namespace{r.home, r.apps} {
		ns.Annotate(ns.Object(), uidRange, "1000680000/10000")
	}
	_, err := r.KubectlInput(t.Context(), assignedIDs, "create", "--filename=-")
	must(t, err)
	t.Cleanup(func() {
		_, err := r.KubectlInput(context.WithoutCancel(t.Context()), assignedIDs, "delete", "--filename=-")
		must(t, err)
	})
	probes := r.Namespace(t, kit.Annotation(uidRange, "1000690000/10000"))
	kit.Eventually(t, "a fixed ID to be refused", func() error {
		pod := kit.Pod("fixed", "app=fixed")
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(65532))}
		err := probes.Client.Create(t.Context(), pod, client.DryRunAll)
		if err == nil {
			return errors.New("it was admitted")
		}
		wantError(t, err, "the platform assigns the IDs")
		return nil
	})

	r.install(t)
	r.home.AwaitReadyPods("app.kubernetes.io/component=controller", 2)
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.apps.Create(kit.Service("web", "app=web"), kit.Service("own", "app=own", kit.Annotation(kit.Image, "app.invalid/own:1")))
	r.apps.AwaitOurPod("web")
	r.apps.AwaitOurPod("own")
	must(t, replica.Stop())

	done := make(chan error, 1)
	go func() { done <- r.helm(t.Context(), "uninstall", releaseName) }()
	hook := r.home.AwaitReadyPods("app.kubernetes.io/component=uninstall", 1)[0]
	r.home.Annotate(&hook, cluster.SimulateKey, string(cluster.Succeeded))
	must(t, <-done)
}
