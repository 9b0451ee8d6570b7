package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// traces lists whatever of ours is on the namespace's Services.
func traces(t *testing.T, ns *kit.Namespace) []string {
	t.Helper()
	var services corev1.ServiceList
	must(t, ns.Client.List(t.Context(), &services))
	var found []string
	for _, s := range services.Items {
		for _, key := range []string{kit.Finalizer, kit.OriginalSelector, kit.Restricted, kit.SweepCutoff, kit.Backed, kit.Serving, kit.Swept, kit.Yielded} {
			if slices.Contains(s.Finalizers, key) || metav1.HasAnnotation(s.ObjectMeta, key) || meta.FindStatusCondition(s.Status.Conditions, key) != nil {
				found = append(found, s.Name+": "+key)
			}
		}
	}
	return found
}

func wantNoTraces(t *testing.T, ns *kit.Namespace) {
	t.Helper()
	if left := traces(t, ns); len(left) > 0 {
		t.Errorf("%d marks are left, such as %s", len(left), left[0])
	}
}

func TestUninstallWithTheControllerDead(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	ns := r.apps

	theirs, doomed := kit.Pod("theirs", "app=backed"), kit.Pod("doomed", "app=leaving")
	lookalike := kit.Pod("debug", "app=debug", kit.Annotation(kit.CreatedFor, "backed"))
	// Someone's copy of a placeholder, as kubectl debug makes one.
	lookalike.Spec.Containers[0].Name, lookalike.Spec.Containers[0].Args = "placeholder", []string{"placeholder"}
	backed := kit.Service("backed", "app=backed", kit.Annotation(kit.DeletionPolicy, "All"), kit.Annotation(kit.Restricted, "true"))
	backed.Finalizers = []string{"example.com/other"}
	leaving, freed := kit.Service("leaving", "app=leaving"), kit.Service("freed", "app=freed", kit.Annotation(kit.Image, "app.invalid/app:1"))
	ns.Create(theirs, doomed, lookalike, kit.Deployment("pasted", "app=pasted", 1, kit.Annotation(kit.CreatedFor, "backed")))
	pasted := &ns.AwaitReadyPods("app=pasted", 1)[0]
	ns.Create(backed, leaving, freed, kit.Service("empty", "app=empty"), kit.Service("custom", "app=custom", kit.Annotation(kit.Image, "app.invalid/app:1")))
	placeholder, custom, orphan := ns.AwaitOurPod("empty"), ns.AwaitOurPod("custom"), ns.AwaitOurPod("freed")
	ns.AwaitBacked("backed", metav1.ConditionTrue, "")
	ns.Delete(freed, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	ns.AwaitGone(freed)

	replica.Kill() // It keeps the Lease.
	ns.Delete(leaving)
	must(t, ns.Client.Status().Patch(t.Context(), backed, jsonPatch(`[{"op":"add","path":"/status/conditions/-","value":
		{"type":"Other","status":"True","reason":"Other","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}}]`)))

	before := traces(t, ns)
	_, err := servicepods(t.Context(), r.User, "uninstall")
	wantError(t, err, "pass --yes")
	_, err = servicepods(t.Context(), r.User, "uninstall", "--yes", "--namespace=elsewhere")
	wantError(t, err, "installed in namespace \""+r.home.Name)
	if diff := cmp.Diff(before, traces(t, ns)); diff != "" {
		t.Fatalf("a refused uninstall changed marks:\n%s", diff)
	}

	out, err := servicepods(t.Context(), r.User, "uninstall", "--yes", "--keep-pods")
	must(t, err)
	t.Log(out.Stdout)
	wantNoTraces(t, ns)
	ns.AwaitGone(placeholder, leaving)
	ns.AssertKept(theirs, doomed, lookalike, pasted, custom, orphan)
	backed = ns.Service("backed")
	if !slices.Equal(backed.Finalizers, []string{"example.com/other"}) || backed.Annotations[kit.DeletionPolicy] != "All" || len(backed.Status.Conditions) != 1 {
		t.Errorf("what others wrote was not kept: %v, %v, %v", backed.Finalizers, backed.Annotations, backed.Status.Conditions)
	}

	_, err = servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	ns.AwaitGone(custom)
	ns.AssertKept(theirs, doomed, lookalike, pasted, orphan)

	ns.Patch(backed, `{"metadata":{"finalizers":null}}`)
	ns.Delete(ns.Object())
	ns.AwaitGone(ns.Object())
}

func TestUninstallDeletesAnAdoptedPlaceholder(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	ns := r.apps
	web, custom := kit.Service("web", "app=web"), kit.Service("custom", "app=custom", kit.Annotation(kit.Image, "app.invalid/app:1"))
	ns.Create(web, custom)
	placeholder, program := ns.AwaitOurPod("web"), ns.AwaitOurPod("custom")
	must(t, replica.Stop())

	for service, pod := range map[*corev1.Service]*corev1.Pod{web: placeholder, custom: program} {
		ns.Patch(pod, `{"metadata":{"ownerReferences":null}}`)
		spec := kit.Deployment("", "app="+service.Name, 1).Spec
		ns.Create(&appsv1.ReplicaSet{ObjectMeta: named(service.Name), Spec: appsv1.ReplicaSetSpec{Selector: spec.Selector, Template: spec.Template}})
		kit.Eventually(t, "the ReplicaSet to adopt "+pod.Name, func() error {
			must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
			if metav1.GetControllerOf(pod) == nil {
				return errors.New("it has no owner")
			}
			return nil
		})
	}

	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	ns.AwaitGone(placeholder)
	ns.AssertKept(program) // The ReplicaSet has taken it over.
}

func TestUninstallFailsWhileAReconcilerRuns(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{}) // Scaling down does not reach this process.
	r.apps.Create(kit.Service("web", "app=web"))
	pod := r.apps.AwaitOurPod("web")

	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes", "--timeout=3s")
	wantError(t, err, "did not stop within 3s")
	r.home.AwaitReadyPods("", 0)
	_, err = servicepods(t.Context(), r.User, "uninstall", "--yes", "--timeout=1s")
	wantError(t, err, "did not stop", "is held by")
	r.apps.AssertKept(pod, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(fullname + "-services")})
	if !slices.Contains(r.apps.Service("web").Finalizers, kit.Finalizer) {
		t.Error("the finalizer was removed under a running reconciler")
	}
	must(t, replica.Stop())

	// With no Lease and no pod, only the marks show that this replica runs.
	r.StartController(t, cluster.ControllerOptions{Args: []string{"--leader-elect=false", "--webhook-port=0"}})
	_, err = servicepods(t.Context(), r.User, "uninstall", "--yes")
	wantError(t, err, "keep coming back", r.apps.Name+"/web")
}

func TestUninstallAfterTheManifestsWereDeleted(t *testing.T) {
	ns := newRelease(t).apps
	// More than a page of them.
	for i := range 510 {
		service := kit.Service(fmt.Sprint("web-", i), "app=web", kit.Annotation(kit.OriginalSelector, "app=web"))
		service.Finalizers, service.Spec.ClusterIP = []string{kit.Finalizer}, corev1.ClusterIPNone
		service.Spec.Selector = nil // no work for the endpoint controllers
		ns.Create(service)
	}
	awaitFinding(t, shared.User, "marks", "Failed", "no controller to release it", "and 505 more", "servicepods uninstall")

	release := freeze(t, ns, "web-7")
	out, err := servicepods(t.Context(), shared.User, "uninstall", "--yes")
	wantError(t, err, "(1 left)", "Service "+ns.Name+"/web-7", "frozen")
	if !strings.Contains(out.Stdout, " of 510\n") {
		t.Errorf("no progress was shown:\n%s", out.Stdout)
	}
	if diff := cmp.Diff([]string{"web-7: " + kit.Finalizer, "web-7: " + kit.OriginalSelector}, traces(t, ns)); diff != "" {
		t.Errorf("one refusal held up other Services:\n%s", diff)
	}

	release()
	_, err = servicepods(t.Context(), shared.User, "uninstall", "--yes")
	must(t, err)
	wantNoTraces(t, ns)
}

// freeze has someone else's policy refuse every update of a Service.
func freeze(t *testing.T, ns *kit.Namespace, service string) (release func()) {
	t.Helper()
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services], resourceNames: [%[2]s]}]
  validations: [{expression: "false", message: frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, ns.Name, service)
	ns.Kubectl(policy, "create", "--filename=-")
	kit.AwaitRefusal(t, func() error { return ns.Client.Update(t.Context(), ns.Service(service), client.DryRunAll) })
	return func() { ns.Kubectl(policy, "delete", "--filename=-") }
}

func TestUninstallRefusesToChooseBetweenControllers(t *testing.T) {
	ns := newRelease(t).home
	for _, name := range []string{"one", "two"} {
		d := kit.Deployment(name, "app="+name, 0)
		d.Labels = kit.Labels(controllerLabels)
		ns.Create(d)
	}
	_, err := servicepods(t.Context(), shared.User, "uninstall", "--yes", "--namespace="+ns.Name)
	wantError(t, err, ns.Name+"/one", ns.Name+"/two")
	must(t, ns.Client.DeleteAllOf(t.Context(), &appsv1.Deployment{}))
}
