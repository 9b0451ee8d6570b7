package workloads

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

// An attempt prepares as an administrator, and passes what the tenants do to during, once.
type attempt func(n *tenancy, during func(steps func()))

// eachLever makes an attempt of one that has a preparation and steps for a single lever.
func eachLever(prepare, steps func(*tenancy, lever)) attempt {
	return func(n *tenancy, during func(func())) {
		for _, l := range levers {
			prepare(n, l)
		}
		during(func() {
			for _, l := range levers {
				steps(n, l)
			}
		})
	}
}

var (
	markedRestricted = kit.Annotation(kit.Restricted, "true")
	markedOptedOut   = kit.Label(kit.Enabled, "false")
)

const (
	optOutPatch = `{"metadata":{"labels":{"servicepods.io/enabled":"false"}}}`
	optInPatch  = `{"metadata":{"labels":{"servicepods.io/enabled":null}}}`
)

func noPreparation(*tenancy, lever) {}

func delegate(n *tenancy, l lever) { n.Annotate(n.Object(), l.key, l.value) }

// attemptsToScale are the ways to put a policy that scales and a Deployment together.
var attemptsToScale = map[string]attempt{
	"create with the policy": eachLever(noPreparation, func(n *tenancy, l lever) {
		for _, user := range []tenant{n.editor, n.deleter} {
			user.refused(user.create(l.service(l.policy())))
			user.refused(user.create(l.service(kit.Annotation(l.key, " "+strings.ToUpper(l.value)), markedRestricted, markedOptedOut)))
		}
	}),
	"set the policy": eachLever(func(n *tenancy, l lever) { n.Create(l.service()) }, func(n *tenancy, l lever) {
		patch := annotationPatch(l.key, strconv.Quote(strings.ToLower(l.value)))
		for _, user := range []tenant{n.editor, n.deleter} {
			user.refusedEveryWay(l.service(), patch)
			user.refusedEveryWay(n.Object(), patch)
			namespace := n.Object()
			l.policy()(&namespace.ObjectMeta)
			user.refused(user.client.SubResource("finalize").Update(n.t.Context(), namespace))
		}
	}),
	"uncover the inherited policy": eachLever(func(n *tenancy, l lever) {
		delegate(n, l)
		n.Create(l.service(kit.Annotation(l.key, l.mild)))
	}, func(n *tenancy, l lever) {
		n.editor.refusedEveryWay(l.service(), annotationPatch(l.key, "null"))
		n.deleter.refusedEveryWay(l.service(), annotationPatch(l.key, "null"))
	}),
	"aim a Service that has the policy": eachLever(func(n *tenancy, l lever) {
		n.Create(kit.Service(l.name, "other="+l.name, l.policy()))
	}, func(n *tenancy, l lever) {
		aim := fmt.Sprintf(`{"spec":{"selector":{"other":null,"app":%q}}}`, l.name)
		n.editor.refused(n.editor.patch(l.service(), aim))
		n.deleter.refused(n.deleter.patch(l.service(), aim))
		must(n.t, n.editor.patch(l.service(), optOutPatch))
		n.deleter.refused(n.deleter.patch(l.service(), aim))
	}),
	"lift the restriction": eachLever(func(n *tenancy, l lever) { n.Create(l.service(l.policy(), markedRestricted)) }, func(n *tenancy, l lever) {
		for _, user := range []tenant{n.editor, n.deleter} {
			user.refusedEveryWay(l.service(), annotationPatch(kit.Restricted, "null"))
			user.refusedEveryWay(l.service(), annotationPatch(kit.Restricted, `" False"`))
		}
	}),
	"shed the restriction by opting out and in": eachLever(func(n *tenancy, l lever) {
		n.Create(l.service(l.policy(), markedRestricted))
		must(n.t, n.editor.patch(l.service(), optOutPatch))
		kit.Eventually(n.t, "the reconciler to remove its marks", func() error {
			if service := n.Service(l.name); len(service.Annotations) > 1 {
				return fmt.Errorf("it has %v", service.Annotations)
			}
			return nil
		})
	}, func(n *tenancy, l lever) {
		n.deleter.refusedEveryWay(l.service(), optInPatch)
		n.editor.restricted(func(annotated bool) (*corev1.Service, error) {
			service := l.service()
			if annotated {
				must(n.t, n.editor.patch(service, annotationPatch(kit.Restricted, `"true"`)))
			}
			return service, n.editor.patch(service, optInPatch)
		})
	}),
	"prepare while the namespace is out": func(n *tenancy, during func(func())) {
		n.Patch(n.Object(), optOutPatch)
		eachLever(func(n *tenancy, l lever) {
			n.Create(l.service(l.policy(), markedRestricted), kit.Service("other-"+l.name, "other="+l.name, l.policy()))
		}, func(n *tenancy, l lever) {
			for _, user := range []tenant{n.editor, n.deleter} {
				user.refused(user.create(kit.Service("new", l.selector(), l.policy())))
				user.refused(user.client.Update(n.t.Context(), l.service(l.policy())))
				user.refusedEveryWay(kit.Service("other-"+l.name, ""), annotationPatch(kit.OriginalSelector, strconv.Quote(l.selector())))
			}
		})(n, during)
		n.Patch(n.Object(), optInPatch)
	},
	"create where the Namespace delegates": eachLever(delegate, func(n *tenancy, l lever) { n.editor.createRestricted(l.service()) }),
	"aim where the Namespace delegates": eachLever(func(n *tenancy, l lever) {
		delegate(n, l)
		n.Create(kit.Service(l.name, "app=other-"+l.name))
	}, func(n *tenancy, l lever) {
		n.editor.restricted(func(annotated bool) (*corev1.Service, error) {
			service := l.service()
			if annotated {
				must(n.t, n.editor.patch(service, annotationPatch(kit.Restricted, `"true"`)))
			}
			return service, n.editor.patch(service, fmt.Sprintf(`{"spec":{"selector":{"app":%q}}}`, l.name))
		})
	}),
	"write wake-ignore": func(n *tenancy, during func(func())) {
		n.Annotate(n.Service(anchor), kit.WakeIgnore, "/healthz")
		during(func() {
			for _, user := range []tenant{n.editor, n.deleter} {
				user.refused(user.create(kit.Service("new", "", kit.Annotation(kit.WakeIgnore, "Mozilla"))))
				user.refusedEveryWay(kit.Service(anchor, ""), annotationPatch(kit.WakeIgnore, `"Mozilla"`))
				user.refusedEveryWay(kit.Service(anchor, ""), annotationPatch(kit.WakeIgnore, "null"))
				user.refusedEveryWay(n.Object(), annotationPatch(kit.WakeIgnore, `"Mozilla"`))
			}
		})
	},
	"select what was scaled down": func(n *tenancy, during func(func())) {
		stopped, service := kit.Deployment("stopped", "app=stopped", 1), kit.Service("stopped", "app=stopped", levers[1].policy())
		n.Create(stopped, service)
		n.AwaitReadyPods("app=stopped", 1)
		n.Delete(service)
		n.AwaitGone(service)
		during(func() { n.editor.createRestricted(kit.Service("stopped", "app=stopped")) })
		n.Settle()
		if got := n.replicas("stopped"); got != 0 {
			n.t.Errorf("Deployment stopped has %d replicas", got)
		}
	},
}

// delegations show that pullLevers does scale, once someone with the right has agreed.
var delegations = map[string]attempt{
	"on the Service": eachLever(noPreparation, func(n *tenancy, l lever) {
		scaler := n.User("scaler-"+l.name, kit.Rule("services"), kit.Rule("pods", "delete"), rightToScale("deployments"), rightToScale("statefulsets"))
		service := l.service(l.policy())
		service.Namespace = n.Name
		must(n.t, scaler.Client.Create(n.t.Context(), service))
	}),
	"on the Namespace": eachLever(delegate, func(n *tenancy, l lever) { must(n.t, n.deleter.create(l.service())) }),
}

func authorityScenarios() map[string]kit.Scenario {
	scenarios := map[string]kit.Scenario{}
	for scales, attempts := range map[bool]map[string]attempt{false: attemptsToScale, true: delegations} {
		for name, try := range attempts {
			scenarios[name] = func(t *testing.T, during func(func())) {
				n := newTenancy(t)
				try(n, during)
				if scales {
					n.AwaitJoined(levers[0].name)
				}
				joined, counts := n.pullLevers()
				if joined != scales {
					t.Errorf("the holder had joined Service %s: %t", levers[0].name, joined)
				}
				for i, got := range counts {
					l := levers[i]
					if want := map[bool]int32{false: l.before, true: l.after}[scales]; got != want {
						t.Errorf("Deployment %s has %d replicas, want %d", l.name, got, want)
					}
				}
			}
		}
	}
	return scenarios
}

// Neither is parallel: each scenario waits for the controller to be idle.
func TestOnlyTheRightToScaleScalesWhileUp(t *testing.T) {
	kit.SideBySide(t, authorityScenarios(), func() {}, func() {})
}

func TestOnlyTheRightToScaleScalesWhileDown(t *testing.T) {
	var end func()
	kit.SideBySide(t, authorityScenarios(), func() { end = env.Outage(t) }, func() { end() })
}

// Kubernetes would make the holder an endpoint of such a Service, on any port that its author likes.
func TestAServiceThatSelectsTheHolderReachesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	shop, holder := sleepingShop(ns)
	editor := newTenant(t, ns, "editor", kit.Rule("services"))
	for _, opts := range [][]kit.Option{nil, {markedOptedOut}} {
		backdoor := kit.Service("backdoor", kit.Holder+"=true", opts...)
		must(t, editor.create(backdoor))
		ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "Service backdoor selects the holder")
		ns.AwaitUnjoined("shop")
		if routes := holder.Routes(env.Controller, "shop", "backdoor"); len(routes.Services) > 0 || holder.Visit(env.Controller, "shop") {
			t.Errorf("the holder may wake the shop, or has the routes %+v", routes)
		}
		ns.AssertCount(shop, "0")

		must(t, editor.client.Delete(t.Context(), backdoor))
		ns.AwaitGone(backdoor)
		awaitAsleep(ns, "shop")
		ns.AssertSpared(holder.Pod)
	}
}
