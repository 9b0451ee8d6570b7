package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

const period = 40 * time.Second

var (
	sleepy   = namespace(marks.Choices{Creation: marks.OnDemand, SleepAfter: period})
	wakeable = namespace(marks.Choices{Creation: marks.OnDemand})
	// night is the mark of a workload that had 3 replicas.
	night = marks.Sleep{Since: deletion.Add(-time.Hour).UTC(), Replicas: 3}
)

func running(name string, changes ...appOption) state.Record {
	isUp := func(d *appsv1.Deployment) { d.Status.Replicas, d.Status.ReadyReplicas = 2, 2 }
	return asleep(name, labelset.Set("app="+name), append([]appOption{counting(2), isUp}, changes...)...)
}

func slept(name string, changes ...appOption) state.Record {
	return asleep(name, labelset.Set("app="+name), append([]appOption{appAnnotated(marks.Asleep, night.String())}, changes...)...)
}

func cron(suspended bool, annotations map[string]string) state.Record {
	c := &batchv1.CronJob{ObjectMeta: inShop("report"), Spec: batchv1.CronJobSpec{Suspend: &suspended}}
	c.Annotations = annotations
	return state.NewRecord(c)
}

func jobOfCron() state.Record {
	j := &batchv1.Job{ObjectMeta: inShop("report-1")}
	j.OwnerReferences = []metav1.OwnerReference{{Kind: "CronJob", Name: "report", Controller: new(true)}}
	return state.NewRecord(j)
}

func visitedAt(at time.Time) podOption {
	return func(p *state.Pod) { p.Holder().LastVisit = marks.Visit{Time: at, Cause: "a connection"} }
}

// spellSleep gives each action on a workload: "Sleep web, Keep db Keep, Wake api=3".
func spellSleep(actions Actions) string {
	var texts []string
	for _, a := range actions.OnWorkloads() {
		text := string(a.Verb) + " " + a.Workload.Name
		switch a.Verb {
		case Keep:
			text += " " + string(a.Reason)
		case WakeUp:
			text += fmt.Sprint("=", a.Replicas)
		default:
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

func TestWhatSleepsAndWhatStaysUp(t *testing.T) {
	losesClaims := &appsv1.StatefulSet{ObjectMeta: inShop("db"), Spec: appsv1.StatefulSetSpec{
		VolumeClaimTemplates:                 []corev1.PersistentVolumeClaim{{}},
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"},
	}}
	selecting := func(d *appsv1.Deployment) { d.Spec.Selector = labelSelector("app=api") }
	for _, tc := range []struct {
		name   string
		around records
		want   string
	}{
		{"a worker with no Service, and a CronJob first", records{running("api"), cron(false, nil)}, "Sleep report, Sleep api"},
		{"not what someone else has stopped", records{asleep("api", "app=api"), cron(true, nil)}, ""},
		{"a keep mark", records{running("api", appAnnotated(marks.Keep, "true")), cron(false, map[string]string{marks.Keep: "true"})}, "Keep report Keep, Keep api Keep"},
		{"on a pod", records{running("api", selecting), pod(kept, owned, labelled("app=api"))}, "Keep api Keep"},
		{"a controller", records{running("api", appControlled)}, "Keep api Owned"},
		{"claims that would go", records{state.NewRecord(losesClaims)}, "Keep db WouldLoseClaims"},
		{"behind a restricted Service", records{running("api"), other("api", "app=api", restricted)}, "Keep api WakeBlocked"},
		{"behind one of another policy", records{running("api"), other("api", "app=api"), other("admin", "app=api", creating(marks.Never))}, "Keep api WakeBlocked"},
		{"unless that only names the members", records{running("api"), other("api", "app=api"), other("peers", "app=api", isHeadless, creating(marks.Never))}, "Sleep api"},
		{"behind a NetworkPolicy", records{running("api"), other("api", "app=api"), policyFrom(t, "{metadata: {name: p}, spec: {podSelector: {matchLabels: {app: api}}}}")}, "Keep api WakeBlocked"},
	} {
		if got := spellSleep(waker.Environment(index(append(tc.around, wakeable, web())...)).SleepNow(deletion, Why{})); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestWhatWakesANamespace(t *testing.T) {
	suspended, mark := cron(true, map[string]string{marks.Asleep: "{}"}), appAnnotated(marks.Asleep, night.String())
	woken := night
	woken.Ended, woken.Cause = deletion.UTC(), "a connection"
	earlier := woken
	earlier.Since = night.Since.Add(-time.Hour)
	asked := appAnnotated(marks.SleepBy, deletion.Add(time.Minute).Format(time.RFC3339))
	for _, tc := range []struct {
		name   string
		around records
		want   string
	}{
		{"nothing", records{wakeable, web(), slept("web"), slept("api"), suspended}, ""},
		{"a deploy scales one up", records{wakeable, web(), running("web", mark), slept("api"), suspended}, "Wake report=0, Wake api=3"},
		{"or resumes a CronJob", records{wakeable, web(), slept("api"), cron(false, map[string]string{marks.Asleep: "{}"})}, "Wake api=3"},
		{"and the marks go last", records{wakeable, web(), running("web", mark), running("api", mark)}, "EndSleep api, EndSleep web"},
		{"to the count that is asked for", records{wakeable, web(), running("web", mark), slept("api", appAnnotated(marks.WakeReplicas, "5"))}, "Wake api=5"},
		{"to one, if the mark is spoilt", records{wakeable, web(), running("web", mark), slept("api", appAnnotated(marks.Asleep, "three"))}, "Wake api=1"},
		{"not what someone else has stopped", records{wakeable, web(), running("web", mark), asleep("api", "app=api")}, "EndSleep web"},
		{"in the midst of a sleep", records{wakeable, web(), running("web", mark), running("api", asked)}, "CancelSleep api, EndSleep web"},
		{"whose last write shows late", records{wakeable, web(), running("web", appAnnotated(marks.Woken, woken.String())), slept("api")}, "Wake api=3"},
		{"a visit as it began", records{wakeable, web(), slept("web"), holder(0, 0, visitedAt(night.Since.Add(-time.Millisecond)))}, "Wake web=3"},
		{"but not one before", records{wakeable, web(), slept("web"), holder(0, 0, visitedAt(night.Since.Add(-proxiesLag)))}, ""},
		{"but not the wake before", records{wakeable, web(), running("web", appAnnotated(marks.Woken, earlier.String())), slept("api")}, ""},
		{"the policy is removed", records{namespace(marks.Choices{}), web(), slept("web")}, "Wake web=3"},
		{"from one Service", records{wakeable, web(), other("api", "app=api", creating(marks.Never)), slept("web"), slept("api")}, "Wake api=3, Wake web=3"},
		{"the namespace opts out", records{namespace(marks.Choices{Creation: marks.OnDemand, OptedOut: true}), web(), slept("web")}, "Wake web=3"},
		{"not a Service that anyone can make", records{wakeable, web(), other("theirs", "app=api", restricted), slept("api")}, ""},
		{"nor the namespace's deletion", records{&state.Namespace{Name: "shop", Terminating: true}, slept("web")}, ""},
		{"a request that is too old", records{wakeable, web(), running("web", appAnnotated(marks.SleepBy, deletion.Format(time.RFC3339)))}, "CancelSleep web"},
		{"one for what must stay up", records{wakeable, web(), running("web", asked, appAnnotated(marks.Keep, "true"))}, "CancelSleep web"},
	} {
		if got := spellSleep(waker.Plan(index(tc.around...), holdersKey("shop"), past{}.moment()).Actions); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAMarkThatARollbackDropsIsPutBack(t *testing.T) {
	ended, older := night, marks.Sleep{Since: night.Since.Add(-time.Hour), Replicas: 9}
	ended.Ended, ended.Cause = deletion.UTC(), "a connection"
	bare := asleep("api", "app=api")
	for _, tc := range []struct {
		name string
		next records
		want bool
	}{
		{"it is dropped", records{bare}, true},
		{"and the next write comes before ours", records{bare, asleep("api", "app=api", appAnnotated("note", "x"))}, true},
		{"it is dropped by a write that starts the workload", records{running("api")}, true},
		{"that of an earlier sleep comes back", records{slept("api", appAnnotated(marks.Asleep, older.String()))}, true},
		{"or that of an earlier wake", records{asleep("api", "app=api", appAnnotated(marks.Woken, older.String()))}, true},
		{"it has been put back", records{bare, slept("api")}, false},
		{"the sleep has ended", records{running("api", appAnnotated(marks.Woken, ended.String()))}, false},
		{"it is dropped after a wake", records{running("api", appAnnotated(marks.Asleep, ended.String())), bare}, false},
		{"a scale-down has the count", records{asleep("api", "app=api", appAnnotated(marks.Replicas, "3"))}, false},
		{"another workload has the name", records{asleep("api", "app=api", func(d *appsv1.Deployment) { d.UID = "another" })}, false},
	} {
		ix := index(append(records{wakeable, web(), slept("api")}, tc.next...)...)
		got := waker.Plan(ix, holdersKey("shop"), past{}.moment()).Actions.With(RememberSleep)
		if (len(got) == 1 && *got[0].Sleep == night) != tc.want || len(got) > 0 != tc.want {
			t.Errorf("%s: got %q", tc.name, spellSleep(got))
		}
	}
}

func TestScaleDownGivesUpAWorkloadThatSleeps(t *testing.T) {
	p := waker.Preview(index(wakeable, slept("web")), web(deleted, deleting(marks.ScaleDown)))
	if down := p.Actions.With(ScaleDown); len(down) != 1 || down[0].Workload.Count() != 3 {
		t.Errorf("got %q", spellSleep(p.Actions))
	}
}

func TestAVisitWakesAllThatSleepsAndItsOwn(t *testing.T) {
	ix := index(wakeable, web(), asleep("web", "app=web"), slept("worker"), asleep("old", "app=old"))
	held, _ := waker.Held(ix, "web")
	for waiting, want := range map[bool]string{true: "Wake worker=3, Wake web=1", false: "Wake worker=3"} {
		if got := spellSleep(waker.WokenBy(held, deletion, Why{}, waiting)); got != want {
			t.Errorf("with a visitor waiting: %t: got %q, want %q", waiting, got, want)
		}
	}
}

// timeline plans for the namespace and for web each second, and carries out what they do to slices.
// It says at which second the holder came to be a ready endpoint on how many ports, and when the namespace slept.
func timeline(events map[int]records, start ...state.Record) string {
	ix, facts, ports := index(start...), map[state.Key]Facts{}, 0
	var story []string
	for second := range 200 {
		for _, record := range events[second] {
			ix.Put(record)
		}
		at := Moment{Now: deletion.Add(time.Duration(second) * time.Second)}
		for range 2 {
			planFor := func(key state.Key) Plan {
				at.Facts = facts[key]
				p := waker.Plan(ix, key, at)
				facts[key] = p.Facts
				return p
			}
			p := planFor(holdersKey("shop"))
			if at.Holders = p.Holders; p.Actions.Has(PutToSleep) {
				return strings.Join(append(story, fmt.Sprint(second, ":", spellSleep(p.Actions))), " ")
			}
			for _, a := range planFor(web().Key()).Actions.Where(Action.IsAboutSlices) {
				if a.Verb == Join {
					ix.Put(state.NewSlice(a.NewSlice))
				} else {
					ix.Remove(a.Slice.Key())
				}
			}
		}
		now := 0
		for slice := range ix.HolderSlices() {
			if slice.Endpoints[0].Ready {
				now += len(slice.Ports)
			}
		}
		if now != ports {
			story, ports = append(story, fmt.Sprint(second, ":", now)), now
		}
	}
	return strings.Join(story, " ")
}

func TestWhenANamespaceGoesToSleep(t *testing.T) {
	twoPorts := func(s *state.Service) {
		s.Ports = append(s.Ports, state.Port{Name: "postgres", Protocol: corev1.ProtocolTCP, NotHTTP: true})
	}
	base := append(endpointsOf(pod(ready)), sleepy, web(onDemand, twoPorts), running("web"), holder(0, 0))
	finishedJob := job(batchv1.JobSpec{}, complete)
	asked := running("web", appAnnotated(marks.SleepBy, deletion.Add(time.Minute).Format(time.RFC3339)))
	for _, tc := range []struct {
		name   string
		events map[int]records
		want   string
	}{
		{"nobody visits", nil, "11:1 50:0 51:2 54:Sleep web"},
		{"a visit", map[int]records{30: {holder(0, 0, visitedAt(deletion))}}, "11:1 30:0 41:1 80:0 81:2 84:Sleep web"},
		{"at the last moment", map[int]records{52: {holder(0, 0, visitedAt(deletion))}}, "11:1 50:0 51:2 52:0 63:1 102:0 103:2 106:Sleep web"},
		{"a rollout", map[int]records{30: {running("web", appAnnotated("deployment.kubernetes.io/revision", "2"))}}, "11:1 30:0 41:1 80:0 81:2 84:Sleep web"},
		{"an autoscaler's step is none", map[int]records{30: {running("web", counting(5))}}, "11:1 50:0 51:2 54:Sleep web"},
		{"a new workload", map[int]records{5: {running("api")}}, "16:1 55:0 56:2 59:Sleep api, Sleep web"},
		{"the holder is unready for a moment", map[int]records{30: {holder(0, 0, unready)}, 32: {holder(0, 0)}}, "11:1 30:0 33:1 72:0 73:2 76:Sleep web"},
		{"a Job only postpones it", map[int]records{45: {job(batchv1.JobSpec{}, batchv1.JobStatus{})}, 60: {finishedJob}}, "11:1 60:0 61:2 64:Sleep web"},
		{"but not that of a CronJob that is kept", map[int]records{0: {cron(false, map[string]string{marks.Keep: "true"}), jobOfCron()}}, "11:1 50:0 51:2 54:Sleep web"},
		{"session affinity", map[int]records{0: {web(onDemand, func(s *state.Service) { s.Routing = "session affinity" })}}, ""},
		{"a headless Service is left alone", map[int]records{0: {web(onDemand, isHeadless)}}, "53:Sleep web"},
		{"all must stay up", map[int]records{0: {running("web", appAnnotated(marks.Keep, "true"))}}, ""},
		{"no sleep-after", map[int]records{0: {wakeable}}, ""},
		{"it is asked for", map[int]records{0: {wakeable, running("api")}, 5: {asked}}, "6:2 9:Sleep web"},
		{"and no holder comes", map[int]records{0: {wakeable, holder(0, 0, unready), asked}}, ""},
	} {
		if got := timeline(tc.events, base...); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestWhoseConnectionsAreNoVisits(t *testing.T) {
	at := func(name, ip string, kind state.Kind, owner string, options ...podOption) *state.Pod {
		return pod(append(options, named(name), runBy(kind, owner), func(p *state.Pod) { p.IPs = state.PodIPs(ip) })...)
	}
	pods := records{
		wakeable, web(), running("tunnel", appAnnotated(marks.Keep, "true")), cron(false, nil), jobOfCron(),
		at("web", "10.0.0.1", state.KindDeployment, "web"), at("api", "10.0.0.2", state.KindDeployment, "api"),
		at("report", "10.0.0.3", state.KindJob, "report-1", finished, createdAt(990)), at("old-report", "10.0.0.4", state.KindJob, "report-1", finished),
		at("tunnel", "10.0.0.5", state.KindDeployment, "tunnel"), at("bare", "10.0.0.6", "", ""),
	}
	justNow := appAnnotated(marks.Asleep, marks.Sleep{Since: deletion}.String())
	for _, tc := range []struct {
		name   string
		around records
		want   string
	}{
		{"awake", records{running("web"), running("api")}, "{[10.0.0.1 10.0.0.2 10.0.0.3] false [] false}"},
		{"one has no address yet", records{running("web"), running("api"), at("api", "", state.KindDeployment, "api")}, "{[10.0.0.1 10.0.0.3] true [] false}"},
		{"between two writes of a sleep", records{slept("web", justNow), running("api")}, "{[10.0.0.1 10.0.0.2 10.0.0.3] false [10.0.0.1 10.0.0.2] false}"},
		{"one was added since", records{slept("web"), running("api")}, "{[10.0.0.1 10.0.0.2 10.0.0.3] false [10.0.0.1] false}"},
		{"waking", records{slept("web", justNow), running("api", justNow)}, "{[10.0.0.1 10.0.0.2 10.0.0.3] false [] false}"},
		{"woken before a pod has gone", records{
			running("web", appAnnotated(marks.Woken, marks.Sleep{Since: deletion}.String())), at("web", "10.0.0.1", state.KindDeployment, "web", terminating),
			running("api", appAnnotated(marks.Woken, marks.Sleep{Since: deletion}.String())), at("api", "10.0.0.2", state.KindDeployment, "api", terminating, createdAt(1001)),
		}, "{[10.0.0.1 10.0.0.2 10.0.0.3] false [10.0.0.1] true}"},
	} {
		if got := fmt.Sprint(waker.Environment(index(slices.Concat(pods, tc.around)...)).Insiders(deletion)); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestHowANamespaceStands(t *testing.T) {
	wokenAgo := func(d time.Duration) appOption {
		return appAnnotated(marks.Woken, marks.Sleep{Ended: deletion.Add(-d), Cause: "servicepods wake"}.String())
	}
	starting := func(d *appsv1.Deployment) { d.Status.ReadyReplicas = 0 }
	sized := func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse("100m")}, Limits: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Ki")},
		}}}
	}
	blocked := func(s *state.Service) { s.Serving = condition(Backing{false, Why{WakeBlocked, "no holder"}}) }
	for _, tc := range []struct {
		around records
		want   string
	}{
		{records{namespace(marks.Choices{}), web(), running("web")}, "  0 0"},
		{records{sleepy, web(), running("web")}, "Awake  0 0"},
		{records{sleepy, web(), slept("web", sized), running("db", appAnnotated(marks.Keep, "true"))}, "Asleep still up: Deployment db 300 3072"},
		{records{sleepy, web(blocked), slept("web")}, "UnableToWake Service web: no holder 0 0"},
		{records{sleepy, web(), running("web", wokenAgo(time.Second), starting)}, "Waking woken by servicepods wake 0 0"},
		{records{sleepy, web(), running("web", wokenAgo(time.Hour), starting)}, "Awake woken by servicepods wake 0 0"},
		{records{sleepy, web(), running("web", wokenAgo(time.Hour)), holder(0, 0, visitedAt(deletion.UTC()))}, "Awake kept awake: a connection at 1970-01-01T00:16:40Z 0 0"},
		{records{sleepy, web(), running("web"), jobOfCron()}, "Awake kept awake: Job report-1 is running 0 0"},
		{records{sleepy, web(func(s *state.Service) { s.Routing = "topology hints" }), running("web")}, "Awake kept awake: Service web has topology hints, so its visits cannot be watched 0 0"},
	} {
		s := waker.Environment(index(tc.around...)).Status(deletion)
		if got := fmt.Sprintf("%s %s %d %d", s.State, s.Detail, s.MilliCPU, s.MemoryBytes); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}
