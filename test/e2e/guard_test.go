package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

var (
	guardSeed   = flag.Uint64("guard.seed", 1, "the seed of the guard comparison's random objects and writes")
	guardWrites = flag.Int("guard.writes", 400, "how many random writes to Services the guard comparison sends")
)

// guardDefaultDelay stands for the chart's deletionDelay during the comparison.
const guardDefaultDelay = 10 * time.Minute

// TestTheGuardRefusesWhatPlanForesees sends dry runs to the shipped policies, and
// expects of each exactly the refusals that internal/guard finds in it.
//
// The guard must see a request as it was sent, so nothing may mutate it. An outage
// sees to the webhook, and keeps the reconciler away from the stored Services.
func TestTheGuardRefusesWhatPlanForesees(t *testing.T) {
	env.Outage(t)
	in, out := env.Namespace(t), env.Namespace(t, optedOut)
	servicePolicy := newShippedPolicy(t, "services")
	namespacePolicy := newShippedPolicy(t, "namespaces")
	setDefaultDelay(t, guardDefaultDelay)

	random := rand.New(rand.NewPCG(*guardSeed, 0))
	users := newGuardUsers(t, in)
	var services, namespaces *guardRequests
	beforeTheGuard(t, func() {
		services = storeServices(t, random, users, in, out)
		namespaces = storeNamespaces(t, users, in)
	})
	terminate(t, services.targets)
	services.addRandom(random, *guardWrites)
	namespaces.addRandom(random, *guardWrites/4)

	tiesPods := guardRequest{user: users[0], target: &guardTarget{namespace: in.Name, isService: true}, shape: enrolledShape}
	servicePolicy.awaitRule(t, "setting a Service's selector", tiesPods)
	namespacePolicy.awaitRule(t, "deletion-policy must be", guardRequest{
		user: users[0], target: &guardTarget{namespace: in.Name + "-new"}, shape: shape{kit.DeletionPolicy: "invalid"},
	})
	t.Run("Services", func(t *testing.T) { servicePolicy.compare(t, services.all) })
	t.Run("Namespaces", func(t *testing.T) { namespacePolicy.compare(t, namespaces.all) })
	t.Run("deletions", func(t *testing.T) { compareDeletions(t, services) })

	setGuardOptIn(t)
	t.Run("Namespaces under optIn", func(t *testing.T) {
		namespacePolicy.compare(t, namespaces.underOptIn(func(r guardRequest) bool {
			return r.shape.has(kit.Enabled) || r.target.shape.has(kit.Enabled) || r.removesPolicy()
		}).all)
	})
	services.relabel(t, in, join)
	services.relabel(t, out, optIn) // with no label, it is still out
	servicePolicy.awaitRule(t, "setting a Service's selector", tiesPods)
	// One stored Service in three is enough where only the namespace's part has changed.
	services = services.underOptIn(func(r guardRequest) bool { return slices.Index(services.targets, r.target)%3 == 0 || r.removesPolicy() })
	t.Run("Services under optIn", func(t *testing.T) { servicePolicy.compare(t, services.all) })
	t.Run("deletions under optIn", func(t *testing.T) { compareDeletions(t, services) })

	servicePolicy.assertEveryRuleDecided(t)
	namespacePolicy.assertEveryRuleDecided(t)
}

// setDefaultDelay makes the patch that docs/kustomize.md gives for kustomize, until the test ends.
func setDefaultDelay(t *testing.T, defaultDelay time.Duration) {
	ns := env.Namespace(t)
	tenant := as(t, ns, ns.User("tenant", kit.Rule("services"), kit.Rule("namespaces"))).dryRun()
	set := func(ctx context.Context, value time.Duration) {
		for suffix, object := range map[string]client.Object{"-services": named("probe"), "-namespaces": ns.Object()} {
			policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: env.Installation.Name + suffix}}
			patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/variables/0/expression","value":"'%s'"}]`, value)
			must(t, env.Client.Patch(ctx, policy, client.RawPatch(types.JSONPatchType, patch)))
			must(t, cluster.Await(ctx, "the default delay in "+policy.Name, func(ctx context.Context) error {
				return differs(tenant.client.Patch(ctx, object, annotate(kit.DeletionDelay, "0")) != nil, value > 0)
			}))
		}
	}
	ns.Create(kit.Service("probe", ""))
	t.Cleanup(func() { set(context.WithoutCancel(t.Context()), 0) })
	set(t.Context(), defaultDelay)
}

// exemptFromMutatingPolicy lasts until the test ends.
func exemptFromMutatingPolicy(t *testing.T, namespaces ...*kit.Namespace) {
	if !hasMutatingPolicy() {
		return
	}
	var names []string
	for _, ns := range namespaces {
		names = append(names, strconv.Quote(ns.Name))
	}
	binding := &admissionv1.MutatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: env.Installation.Name + "-restrict"}}
	must(t, env.Client.Patch(t.Context(), binding, merge(`{"spec":{"matchResources":{"namespaceSelector":{"matchExpressions":[
		{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":[%s]}]}}}}`, strings.Join(names, ","))))
	t.Cleanup(func() {
		must(t, env.Client.Patch(context.WithoutCancel(t.Context()), binding, merge(`{"spec":{"matchResources":null}}`)))
	})
}

// A shippedPolicy is an installed ValidatingAdmissionPolicy.
type shippedPolicy struct {
	// rules holds the message of each validation.
	rules []string
	// warnBinding names a second binding, which warns of every failed validation.
	// The shipped binding's refusal names only the first.
	warnBinding string
	// compared holds the requests so far, and broken the rules that each broke.
	compared []guardRequest
	broken   [][]string
}

func newShippedPolicy(t *testing.T, suffix string) *shippedPolicy {
	var policy admissionv1.ValidatingAdmissionPolicy
	must(t, env.Client.Get(t.Context(), client.ObjectKey{Name: env.Installation.Name + "-" + suffix}, &policy))
	p := &shippedPolicy{warnBinding: "warn-" + suffix}
	for _, validation := range policy.Spec.Validations {
		p.rules = append(p.rules, validation.Message)
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: p.warnBinding},
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Warn},
		},
	}
	must(t, env.Client.Create(t.Context(), binding))
	t.Cleanup(func() { must(t, env.Client.Delete(context.WithoutCancel(t.Context()), binding)) })
	return p
}

// ask returns the rules that the API server finds a request to break.
func (p *shippedPolicy) ask(ctx context.Context, r guardRequest) ([]string, error) {
	var warnings []string
	ctx = cluster.WithWarnings(ctx, &warnings)
	var refusal error
	switch {
	case r.target.stored == nil:
		refusal = r.user.Client.Create(ctx, r.object(), client.DryRunAll)
	case r.subresource == "":
		refusal = r.user.Client.Update(ctx, r.object(), client.DryRunAll)
	default:
		refusal = r.user.Client.SubResource(r.subresource).Update(ctx, r.object(), client.DryRunAll)
	}

	var rules []string
	for _, warning := range warnings {
		_, message, ok := strings.Cut(warning, "with binding '"+p.warnBinding+"': ")
		if !ok {
			continue
		}
		if !slices.Contains(p.rules, message) {
			return nil, fmt.Errorf("the policy could not be evaluated: %s", message)
		}
		rules = append(rules, message)
	}
	switch {
	case len(rules) == 0:
		return nil, refusal
	case refusal == nil:
		return nil, fmt.Errorf("admitted, although it breaks %v", rules)
	case !strings.HasSuffix(refusal.Error(), "denied request: "+rules[0]):
		return nil, fmt.Errorf("it breaks %v, but the refusal is: %w", rules, refusal)
	}
	return rules, nil
}

// awaitRule waits out the API server's delay in taking up a change to a binding.
func (p *shippedPolicy) awaitRule(t *testing.T, rule string, r guardRequest) {
	kit.Eventually(t, p.warnBinding+" to report "+rule, func() error {
		rules, err := p.ask(t.Context(), r)
		if err == nil && !strings.Contains(strings.Join(rules, "\n"), rule) {
			return fmt.Errorf("it reports %v", rules)
		}
		return err
	})
}

func (p *shippedPolicy) compare(t *testing.T, requests []guardRequest) {
	const senders, mostReported = 4, 10
	broken, errs := make([][]string, len(requests)), make([]error, len(requests))
	var sending sync.WaitGroup
	for first := range senders {
		sending.Go(func() {
			for i := first; i < len(requests); i += senders {
				broken[i], errs[i] = p.ask(t.Context(), requests[i])
			}
		})
	}
	sending.Wait()

	var disagreements []string
	for i, request := range requests {
		var predicted []string
		for _, refusal := range request.predicted() {
			predicted = append(predicted, refusal.Text)
		}
		switch {
		case errs[i] != nil:
			disagreements = append(disagreements, fmt.Sprintf("%v\n\tgot %q; predicted %q", request, errs[i], predicted))
		case !slices.Equal(broken[i], predicted):
			disagreements = append(disagreements, fmt.Sprintf("%v\n\tgot %q; predicted %q", request, broken[i], predicted))
		}
	}
	if len(disagreements) > 0 {
		t.Fatalf("with -guard.seed=%d, the API server and the prediction disagree on %d of %d requests, first:\n%s",
			*guardSeed, len(disagreements), len(requests), strings.Join(disagreements[:min(len(disagreements), mostReported)], "\n"))
	}
	p.compared, p.broken = append(p.compared, requests...), append(p.broken, broken...)
}

// assertEveryRuleDecided fails unless each rule refused one request and let one
// that adjoins it be admitted. A new rule fails here until an aspect reaches it.
func (p *shippedPolicy) assertEveryRuleDecided(t *testing.T) {
	requests, broken := p.compared, p.broken
	var admitted []guardRequest
	refusedBy := map[string][]guardRequest{}
	for i, request := range requests {
		if len(broken[i]) == 0 {
			admitted = append(admitted, request)
			continue
		}
		refusedBy[broken[i][0]] = append(refusedBy[broken[i][0]], request)
	}
	t.Logf("%d of %d requests were admitted", len(admitted), len(requests))
	for _, rule := range p.rules {
		refused := refusedBy[rule]
		t.Logf("%d were refused with: %s", len(refused), rule)
		if !slices.ContainsFunc(refused, func(r guardRequest) bool { return slices.ContainsFunc(admitted, r.adjoins) }) {
			t.Errorf("%q was not seen to make the difference between a refusal and an admission", rule)
		}
	}
}
