package plan

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var waker = undelayed(func(in *settings.Settings) { in.Workloads.Scale = true })

func onDemand(s *state.Service)    { s.Choices.Creation, s.IPv4 = marks.OnDemand, true }
func isHeadless(s *state.Service)  { s.Headless = true }
func namedTarget(s *state.Service) { s.Ports[0].Target = intstr.FromString("http") }

func asleep(name string, labels labelset.Set, changes ...appOption) state.Record {
	d := &appsv1.Deployment{ObjectMeta: inShop(name), Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Template: podsWith(labels)}}
	for _, change := range changes {
		change(d)
	}
	return state.NewRecord(d)
}

func listening(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}}}
}

func counting(replicas int32) appOption {
	return func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas }
}

// database is a StatefulSet whose members have names under the Service web.
func database(replicas int32, annotations map[string]string) state.Record {
	set := &appsv1.StatefulSet{ObjectMeta: inShop("db"), Spec: appsv1.StatefulSetSpec{Replicas: &replicas, ServiceName: "web", Template: podsWith("app=web")}}
	set.Annotations = annotations
	return state.NewRecord(set)
}

func runBy(kind state.Kind, name string) podOption {
	return func(p *state.Pod) { p.Owner = state.NewOwner(kind, name, "") }
}

// holder returns a ready holder that is up to date.
func holder(number, serial int, options ...podOption) *state.Pod {
	name := marks.HolderName(podspec.Holder(&state.Namespace{Name: "shop"}, number, &waker.Settings).Name, serial)
	return pod(append([]podOption{func(p *state.Pod) {
		p.Name, p.UID, p.Labels, p.Placeholder, p.Ready = name, types.UID("uid-"+name), marks.Holder+"=true", true, true
		p.IPs, p.Own = "10.1.0.1 fd00::1", &state.OwnFields{Holder: &state.Holder{Number: number}}
	}}, options...)...)
}

func unready(p *state.Pod) { p.Ready = false }

// endpointsOf returns the pods, and Kubernetes' slice in which they are web's ready endpoints.
func endpointsOf(pods ...*state.Pod) records {
	all := serving(pods...)
	all[0].(*state.Slice).Ports = state.SlicePorts{{Number: 8080, Protocol: corev1.ProtocolTCP}}
	return all
}

func TestWhatAConnectionWakes(t *testing.T) {
	sleeping, server, set := asleep("web", "app=web"), asleep("web", "app=web", listening), database(0, nil)
	migration := job(batchv1.JobSpec{}, batchv1.JobStatus{Active: 1})
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		// wakes lists workloads with their counts, and diagnosis is a part of "Reason: message".
		wakes, diagnosis string
	}{
		{"a Deployment at zero", web(onDemand), records{sleeping}, "web=1", "ScaledToZero: Deployment web is scaled to zero; a connection wakes it"},
		{"by the namespace's policy", web(), records{sleeping, namespace(marks.Choices{Creation: marks.OnDemand})}, "web=1", "ScaledToZero"},
		{"a database", web(onDemand, func(s *state.Service) { s.Ports[0].NotHTTP = true }), records{set}, "db=1", "ScaledToZero"},
		{"beside any other Service", web(onDemand), records{set, other("peers", "app=web", isHeadless), other("api", "app=web", restricted)}, "db=1", "ScaledToZero"},
		{"beside many", web(onDemand), append(twins(4, onDemand), set), "db=1", "ScaledToZero"},
		{"beside a budget", web(onDemand), records{sleeping, budget("app=web")}, "web=1", "ScaledToZero"},
		{"while its last member shuts down", web(onDemand), records{set, pod(terminating)}, "db=1", "ScaledToZero"},
		{"beside a finished migration", web(onDemand), records{sleeping, job(batchv1.JobSpec{}, complete)}, "web=1", "ScaledToZero"},
		{"beside a migration that runs", web(onDemand), append(endpointsOf(pod(ready, runBy(state.KindJob, migration.Key().Name))), sleeping, migration), "web=1", "ScaledToZero"},
		{"not a worker that has no port", web(onDemand), records{server, asleep("worker", "app=web")}, "web=1", "ScaledToZero"},
		{"beside a worker that runs", web(onDemand), append(endpointsOf(pod(ready, runBy(state.KindDeployment, "worker"))), server, asleep("worker", "app=web", counting(1))), "web=1", "ScaledToZero"},
		{"all that can serve", web(onDemand, namedTarget), records{server, asleep("canary", "app=web,track=canary", listening), asleep("worker", "app=web")}, "canary=1 web=1", "ScaledToZero"},
		{"all, if none declares a port", web(onDemand), records{sleeping, asleep("canary", "app=web")}, "canary=1 web=1", "ScaledToZero"},
		{"the rest, after a crash in between", web(onDemand), records{sleeping, asleep("canary", "app=web", counting(1))}, "web=1", "Starting"},

		{"to the count that it had", web(onDemand), records{asleep("web", "app=web", counting(3)), sleeping}, "web=3", "ScaledToZero"},
		{"as stored", web(onDemand), records{asleep("web", "app=web", appAnnotated(marks.LastReplicas, "4"))}, "web=4", "ScaledToZero"},
		{"as seen since", web(onDemand), records{asleep("web", "app=web", counting(2)), asleep("web", "app=web", appAnnotated(marks.LastReplicas, "4"))}, "web=2", "ScaledToZero"},
		{"as asked", web(onDemand), records{asleep("web", "app=web", counting(3)), asleep("web", "app=web", appAnnotated(marks.WakeReplicas, "2"))}, "web=2", "ScaledToZero"},
		{"whatever is asked in vain", web(onDemand), records{asleep("web", "app=web", counting(3)), asleep("web", "app=web", appAnnotated(marks.WakeReplicas, "two"))}, "web=3", `"two" is not a whole number`},
		{"a set of three by its headless Service", web(onDemand, isHeadless), records{database(3, nil), set}, "db=3", "but not one to a member's own name"},

		{"one that is awake", web(onDemand), records{deployment(1, appsv1.DeploymentStatus{})}, "", "Starting"},
		{"none", web(onDemand), nil, "", "NoPods"},
		{"one that has a controller", web(onDemand), records{asleep("web", "app=web", appControlled)}, "", "WakeBlocked: a connection cannot wake the application: Deployment web is not"},
		{"one member of a set", other("web", "statefulset.kubernetes.io/pod-name=db-0", onDemand), records{set}, "", "one member of StatefulSet db"},
		{"under another policy", web(creating(marks.IfNoneReady)), records{sleeping}, "", "ScaledToZero"},
		{"restricted", web(onDemand, restricted), records{sleeping}, "", "a restricted Service scales nothing"},
		{"while a restricted Service selects the holder", web(onDemand), records{sleeping, other("theirs", marks.Holder+"=true", restricted)}, "", "Service theirs selects the holder"},
		{"or one that has opted out", web(onDemand), records{sleeping, other("theirs", marks.Holder+"=true", optedOut)}, "", "Service theirs selects the holder"},
		{"under a budget for every pod", web(onDemand), records{sleeping, budget("")}, "", "PodDisruptionBudget budget"},
		{"with an image", web(onDemand, withImage), records{sleeping}, "", "no holder joins a Service that has a pod from image"},
		{"over UDP", web(onDemand, func(s *state.Service) { s.Ports[0].Protocol = corev1.ProtocolUDP }), records{sleeping}, "", "only TCP is held"},
		{"headless, with a port that has no number", web(onDemand, isHeadless, namedTarget), records{sleeping}, "", "http is not declared"},
		{"global", web(onDemand, func(s *state.Service) { s.Global = true }), records{sleeping}, "", "another cluster"},
		{"opted out", web(onDemand, optedOut), records{sleeping}, "", ""},
		{"deleted", web(onDemand, deleted), records{sleeping}, "", ""},
	} {
		ix := index(append(tc.around, tc.service)...)
		var wakes []string
		if held, ok := waker.Held(ix, "web"); ok {
			for _, wake := range held.Wakes() {
				wakes = append(wakes, fmt.Sprint(wake.Workload.Name, "=", wake.Replicas))
			}
		}
		p := waker.Preview(ix, tc.service)
		if got := string(p.Diagnosis.Reason) + ": " + p.Diagnosis.Message; strings.Join(wakes, " ") != tc.wakes || !strings.Contains(got, tc.diagnosis) {
			t.Errorf("%s: wakes %q, with %q; want %q, with %q", tc.name, wakes, got, tc.wakes, tc.diagnosis)
		}
		if p.Asleep() && (!p.Holding.Wanted || p.Pod != nil) {
			t.Errorf("%s: a connection is said to wake it, and the holder is not what stands in", tc.name)
		}
	}
}

func TestTheHolderRelaysOnlyToTheApplicationsReadyPods(t *testing.T) {
	awake := asleep("web", "app=web", listening, counting(1))
	member := runBy(state.KindDeployment, "web")
	for _, tc := range []struct {
		name   string
		around records
		want   string
	}{
		{"a ready pod", append(endpointsOf(pod(ready, member)), awake), "[10.0.0.1:8080]"},
		{"a bare one", append(endpointsOf(pod(ready)), awake), "[10.0.0.1:8080]"},
		{"one that only the slice calls ready", append(endpointsOf(pod(member)), awake), "[]"},
		{"one of an old selector", append(endpointsOf(pod(ready, member, labelled("app=old"))), awake), "[]"},
		{"one that is about to be stopped", append(endpointsOf(pod(ready, member)), asleep("web", "app=web")), "[]"},
		{"a worker", append(endpointsOf(pod(ready, runBy(state.KindDeployment, "worker"))), awake, asleep("worker", "app=web", counting(1))), "[]"},
		{"a placeholder", endpointsOf(podOf(other("api", "app=web"), ready)), "[]"},
		{"someone else's address", records{externalSlice(true)}, "[]"},
	} {
		held, _ := waker.Held(index(append(tc.around, web(onDemand))...), "web")
		if got := fmt.Sprint(held.Backends(held.Ports[0])); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestACountIsStoredOnceForASleep(t *testing.T) {
	steps := func(annotation string, counts ...int32) (all records) {
		for _, count := range counts {
			all = append(all, asleep("web", "app=web", counting(count), appAnnotated(marks.LastReplicas, annotation)))
		}
		return all
	}
	for _, tc := range []struct {
		name    string
		history records
		want    int32
	}{
		{"an autoscaler's steps", steps("", 1, 3, 5, 2), 0},
		{"from three", steps("", 5, 3, 0, 0), 3},
		{"from one, which is the default", steps("", 1, 0), 0},
		{"from one, after three", steps("3", 1, 0), 1},
		{"from three again", steps("3", 3, 0), 0},
		{"never seen up", steps("", 0), 0},
		{"another of the same name", append(steps("", 3), asleep("web", "app=web", func(d *appsv1.Deployment) { d.UID = "new" })), 0},
	} {
		var got int32
		for _, a := range waker.Preview(index(tc.history...), web(onDemand)).Actions.With(RememberReplicas) {
			got = a.Replicas
		}
		if got != tc.want {
			t.Errorf("%s: stores %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestAServicesWakeIgnoreReplacesTheNamespaces(t *testing.T) {
	for want, own := range map[string][]string{"[/healthz]": nil, "[]": {}, "[pingdom]": {"pingdom"}} {
		held, _ := waker.Held(index(namespace(marks.Choices{WakeIgnore: []string{"/healthz"}}), web(onDemand, func(s *state.Service) { s.Choices.WakeIgnore = own })), "web")
		if got := fmt.Sprint(held.WakeIgnore()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWithScalingOffOnDemandIsIfNoneReady(t *testing.T) {
	ix := index(asleep("web", "app=web"), web(onDemand))
	p, want := planner.Preview(ix, web(onDemand)), planner.Preview(ix, web(creating(marks.IfNoneReady)))
	if _, held := planner.Held(ix, "web"); p.Pod.Name != want.Pod.Name || len(p.Problems) != 1 || held {
		t.Errorf("got pod %s and problems %q; want %s, a problem and no holder", p.Pod.Name, p.Problems, want.Pod.Name)
	}
}

func TestAPlainPlaceholderStaysOutOfAServiceThatWakes(t *testing.T) {
	if got := waker.Preview(index(web(onDemand)), other("api", "app=web", creating(marks.IfNoPods))).NoPod.Reason; got != SelectedByOtherService {
		t.Errorf("got %q", got)
	}
	if got := fates(waker.Preview(index(podOf(web())), web(onDemand))); got != "delete NotNeeded" {
		t.Errorf("its own: %q", got)
	}
}

func TestAHolderThatCannotWorkBlocksTheWake(t *testing.T) {
	failing := func(p *state.Pod) { p.Own.Trouble = "ImagePullBackOff" }
	starting := func(p *state.Pod) { p.Health = &state.Health{Fault: state.NotStarted} }
	for _, tc := range []struct {
		name   string
		holder records
		past   past
		want   string
	}{
		{"it is ready", records{holder(0, 0)}, past{lasted: believedAfter}, "ScaledToZero"},
		{"it is slow to start", records{holder(0, 0, unready, starting)}, past{lasted: believedAfter}, "ScaledToZero"},
		{"it has just started", records{holder(0, 0, unready)}, past{}, "ScaledToZero"},
		{"its successor fails", records{holder(0, 0), holder(0, 1, unready, failing)}, past{}, "ScaledToZero"},
		{"it runs, and stays unready", records{holder(0, 0, unready)}, past{lasted: believedAfter}, "cannot reach the controller at servicepods-wake"},
		{"it does not run", records{holder(0, 0, unready, failing)}, past{}, "is not running: ImagePullBackOff"},
		{"it is refused", nil, past{create: "no quota"}, "WakeBlocked a connection cannot wake the application: no quota"},
		{"its slice is refused", records{holder(0, 0)}, past{remove: "no slices"}, "WakeBlocked a connection cannot wake the application: no slices"},
	} {
		c := planAfter(waker, index(append(tc.holder, asleep("web", "app=web"))...), web(onDemand), tc.past).Conditions
		if got := string(c.Serving.Reason) + " " + c.Serving.Text; !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAPodThatSleepIsStoppingIsABackendOnlyOfItsOwnService(t *testing.T) {
	stopping := []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	for _, tc := range []struct {
		name     string
		pod      *state.Pod
		stopping []netip.Addr
		want     string
	}{
		{"its own", pod(terminating), stopping, "[10.0.0.1:8080]"},
		{"one of an old selector", pod(terminating, labelled("app=old")), stopping, "[]"},
		{"one that someone else is stopping", pod(terminating), nil, "[]"},
	} {
		held, _ := waker.Held(index(append(endpointsOf(tc.pod), web(onDemand), asleep("web", "app=web"))...), "web")
		if got := fmt.Sprint(held.StoppingBackends(held.Ports[0], tc.stopping)); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}
