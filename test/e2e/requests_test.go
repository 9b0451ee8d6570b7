package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// A requester sends one user's requests, for tests of what admission answers.
type requester struct {
	t      *testing.T
	client client.Client
}

func as(t *testing.T, ns *kit.Namespace, user *cluster.User) requester {
	return requester{t, client.NewNamespacedClient(user.Client, ns.Name)}
}

func admin(t *testing.T, ns *kit.Namespace) requester { return as(t, ns, env.User) }

// editor has every right over Services, and over pods only the given verbs.
func editor(t *testing.T, ns *kit.Namespace, podVerbs ...string) requester {
	rules := []rbacv1.PolicyRule{kit.Rule("services"), kit.Rule("services/status")}
	for _, verb := range podVerbs {
		rules = append(rules, kit.Rule("pods", verb))
	}
	return as(t, ns, ns.User("editor"+strings.Join(podVerbs, "-"), rules...))
}

func (r requester) dryRun() requester { return requester{r.t, client.NewDryRunClient(r.client)} }

func (r requester) send(object client.Object, request func(context.Context) error) answer {
	a := answer{t: r.t}
	a.service, _ = object.(*corev1.Service)
	a.err = request(cluster.WithWarnings(r.t.Context(), &a.warnings))
	return a
}

func (r requester) create(object client.Object) answer {
	return r.send(object, func(ctx context.Context) error { return r.client.Create(ctx, object) })
}

// replace writes a whole manifest over the stored Service, as kubectl replace does.
func (r requester) replace(s *corev1.Service) answer {
	return r.send(s, func(ctx context.Context) error { return r.client.Update(ctx, s) })
}

func (r requester) patchObject(object client.Object, patch client.Patch) answer {
	return r.send(object, func(ctx context.Context) error { return r.client.Patch(ctx, object, patch) })
}

func (r requester) patch(service string, patch client.Patch) answer {
	return r.patchObject(named(service), patch)
}

func (r requester) patchStatus(service string, patch client.Patch) answer {
	s := named(service)
	return r.send(s, func(ctx context.Context) error { return r.client.Status().Patch(ctx, s, patch) })
}

func (r requester) setSelector(service, selector string) answer {
	return r.patch(service, kit.SelectorPatch(selector))
}

func (r requester) delete(service string, opts ...client.DeleteOption) answer {
	s := named(service)
	return r.send(s, func(ctx context.Context) error { return r.client.Delete(ctx, s, opts...) })
}

func named(name string) *corev1.Service {
	var s corev1.Service
	s.Name = name
	return &s
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func annotate(key, value string) client.Patch {
	return merge(`{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

func unannotate(key string) client.Patch { return merge(`{"metadata":{"annotations":{%q:null}}}`, key) }

var (
	optOut         = merge(`{"metadata":{"labels":{%q:"false"}}}`, kit.Enabled)
	optIn          = merge(`{"metadata":{"labels":{%q:null}}}`, kit.Enabled)
	unrelatedWrite = annotate("example.com/note", "unrelated")
	toExternalName = merge(`{"spec":{"type":"ExternalName","externalName":"elsewhere.invalid"}}`)
	toClusterIP    = merge(`{"spec":{"type":"ClusterIP","externalName":null}}`)
)

// An answer is what the API server said to a request.
type answer struct {
	t        *testing.T
	service  *corev1.Service // nil for another kind
	warnings []string
	err      error
}

func (a answer) accepted() answer {
	a.t.Helper()
	must(a.t, a.err)
	return a
}

// refused also checks that the refusal came from our guard and not from RBAC.
func (a answer) refused(parts ...string) {
	a.t.Helper()
	if a.err == nil {
		a.t.Fatalf("the request was accepted, want a refusal with %q", parts)
	}
	if err := kit.Lacking(a.err.Error(), append(parts, "ValidatingAdmissionPolicy 'servicepods-")...); err != nil {
		a.t.Errorf("the refusal %v", err)
	}
}

func (a answer) marked(want marks) answer {
	a.t.Helper()
	assertEqual(a.t, "the marks in the answer", marksOf(a.accepted().service), want)
	return a
}

func (a answer) text() string { return strings.Join(a.warnings, "\n") }

func (a answer) warned(parts ...string) {
	a.t.Helper()
	if err := kit.Lacking(a.accepted().text(), parts...); err != nil {
		a.t.Errorf("the warning %v", err)
	}
}

func (a answer) silent() {
	a.t.Helper()
	if len(a.accepted().warnings) > 0 {
		a.t.Errorf("warnings %q, want none", a.warnings)
	}
}

// A writer is a requester's patch or patchStatus. Both can change annotations and labels.
type writer func(service string, patch client.Patch) answer
