package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// setGuardOptIn gives the guard the chart's optIn and the default policies of guardSettings, until the test ends.
func setGuardOptIn(t *testing.T) {
	ns := env.Namespace(t)
	tenant := as(t, ns, ns.User("tenant", kit.Rule("services"), kit.Rule("services/status"), kit.Rule("namespaces"))).dryRun().client
	ns.Create(kit.Service("probe", "", kit.Annotation(kit.Restricted, "true")))
	set := func(ctx context.Context, on bool) {
		s := guardSettings(on)
		constant := fmt.Sprintf(`{"op":"replace","path":"/spec/variables/1/expression","value":"%t"},
			{"op":"replace","path":"/spec/variables/2/expression","value":"'%s'"},
			{"op":"replace","path":"/spec/variables/3/expression","value":"'%s'"}`, on, s.CreationPolicy, s.DeletionPolicy)
		selector := fmt.Sprintf(`{"op":"replace","path":"/spec/matchConstraints/namespaceSelector/matchExpressions/1","value":{"key":%q,%s}}`,
			kit.Enabled, map[bool]string{true: `"operator":"In","values":["true"]`, false: `"operator":"NotIn","values":["false"]`}[on])
		for suffix, policy := range map[string]struct {
			patch string
			isOn  func() bool
		}{
			// Through the status, where the mutating policy does not put the mark back.
			"-services":   {constant, func() bool { return tenant.Status().Patch(ctx, named("probe"), unannotate(kit.Restricted)) == nil }},
			"-namespaces": {constant, func() bool { return tenant.Patch(ctx, ns.Object(), join) != nil }},
			"-orphaning": {selector, func() bool {
				return tenant.Delete(ctx, named("probe"), client.PropagationPolicy(metav1.DeletePropagationOrphan)) == nil
			}},
		} {
			object := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: env.Installation.Name + suffix}}
			must(t, env.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, []byte("["+policy.patch+"]"))))
			must(t, cluster.Await(ctx, "optIn in "+object.Name, func(context.Context) error { return differs(policy.isOn(), on) }))
		}
	}
	t.Cleanup(func() { set(context.WithoutCancel(t.Context()), false) })
	set(t.Context(), true)
}

var join = merge(`{"metadata":{"labels":{%q:"true"}}}`, kit.Enabled)

// underOptIn returns the requests that pass a test, to be sent again after setGuardOptIn.
func (g *guardRequests) underOptIn(keep func(guardRequest) bool) *guardRequests {
	again := *g
	again.optIn, again.all = true, slices.DeleteFunc(slices.Clone(g.all), func(r guardRequest) bool { return !keep(r) })
	for i := range again.all {
		again.all[i].optIn = true
	}
	return &again
}

// relabel patches a namespace of the Services, and has the predictions go by that.
func (g *guardRequests) relabel(t *testing.T, ns *kit.Namespace, patch client.Patch) {
	must(t, env.Client.Patch(t.Context(), ns.Object(), patch))
	relabelled := readNamespace(t, ns)
	for _, target := range g.targets {
		if target.namespace == ns.Name {
			target.inherited = relabelled
		}
	}
}
