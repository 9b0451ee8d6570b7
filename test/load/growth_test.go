package load

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestACrowdThatLosesItsOnePodGetsOnePlaceholder(t *testing.T) {
	const crowd = 50
	r := newRig(t, "0")
	pod := kit.Pod("only", "app=web")
	r.Create(pod)
	r.createAll(crowd, func(name string) client.Object { return headless(name, "app=web") })
	r.awaitAll(crowd, "ExistingPods")

	r.Delete(pod)
	r.awaitAll(crowd, "Placeholder")
	if created := r.count("create pods"); created != 1 {
		t.Errorf("%d pods were created", created)
	}

	// The next oldest takes over when the one that owns the placeholder goes.
	first := r.Pods("app=web")[0]
	r.Delete(kit.Service(first.Annotations[kit.CreatedFor], ""))
	r.AwaitGone(&first)
	r.AwaitReadyPods("app=web", 1)
	r.awaitAll(crowd-1, "Placeholder")
}

func TestServicesWithOneSelectorAndAPortEach(t *testing.T) {
	const services = 20
	r := newRig(t, "0")
	for i := range int32(services) {
		service := headless(fmt.Sprintf("s%02d", i), "app=web")
		service.Spec.Ports[0].TargetPort = intstr.FromInt32(8000 + i)
		r.Create(service)
		kit.Eventually(t, "every placeholder to listen on every port", func() error {
			pods := r.Pods("app=web")
			for _, pod := range pods {
				if ports := pod.Spec.Containers[0].Ports; len(ports) != int(i)+1 {
					return fmt.Errorf("%s has %d ports", pod.Name, len(ports))
				}
			}
			return unless(len(pods) > 0, "there is none")
		})
	}
	// Each of the first three replaces the pods of those before it.
	if created := r.count("create pods"); created > services+3 {
		t.Errorf("%d pods were created", created)
	}
}

func TestABudgetWithExpressionsPlansOnlyTheServicesThatItSelects(t *testing.T) {
	const each = 40
	r := newRig(t, "0")
	r.Annotate(r.Object(), kit.CreationPolicy, "Never")
	r.createAll(each, emptyService)
	r.awaitAll(each, "CreationDisabled")
	r.awaitIdle()

	const plans = "controller_runtime_reconcile_total"
	before := r.metric(plans)
	for i := range each {
		budget := kit.Budget(fmt.Sprint("n", i), "")
		budget.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "app", Operator: "In", Values: []string{budget.Name}}}
		r.Create(budget)
	}
	kit.Eventually(t, "a plan for each budget", func() error { return unless(r.metric(plans)-before >= each, "there are fewer") })
	r.awaitIdle()
	if made := r.metric(plans) - before; made > 3*each {
		t.Errorf("%d budgets led to %v plans", each, made)
	}
}

func TestDeletingManyServicesDoesNotListThemEachTime(t *testing.T) {
	const services = 120
	r := newRig(t, "0")
	r.createAll(services, func(name string) client.Object { return kit.Pod(name, "app="+name) })
	r.createAll(services, emptyService)
	r.awaitAll(services, "ExistingPods")

	must(t, r.Client.DeleteAllOf(t.Context(), &corev1.Service{}))
	r.awaitAll(0, "")
	if left := r.Pods(""); len(left) > 0 {
		t.Errorf("pods %v were left", kit.Names(left))
	}
	// The last twenty are few enough to list.
	if lists := r.count("list services"); lists > services/2 {
		t.Errorf("the Services were listed %d times", lists)
	}
}
