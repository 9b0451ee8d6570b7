package workloads

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// awaitAddresses waits until a list in the holder's routes has the addresses of exactly these pods.
func awaitAddresses(t *testing.T, holder kit.Caller, list func(kit.Routes) []string, pods ...corev1.Pod) {
	t.Helper()
	var want []string
	for _, pod := range pods {
		want = append(want, pod.Status.PodIP)
	}
	slices.Sort(want)
	kit.Eventually(t, fmt.Sprint("the addresses ", want), func() error {
		if got := slices.Sorted(slices.Values(list(holder.Routes(env.Controller)))); !slices.Equal(got, want) {
			return fmt.Errorf("the routes have %v", got)
		}
		return nil
	})
}

func TestANamespaceSleepsByItselfAndAVisitWakesAllOfIt(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	slow := a.Pods("app=worker")[0]
	a.Annotate(&slow, cluster.SimulateKey, string(cluster.StuckTerminating))
	namespace := a.Object()
	namespace.APIVersion, namespace.Kind = "v1", "Namespace"
	sleepsSoon(&namespace.ObjectMeta)
	kit.WantText(t, printed(t, a.Namespace, kit.JSON(t, namespace), "plan", "-f", "-"),
		"WHEN NOBODY VISITS", "cronjob/report sleeps", "deployment/worker sleeps, and loses what it has written: it has an emptyDir")

	a.Annotate(a.Object(), kit.SleepAfter, "10s")
	kit.Eventually(t, "sleep", a.isAsleep)
	holder := awaitAsleep(a.Namespace, "shop")
	stopping := func(r kit.Routes) []string { return r.Stopping }
	awaitAddresses(t, holder, stopping, slow)
	wantEqual(t, "the parts that a visit starts", holder.Routes(env.Controller).Services[0].Parts, kit.Parts{Total: 3})
	for _, name := range []string{"shop", "worker", "queue", "report"} {
		a.AwaitEvent(name, "Normal PutToSleep", "nobody has visited for 10s")
	}
	kit.WantText(t, printed(t, a.Namespace, "", "plan"), "No changes.")
	never := kit.Service("shop", "app=shop", kit.Annotation(kit.CreationPolicy, "Never"))
	kit.WantText(t, printed(t, a.Namespace, kit.JSON(t, never), "plan", "-f", "-"), "Wake deployment/worker woken by the end of OnDemand", "wake 4 workloads")

	text := run(t, env.User, 0, "status", "-A").Stdout
	namespaces, _, _ := strings.Cut(text, "\n\n")
	kit.WantText(t, namespaces, "NAMESPACE STATE FOR DETAIL", a.Name+" Asleep")
	kit.WantText(t, text, a.Name+" shop Asleep")
	if _, faults, _ := strings.Cut(text, "Next:"); strings.Contains(faults, a.Name+" scale") {
		t.Errorf("healthy sleep is listed as a fault:\n%s", faults)
	}
	type row struct {
		Name, State string
		Since       time.Time
	}
	var status struct{ Namespaces []row }
	must(t, json.Unmarshal([]byte(printed(t, a.Namespace, "", "status", "-o", "json")), &status))
	wantEqual(t, "the namespaces", status.Namespaces, []row{{a.Name, "Asleep", a.sleptAt(t, a.shop).Truncate(time.Second)}})

	// From here on it stays awake, however slow the machine is.
	a.Annotate(a.Object(), kit.SleepAfter, "1h")
	holder.Wake(env.Controller, "shop", `"from":"192.0.2.7"`)
	kit.Eventually(t, "the wake", a.isAwake)
	awaitAwake(a.Namespace, "shop")
	// The old pod is still stopping, and its successor is not.
	awaitAddresses(t, holder, stopping, slow)
	const cause = "a connection to Service shop from 192.0.2.7"
	a.AwaitEvent("report", "Normal Woken", cause)
	kit.WantText(t, printed(t, a.Namespace, "", "status"), "woken by "+cause)
}

func TestAVisitThatTheWatchSeesStartsTheClockAgain(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	// Only now, or the holder would first stand in while the pods start, with a slice that is not the watch's.
	a.Annotate(a.Object(), kit.SleepAfter, "10s")
	holder := a.AwaitJoined("shop")
	watching := &a.HolderSlices("shop")[0]
	wantEqual(t, "the rest", holder.Routes(env.Controller).Watch.Rest, 2500*time.Millisecond)
	awaitAddresses(t, holder, func(r kit.Routes) []string { return r.Watch.Insiders },
		slices.Concat(a.Pods("app=shop"), a.Pods("app=worker"), a.Pods("app=queue"))...)

	seen := time.Now()
	holder.Visit(env.Controller, "shop", `"seen":true`, `"from":"192.0.2.7"`)
	a.AwaitGone(watching)
	kit.WantText(t, printed(t, a.Namespace, "", "status"), "kept awake: a connection to Service shop from 192.0.2.7")

	// The holder rests for 2.5 s, watches for 10, and gives the proxies 3. The first watch had less than that to go.
	kit.Eventually(t, "sleep", a.isAsleep)
	if after := a.sleptAt(t, a.shop).Sub(seen); after < 15*time.Second {
		t.Errorf("it slept %s after the visit", after)
	}
}

func TestTheHolderIsToldWhenThePodsAreGoing(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	awaitGoing := func(when string, want bool) {
		kit.Eventually(t, fmt.Sprintf("going to be %t %s", want, when), func() error {
			for _, holder := range a.Holders() {
				if routes := a.As(&holder).Routes(env.Controller, "shop").Services; len(routes) == 1 && routes[0].Going == want {
					return nil
				}
			}
			return errors.New("no holder is told so")
		})
	}
	awaitGoing("while it is awake", false)

	// The Job and these times keep each state from passing by itself.
	later := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	a.Create(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}, Spec: a.report.Spec.JobTemplate.Spec})
	a.Annotate(a.worker, kit.SleepBy, later)
	awaitGoing("once a sleep is asked for", true)
	a.Patch(a.worker, annotationPatch(kit.SleepBy, "null"))
	awaitGoing("once that is withdrawn", false)

	a.Annotate(a.shop, "servicepods.io/woken", fmt.Sprintf(`{"since":%q}`, later))
	awaitGoing("with pods from before the last sleep", true)
	a.Annotate(a.shop, "servicepods.io/woken", fmt.Sprintf(`{"since":%q}`, time.Now().UTC().Format(time.RFC3339Nano)))
	awaitGoing("once they have outlived it", false)
}

func TestWhatNoVisitCouldWakeAnyMoreIsWoken(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(app){
		"the namespace opts out": func(a app) { a.Patch(a.Object(), optOutPatch) },
		"the Service opts out":   func(a app) { a.Patch(a.Service("shop"), optOutPatch) },
		"sleep-after is removed": func(a app) { a.Patch(a.Object(), annotationPatch(kit.SleepAfter, "null")) },
		"another policy is set":  func(a app) { a.Annotate(a.Service("shop"), kit.CreationPolicy, "Never") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, kit.Annotation(kit.SleepAfter, "1h"))
			run(t, env.User, 0, "sleep", "-n", a.Name)
			holder := a.AwaitJoined("shop")
			end(a)
			kit.Eventually(t, "the wake", a.isAwake)
			a.AwaitGone(holder.Pod)
			a.AwaitEvent("worker", "Normal Woken", "the end of OnDemand")
		})
	}
}
