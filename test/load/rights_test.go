package load

import (
	"context"
	"fmt"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// revoke takes a resource out of the shipped ClusterRole's rules that have the
// verb, until restore is called or the test ends.
func revoke(t *testing.T, verb, group, resource, subresource string) (restore func()) {
	t.Helper()
	key := client.ObjectKey{Name: env.Installation.Name}
	var role rbacv1.ClusterRole
	must(t, env.Client.Get(t.Context(), key, &role))
	shipped := role.DeepCopy().Rules
	set := func(rules []rbacv1.PolicyRule, allowed bool) {
		ctx := context.WithoutCancel(t.Context())
		role.Rules = rules
		must(t, env.Client.Update(ctx, &role))
		must(t, cluster.Await(ctx, "the change of rights", func(ctx context.Context) error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + env.Installation.Namespace + ":" + env.Installation.Name,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Subresource: subresource},
			}}
			must(t, env.Client.Create(ctx, review))
			return unless(review.Status.Allowed == allowed, "it is not in force")
		}))
	}
	name := resource
	if subresource != "" {
		name += "/" + subresource
	}
	narrowed := role.DeepCopy().Rules
	for i, rule := range narrowed {
		if slices.Contains(rule.Verbs, verb) {
			narrowed[i].Resources = slices.DeleteFunc(rule.Resources, func(r string) bool { return r == name })
		}
	}
	set(narrowed, false)
	restore = func() { set(slices.Clone(shipped), true) }
	t.Cleanup(restore)
	return restore
}

func awaitMetric(t *testing.T, replica *cluster.Controller, positive bool, name string, labels ...string) {
	t.Helper()
	kit.Eventually(t, fmt.Sprintf("%s%s to be above zero: %t", name, labels, positive), func() error {
		metrics, err := replica.Metrics(t.Context())
		if err != nil {
			return err
		}
		return unless(metrics.Sum(name, labels...) > 0 == positive, "it is not")
	})
}

const watchFailing = "servicepods_watch_failing"

func TestTheRightToWatchAKindIsMissingAtTheStart(t *testing.T) {
	restore := revoke(t, "watch", "apps", "daemonsets", "")
	replica := env.StartController(t, cluster.ControllerOptions{NoWait: true, Args: []string{"--leader-elect=false", "--dry-run=true"}})
	awaitMetric(t, replica, true, watchFailing, `kind="DaemonSet"`)
	awaitMetric(t, replica, false, watchFailing, `kind="Pod"`)

	restore()
	must(t, replica.AwaitReady(t.Context()))
	awaitMetric(t, replica, false, watchFailing)
}

func TestTheRightToWatchAKindIsLostLater(t *testing.T) {
	r := newRig(t, "0")
	awaitMetric(t, r.replica, false, watchFailing)
	revoke(t, "watch", "apps", "daemonsets", "")
	r.proxy.CutWatches("daemonsets") // an open watch is never authorized again
	awaitMetric(t, r.replica, true, watchFailing, `kind="DaemonSet"`)
}

func TestTheRightToWriteIsMissing(t *testing.T) {
	const forbidden = "servicepods_forbidden_requests_total"
	r := newRig(t, "0")
	revoke(t, "patch", "", "services", "status")
	r.Create(kit.Service("web", "app=web"))
	awaitMetric(t, r.replica, true, forbidden, `verb="patch"`, `resource="services/status"`)
	awaitMetric(t, r.replica, false, forbidden, `resource="pods"`)
}
