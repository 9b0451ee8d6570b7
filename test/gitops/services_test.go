package gitops

import (
	"fmt"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func serviceIn(ns *kit.Namespace) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: web, namespace: %s}
spec:
  selector: {app: blue}
  ports: [{port: 80}]
`, ns.Name)
}

func subject(ns *kit.Namespace) string { return "Service/" + ns.Name + "/web" }

// wantAtRest waits until the Service is marked and backed, and then expects Flux to leave it so.
func wantAtRest(t *testing.T, ns *kit.Namespace, app *kustomization) {
	t.Helper()
	ns.AwaitSelector("web")
	ns.AwaitBacked("web", metav1.ConditionTrue, "")
	app.awaitHealthy(t)
	app.wantNoDrift(t)
}

var serviceTests = map[string]func(t *testing.T, env *kit.Env, ns *kit.Namespace){
	"a Service is added, given a new selector and pruned": func(t *testing.T, env *kit.Env, ns *kit.Namespace) {
		blue := kit.Pod("blue", "app=blue")
		ns.Create(blue)
		app := newKustomization(env.User, serviceIn(ns))
		app.wantChanges(t, changes{subject(ns): ssa.CreatedAction})
		wantAtRest(t, ns, app)

		app.commit(t, "app: blue", "app: green")
		app.wantChanges(t, changes{subject(ns): ssa.ConfiguredAction})
		ns.AwaitGone(blue)
		placeholder := ns.AwaitOurPod("web")
		wantAtRest(t, ns, app)

		service := ns.Service("web")
		app.prune(t)
		ns.AwaitGone(service, placeholder)
	},

	"a selector that was changed in the cluster is drift": func(t *testing.T, env *kit.Env, ns *kit.Namespace) {
		app := newKustomization(env.User, serviceIn(ns))
		app.wantChanges(t, changes{subject(ns): ssa.CreatedAction})
		ns.SetSelector("web", "app=red")
		ns.AwaitSelector("web")
		red := ns.AwaitOurPod("web")

		app.wantChanges(t, changes{subject(ns): ssa.ConfiguredAction})
		ns.AwaitGone(red)
		if pod := ns.AwaitOurPod("web"); pod.Labels["app"] != "blue" {
			t.Errorf("the placeholder has the labels %v", pod.Labels)
		}
		wantAtRest(t, ns, app)
	},

	"a tenant who may not delete pods": func(t *testing.T, _ *kit.Env, ns *kit.Namespace) {
		blue := kit.Pod("blue", "app=blue")
		ns.Create(blue)
		app := newKustomization(ns.User("tenant", kit.Rule("services")), serviceIn(ns))
		app.wantChanges(t, changes{subject(ns): ssa.CreatedAction})
		wantAtRest(t, ns, app)

		app.commit(t, "app: blue", "app: green")
		app.wantChanges(t, changes{subject(ns): ssa.ConfiguredAction})
		ns.AwaitOurPod("web")
		wantAtRest(t, ns, app)
		ns.AssertKept(blue)
		if !metav1.HasAnnotation(ns.Service("web").ObjectMeta, kit.Restricted) {
			t.Error("the Service is not restricted")
		}
	},

	"Flux takes a Service over from kubectl": func(t *testing.T, env *kit.Env, ns *kit.Namespace) {
		ns.Kubectl(serviceIn(ns), "apply", "--filename=-")
		placeholder := ns.AwaitOurPod("web")
		ns.AwaitBacked("web", metav1.ConditionTrue, "")

		app := newKustomization(env.User, serviceIn(ns))
		app.wantChanges(t, changes{subject(ns): ssa.ConfiguredAction})
		wantAtRest(t, ns, app)
		ns.AssertKept(placeholder)
	},

	// The manual warns of this.
	"Flux undoes a label from kubectl": func(t *testing.T, env *kit.Env, ns *kit.Namespace) {
		app := newKustomization(env.User, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n", ns.Name))
		app.wantChanges(t, changes{"Namespace/" + ns.Name: ssa.ConfiguredAction})
		labelled := func() bool {
			var namespace corev1.Namespace
			must(t, env.Client.Get(t.Context(), client.ObjectKey{Name: ns.Name}, &namespace))
			return metav1.HasLabel(namespace.ObjectMeta, kit.Enabled)
		}

		ns.Kubectl("", "label", "namespace", ns.Name, kit.Enabled+"=true")
		app.wantChanges(t, changes{"Namespace/" + ns.Name: ssa.ConfiguredAction})
		if labelled() {
			t.Error("kubectl's label is still there")
		}

		ns.Kubectl("", "label", "namespace", ns.Name, kit.Enabled+"=true", "--field-manager=flux-client-side-apply")
		app.wantNoDrift(t)
		if !labelled() {
			t.Error("the label of flux-client-side-apply is gone")
		}
	},
}
