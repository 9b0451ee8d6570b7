package plan

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func probed(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Containers = []corev1.Container{{ReadinessProbe: &corev1.Probe{}}}
}

func TestRemarksOnWhatDefeatsHolding(t *testing.T) {
	const noProbe = "Deployment web has no readiness probe, so a wake can lose connections"
	publishing := func(s *state.Service) { s.PublishesUnready = true }
	startupProbe := func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers = []corev1.Container{{StartupProbe: &corev1.Probe{}}}
	}
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    string
	}{
		{"asleep with no probe", web(onDemand), records{asleep("web", "app=web")}, noProbe},
		{"awake with none", web(onDemand), append(endpointsOf(pod(ready)), asleep("web", "app=web", counting(1))), noProbe},
		{"unready addresses", web(onDemand, publishing), records{asleep("web", "app=web", probed)}, "the Service has publishNotReadyAddresses, so a wake can lose connections"},

		{"a readiness probe", web(onDemand), records{asleep("web", "app=web", probed)}, ""},
		{"a startup probe", web(onDemand), records{asleep("web", "app=web", startupProbe)}, ""},
		{"another policy", web(publishing), records{asleep("web", "app=web")}, ""},
		{"the headless Service of a database's members", web(onDemand, isHeadless, publishing), records{database(0, nil)}, ""},
	} {
		p := planAfter(waker, index(tc.around...), tc.service, past{})
		text := p.Conditions.Serving.Text
		if got := strings.Join(p.Mistakes(WithNames), "\n"); got != tc.want || !strings.HasSuffix(text, tc.want) || tc.want == "" && strings.Contains(text, "lose") {
			t.Errorf("%s: the mistakes are %q and the condition says %q, want %q", tc.name, got, text, tc.want)
		}
	}
}

func TestWhatWouldBlockAWakeIsSaidBeforehand(t *testing.T) {
	awake := asleep("web", "app=web", probed, counting(1))
	controlled := asleep("web", "app=web", probed, counting(1), appControlled)
	unpulled := holder(0, 0, unready, func(p *state.Pod) { p.Own.Trouble = "ImagePullBackOff" })
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		// want is a part of the one mistake, or empty for none.
		want string
	}{
		{"nothing", web(onDemand), records{awake, holder(0, 0)}, ""},
		{"a restriction", web(onDemand, restricted), records{awake}, "once it is at zero, a connection cannot wake the application: a restricted Service"},
		{"a budget for every pod", web(onDemand), records{awake, budget("")}, "PodDisruptionBudget budget"},
		{"a holder that does not run", web(onDemand), records{awake, unpulled}, "is not running: ImagePullBackOff"},
		{"a workload's controller", web(onDemand), records{controlled}, "Deployment web is not"},
		{"where only the namespace asks", web(), records{controlled, namespace(marks.Choices{Creation: marks.OnDemand})}, ""},
		{"under another policy", web(restricted), records{awake}, ""},
	} {
		p := waker.Preview(index(append(tc.around, tc.service)...), tc.service)
		if got := strings.Join(p.Mistakes(WithNames), "\n"); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
		if got := p.Mistakes(WithoutNames); got != nil {
			t.Errorf("%s: someone who may not see pods gets %q", tc.name, got)
		}
	}
}

func TestARestrictedServiceGetsNoRemark(t *testing.T) {
	server, worker := asleep("web", "app=web", listening), asleep("secret", "app=web", counting(1))
	around := append(serving(pod(ready)), server, worker)
	open := planAfter(planner, index(around...), web(), past{}).Conditions.Serving
	closed := planAfter(planner, index(around...), web(restricted), past{})
	if !strings.Contains(open.Text, "Deployment secret is selected too") || closed.Conditions.Serving != byExistingPods || closed.Mistakes(WithoutNames) != nil {
		t.Errorf("unrestricted, it says %v, and restricted %v and %q", open, closed.Conditions.Serving, closed.Mistakes(WithoutNames))
	}
}
