package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func delayed(duration string) kit.Option { return kit.Annotation(kit.DeletionDelay, duration) }

// deleteAfter is the value of the annotation, spelled out because it is stored in users' clusters.
type deleteAfter struct {
	Time            time.Time `json:"time"`
	Service         string    `json:"service"`
	Selector        string    `json:"selector"`
	PodUID          string    `json:"podUID"`
	OwnerUID        string    `json:"ownerUID,omitempty"`
	NamespacePolicy string    `json:"namespacePolicy"`
}

func storedPod(t *testing.T, ns *kit.Namespace, name string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	must(t, ns.Client.Get(t.Context(), client.ObjectKey{Name: name}, &pod))
	return &pod
}

func scheduleOf(t *testing.T, ns *kit.Namespace, pod string) (s deleteAfter) {
	t.Helper()
	text := storedPod(t, ns, pod).Annotations[kit.DeleteAfter]
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatalf("pod %s has %s=%q: %v", pod, kit.DeleteAfter, text, err)
	}
	return s
}

// bringForward stands in for the passing of a long delay.
func bringForward(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
	t.Helper()
	s := scheduleOf(t, ns, pod.Name)
	s.Time = time.Now().UTC().Truncate(time.Second)
	ns.Annotate(pod, kit.DeleteAfter, kit.JSON(t, s))
}

func awaitUnscheduled(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
	t.Helper()
	kit.Eventually(t, "the annotation to leave "+pod.Name, func() error {
		return differs(storedPod(t, ns, pod.Name).Annotations[kit.DeleteAfter], "")
	})
	ns.AssertKept(pod)
}

// assertDelay bounds the stored time by the moments before and after it was chosen.
func assertDelay(t *testing.T, s deleteAfter, since time.Time, delay time.Duration) {
	t.Helper()
	if s.Time.Before(since.Add(delay)) || s.Time.After(time.Now().Add(delay+time.Second)) {
		t.Errorf("the pod is to go at %s, want %s after %s", s.Time, delay, since)
	}
}

// givingUp holds the two ways for the Service "web" to give up its pods. Each
// returns when the controller has dealt with them.
var givingUp = map[string]func(*kit.Namespace){
	"deletion": func(ns *kit.Namespace) { deleteService(ns, "web") },
	"selector change": func(ns *kit.Namespace) {
		ns.SetSelector("web", "app=next")
		ns.AwaitSelector("web")
	},
}

func TestADelayedPodGoesWhenItsTimeComes(t *testing.T) {
	t.Parallel()
	for name, giveUp := range givingUp {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			pod, start := kit.Pod("app", "app=web", held), time.Now()
			ns.Create(pod, kit.Service("web", "app=web", delayed("2s")))
			giveUp(ns)
			s := scheduleOf(t, ns, "app")
			assertDelay(t, s, start, 2*time.Second)
			assertEqual(t, "the annotation", s, deleteAfter{s.Time, "web", "app=web", string(pod.UID), "", "Unowned"})

			kit.Eventually(t, "the pod's deletion", func() error {
				if storedPod(t, ns, "app").DeletionTimestamp == nil {
					return errors.New("it is running")
				}
				return nil
			})
			if time.Now().Before(s.Time) {
				t.Errorf("the pod was deleted before %s", s.Time)
			}
			ns.AwaitEvent("web", "Normal DeletionScheduled", "Pod app", s.Time.Format(time.RFC3339))
			ns.AwaitEvent("app", "Normal PodDeleted", "DelayElapsed")
		})
	}
}

func TestTheDelayIsInherited(t *testing.T) {
	runWith(t, "--deletion-delay=1h")
	plain, patient := env.Namespace(t), env.Namespace(t, delayed("2h"))
	for i, c := range []struct {
		ns      *kit.Namespace
		service []kit.Option
		want    time.Duration
	}{{plain, nil, time.Hour}, {patient, nil, 2 * time.Hour}, {patient, []kit.Option{delayed("30m")}, 30 * time.Minute}} {
		name, start := fmt.Sprint("web-", i), time.Now()
		c.ns.Create(kit.Pod(name+"-old", "app=old-"+name), kit.Pod(name, "app="+name), kit.Service(name, "app=old-"+name, c.service...))
		c.ns.AwaitSelector(name)
		c.ns.SetSelector(name, "app="+name)
		c.ns.AwaitSelector(name)
		deleteService(c.ns, name)
		assertDelay(t, scheduleOf(t, c.ns, name+"-old"), start, c.want)
		assertDelay(t, scheduleOf(t, c.ns, name), start, c.want)
	}

	pod := kit.Pod("now", "app=now")
	patient.Create(pod, kit.Service("now", "app=now", delayed("0")))
	deleteService(patient, "now")
	patient.AwaitGone(pod)
}

func TestADelayOutlastsARestart(t *testing.T) {
	ns := env.Namespace(t, delayed("1h"))
	due, later, claimed := kit.Pod("due", "app=web"), kit.Pod("later", "app=web"), kit.Pod("claimed", "app=web,pod=claimed")
	ns.Create(due, later, claimed, kit.Service("web", "app=web"))
	deleteService(ns, "web")
	before := scheduleOf(t, ns, "later")

	end := env.Outage(t)
	bringForward(t, ns, due)
	bringForward(t, ns, claimed)
	ns.Create(kit.Service("claims", "pod=claimed"))
	end()

	ns.AwaitGone(due)
	awaitUnscheduled(t, ns, claimed)
	ns.AssertKept(later)
	assertEqual(t, "the later pod's annotation", scheduleOf(t, ns, "later"), before)
}

func TestACopyOfADelayedPodIsInert(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, delayed("1h"))
	pod := kit.Pod("app", "app=web")
	ns.Create(pod, kit.Service("web", "app=web"))
	deleteService(ns, "web")
	bringForward(t, ns, pod)
	ns.AwaitGone(pod)

	mark := kit.Annotation(kit.DeleteAfter, pod.Annotations[kit.DeleteAfter])
	copied, restored := kit.Pod("copy", "app=web", mark), kit.Pod("app", "app=web", mark)
	ns.Create(copied, restored)
	ns.Settle()
	ns.AssertKept(copied, restored)
}

func TestWhatIsSparedIsNotScheduled(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, delayed("1h"))
	ns.Create(kit.Pod("created", "app=created"), kit.Service("created", "app=created", deletion("Created")),
		kit.Pod("kept", "app=kept", kit.Label(kit.Keep, "true")), kit.Service("kept", "app=kept"),
		kit.Pod("restricted", "app=restricted"))
	editor(t, ns).create(kit.Service("restricted", "app=restricted")).marked(restricted("app=restricted"))
	for _, name := range []string{"created", "kept", "restricted"} {
		deleteService(ns, name)
		pod := storedPod(t, ns, name)
		assertEqual(t, "the annotation of "+name, pod.Annotations[kit.DeleteAfter], "")
		ns.AssertKept(pod)
	}
}

func TestOurPodIsNotDelayed(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, delayed("1h"))
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitOurPod("web")
	deleteService(ns, "web")
	assertNoPodFor(t, ns, "web")
}

func TestPreviewsNameTheDelay(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("app", "app=web"), kit.Service("web", "app=web", delayed("1h")))
	ns.AwaitBacked("web", backed, "ExistingPods")
	user := admin(t, ns)
	awaitPreview(t, func() answer { return user.dryRun().setSelector("web", "app=next") }, "would delete 1 pod (app) in 1h", "; to keep it, restore the selector")
	const advice = " in 1h; to keep it, restore the Service or annotate it " + kit.Keep + "=true"
	user.dryRun().delete("web").warned("would delete 1 pod (app)" + advice)
	assertEqual(t, "the warnings", user.delete("web").accepted().warnings, []string{"servicepods: web: deletes 1 pod (app)" + advice})
}

func TestWhatIsKeptHasAWarningOfItsOwn(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, delayed("1m"))
	mixedPods(ns)
	a := awaitPreview(t, func() answer { return admin(t, ns).dryRun().delete("web") }, "2 pods", "keeps 1 owned", "keeps 1 marked")
	assertEqual(t, "the first warning", a.warnings[0],
		"servicepods: web: would delete 2 pods (bare-1, bare-2) in 1m; to keep them, restore the Service or annotate them "+kit.Keep+"=true")
}
