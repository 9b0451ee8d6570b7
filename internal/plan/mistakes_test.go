package plan

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	controlled := asleep("web", "app=web", probed, counting(1), func(d *appsv1.Deployment) {
		d.OwnerReferences = []metav1.OwnerReference{{Kind: "App", Controller: new(true)}}
	})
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

func TestAWaitThatANodeTimesEndsByEitherClock(t *testing.T) {
	const s = time.Second
	wasCrashing := func(s *state.Service) { s.Serving = condition(Backing{false, Why{Reason: "CrashLooping"}}) }
	restarted := func(at time.Duration) records {
		return serving(pod(ready, func(p *state.Pod) { p.Health = &state.Health{RecoversAt: deletion.Add(at + 10*s), Probation: 10 * s} }))
	}
	waiting := func(since time.Duration) records {
		return records{pod(func(p *state.Pod) {
			p.Health = &state.Health{Fault: state.NotStarted, Sandbox: &state.SandboxWait{Since: deletion.Add(since), Needs: "Secret db"}}
		})}
	}
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		lasted  time.Duration
		serving Reason
		// recheck is 0 where it does not matter.
		recheck time.Duration
	}{
		{"a container restarted on a node that is ahead", web(wasCrashing), restarted(time.Hour), 4 * s, "CrashLooping", 6 * s},
		{"and has run for long enough", web(wasCrashing), restarted(time.Hour), 10 * s, ExistingPods, 0},
		{"a pod has waited for 45s", web(), waiting(-45 * s), 0, "Starting", 15 * s},
		{"for a minute, before we started", web(), waiting(-60 * s), 0, "Stuck", 0},
		{"for 45s on a node that is ahead", web(), waiting(time.Hour), 45 * s, "Starting", 15 * s},
		{"for a minute there", web(), waiting(time.Hour), 60 * s, "Stuck", 0},
	} {
		p := planAfter(planner, index(tc.around...), tc.service, past{lasted: tc.lasted})
		if got := p.Recheck.Sub(deletion); p.Conditions.Serving.Reason != tc.serving || tc.recheck != 0 && got != tc.recheck {
			t.Errorf("%s: %s, until %s; want %s, until %s", tc.name, p.Conditions.Serving.Reason, got, tc.serving, tc.recheck)
		}
	}
}

func TestAChangeOfWhatARemarkReadsAffectsAServiceThatServes(t *testing.T) {
	onPort := func(number int32) state.Record {
		return state.NewRecord(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "other", Labels: map[string]string{"app": "web"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: number}}}}},
		})
	}
	for name, change := range map[string][2]state.Record{
		"a template's probe": {asleep("web", "app=web"), asleep("web", "app=web", probed)},
		"a template's port":  {asleep("web", "app=web"), asleep("web", "app=web", listening)},
		"a pod's port":       {onPort(80), onPort(8080)},
	} {
		ix := index(append(serving(pod(ready)), change[0], web(func(s *state.Service) { s.Backed, s.Serving = condition(byExistingPods), condition(byExistingPods) }))...)
		if !planner.Put(ix, change[1]).Has(web().Key()) {
			t.Errorf("%s does not affect the Service", name)
		}
	}
}
