package plan

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var (
	onDemand = creating(marks.OnDemand)
	waker    = undelayed(func(in *settings.Settings) { in.Workloads.Scale = true })
)

func asleep(name string, labels labelset.Set, changes ...func(*appsv1.Deployment)) state.Record {
	d := &appsv1.Deployment{ObjectMeta: inShop(name), Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Template: podsWith(labels)}}
	for _, change := range changes {
		change(d)
	}
	return state.NewRecord(d)
}

// holderOf returns the holder that the Service would get in an empty namespace.
func holderOf(service *state.Service, options ...podOption) *state.Pod {
	return podOf(service, append(options, named(waker.Preview(index(), service).Pod.Name))...)
}

func TestWhatAConnectionWakes(t *testing.T) {
	sleeping := asleep("web", "app=web")
	controlled := func(d *appsv1.Deployment) {
		d.OwnerReferences = []metav1.OwnerReference{{Kind: "App", Controller: new(true)}}
	}
	set := state.NewRecord(&appsv1.StatefulSet{ObjectMeta: inShop("db"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(0)), Template: podsWith("app=web")}})
	headless := func(s *state.Service) { s.Headless = true }
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		// wakes is the workload, and diagnosis a part of "Reason: message".
		wakes, diagnosis string
	}{
		{"a Deployment at zero", web(onDemand), records{sleeping}, "Deployment web", "ScaledToZero: Deployment web is scaled to zero; a connection wakes it"},
		{"by the namespace's policy", web(), records{sleeping, namespace(marks.Choices{Creation: marks.OnDemand})}, "Deployment web", "ScaledToZero"},
		{"a database", web(onDemand, func(s *state.Service) { s.Ports[0].NotHTTP = true }), records{set}, "StatefulSet db", "ScaledToZero"},
		{"beside its headless Service", web(onDemand), records{set, other("peers", "app=web", headless)}, "StatefulSet db", "ScaledToZero"},
		{"while its last member shuts down", web(onDemand), records{set, pod(terminating), other("peers", "app=web", headless)}, "StatefulSet db", "ScaledToZero"},
		{"and both are on demand", web(onDemand), records{set, pod(terminating), other("peers", "app=web", headless, onDemand)}, "StatefulSet db", "ScaledToZero"},
		{"beside a finished migration", web(onDemand), records{sleeping, job(batchv1.JobSpec{}, complete)}, "Deployment web", "ScaledToZero"},
		{"beside a Service that would take any placeholder", web(onDemand), records{sleeping, other("api", "app=web", creating(marks.IfNoPods))}, "Deployment web", "ScaledToZero"},

		{"one that is awake", web(onDemand), records{deployment(1, appsv1.DeploymentStatus{})}, "", "Starting"},
		{"none", web(onDemand), nil, "", "NoPods"},
		{"two", web(onDemand), records{sleeping, asleep("canary", "app=web,track=canary")}, "", "WakeAmbiguous: several workloads match, so its placeholder wakes none: Deployment canary, Deployment web"},
		{"two, of which one is awake", web(onDemand), records{asleep("canary", "app=web"), deployment(1, appsv1.DeploymentStatus{})}, "", "Starting"},
		{"one that has a controller", web(onDemand), records{asleep("web", "app=web", controlled)}, "", "WakeBlocked: a connection cannot wake the application: Deployment web is not"},
		{"one member of a set", other("web", "statefulset.kubernetes.io/pod-name=db-0", onDemand), records{set}, "", "one member of StatefulSet db"},
		{"under another policy", web(creating(marks.IfNoneReady)), records{sleeping}, "", "ScaledToZero"},
		{"restricted", web(onDemand, restricted), records{sleeping}, "", "a restricted Service scales nothing"},
		{"through a restricted neighbour", web(onDemand), records{sleeping, other("theirs", "app=web", onDemand, restricted)}, "", "would take traffic from Service theirs"},
		{"through one that has opted out", web(onDemand), records{sleeping, other("theirs", "app=web", optedOut)}, "", "would take traffic from Service theirs"},
		{"with an image", web(onDemand, withImage), records{sleeping}, "", "only a placeholder holds connections"},
		{"opted out", web(onDemand, optedOut), records{sleeping}, "", ""},
		{"deleted", web(onDemand, deleted), records{sleeping}, "", ""},

		// A holder that has had to leave still serves the connections that it has.
		{"beside a budget", web(onDemand), records{sleeping, budget("app=web")}, "Deployment web", "WakeBlocked: a connection cannot wake the application: a pod with these labels would count in PodDisruptionBudget"},
		{"beside a plain Service", web(onDemand), records{set, other("api", "app=web")}, "StatefulSet db", "would take traffic from Service api"},
		{"beside a headless one that wants no pod", web(onDemand), records{set, other("peers", "app=web", headless, creating(marks.Never))}, "StatefulSet db", "would take traffic from Service peers"},
	} {
		ix := index(append(tc.around, tc.service)...)
		wakes := ""
		if w := waker.WorkloadToWake(ix, tc.service, pod(labelled(tc.service.Selector))); w != nil {
			wakes = w.String()
		}
		p := waker.Preview(ix, tc.service)
		if got := string(p.Diagnosis.Reason) + ": " + p.Diagnosis.Message; wakes != tc.wakes || !strings.Contains(got, tc.diagnosis) {
			t.Errorf("%s: wakes %q, with %q; want %q, with %q", tc.name, wakes, got, tc.wakes, tc.diagnosis)
		}
		if p.Asleep() && !p.Actions.Has(Create) {
			t.Errorf("%s: a connection is said to wake it, and there is no holder", tc.name)
		}
	}
}

func TestWithScalingOffOnDemandIsIfNoneReady(t *testing.T) {
	ix := index(asleep("web", "app=web"))
	p := planner.Preview(ix, web(onDemand))
	if want := planner.Preview(ix, web(creating(marks.IfNoneReady))); p.Pod.Name != want.Pod.Name || len(p.Problems) != 1 || planner.WorkloadToWake(ix, p.Service, pod()) != nil {
		t.Errorf("got pod %s and problems %q; want %s, a problem and no wake", p.Pod.Name, p.Problems, want.Pod.Name)
	}
}

func TestAPlainPlaceholderStaysOutOfAServiceThatWakes(t *testing.T) {
	if got := waker.Preview(index(web(onDemand)), other("api", "app=web", creating(marks.IfNoPods))).NoPod.Reason; got != SelectedByOtherService {
		t.Errorf("got %q", got)
	}
}

func TestAHolderThatCannotWorkBlocksTheWake(t *testing.T) {
	failing := func(p *state.Pod) { p.Own = &state.OwnFields{Trouble: "ImagePullBackOff"} }
	starting := func(p *state.Pod) { p.Health = &state.Health{Fault: state.NotStarted} }
	for _, tc := range []struct {
		name   string
		holder records
		past   past
		want   string
	}{
		{"it is ready", records{holderOf(web(onDemand), ready)}, past{lasted: believedAfter}, "ScaledToZero"},
		{"it is slow to start", records{holderOf(web(onDemand), starting)}, past{lasted: believedAfter}, "ScaledToZero"},
		{"it has just started", records{holderOf(web(onDemand))}, past{}, "ScaledToZero"},
		{"it runs, and stays unready", records{holderOf(web(onDemand))}, past{lasted: believedAfter}, "cannot reach the controller at servicepods-wake"},
		{"it does not run", records{holderOf(web(onDemand), failing)}, past{}, "is not running: ImagePullBackOff"},
		{"it is refused", nil, past{create: "no quota"}, "WakeBlocked a connection cannot wake the application: no quota"},
	} {
		c := planAfter(waker, index(append(tc.holder, asleep("web", "app=web"))...), web(onDemand), tc.past).Conditions
		if got := string(c.Serving.Reason) + " " + c.Serving.Text; !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestEachSleepHasAHolderOfItsOwn(t *testing.T) {
	since := func(second int64, reason string) *state.Service {
		return web(onDemand, func(s *state.Service) {
			s.Serving = &metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.NewTime(time.Unix(second, 0))}
		})
	}
	relaying := holderOf(since(100, "ScaledToZero"), terminating)
	if p := waker.Preview(index(relaying), since(200, "ScaledToZero")); !p.Actions.Has(Create) || p.nameIsProvisional() {
		t.Error("the last sleep's holder keeps the next from being created")
	}
	if p := waker.Preview(index(holderOf(since(100, "ScaledToZero"))), since(100, "Starting")); p.Actions.Has(Create) || p.DeletesPods() {
		t.Error("the holder is replaced as the application starts")
	}
	if !waker.Preview(index(), web(onDemand)).nameIsProvisional() {
		t.Error("the name is taken for final before the condition is written")
	}
}
