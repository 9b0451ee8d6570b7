package workloads

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// sleepReport is spelled out and not imported, since its form is a promise.
type sleepReport struct {
	Workloads []struct {
		Namespace, Workload, State, Reason string
		Replicas                           int
		LosesData                          bool
	}
	Refused []struct{ Namespace, Message, Fix string }
}

func reportOf(t *testing.T, out cluster.Output) (report sleepReport) {
	t.Helper()
	must(t, json.Unmarshal([]byte(out.Stdout), &report))
	return report
}

// in spells the workloads of one namespace.
func (r sleepReport) in(namespace string) map[string]string {
	all := map[string]string{}
	for _, w := range r.Workloads {
		if w.Namespace == namespace {
			all[w.Workload] = strings.TrimSpace(fmt.Sprint(w.State, " ", w.Replicas, " ", w.Reason))
			if w.LosesData {
				all[w.Workload] += ", loses data"
			}
		}
	}
	return all
}

func TestAnEditorPutsANamespaceToSleepAndWakesIt(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	user := a.UserWithRole("edit")
	kit.WantText(t, run(t, user, 0, "wake", "-n", a.Name).Stdout, "Nothing is asleep.")
	kit.WantText(t, run(t, user, 0, "sleep", "-n", a.Name, "--dry-run").Stdout,
		"cronjob/report would sleep", "deployment/shop would sleep, to wake with 2 replicas",
		"deployment/worker would sleep, to wake with 1 replica; it has an emptyDir and no claim")
	must(t, a.isAwake())

	out := run(t, user, 0, "sleep", "-n", a.Name)
	kit.WantText(t, out.Stdout, "cronjob/report is asleep", "deployment/shop is asleep, to wake with 2 replicas", "statefulset/queue is asleep", "emptyDir")
	wantEqual(t, "the warnings", out.Stderr, "")
	must(t, a.isAsleep())
	wantEqual(t, "the pods", kit.Names(a.Pods("")), []string{awaitAsleep(a.Namespace, "shop").Name})
	a.AwaitEvent("worker", "Normal PutToSleep", "servicepods sleep asked for it")
	wantEqual(t, "a second sleep", reportOf(t, run(t, user, 0, "sleep", "-n", a.Name, "-o", "json")).in(a.Name), map[string]string{
		"cronjob/report": "Asleep 0", "deployment/shop": "Asleep 2", "deployment/worker": "Asleep 1, loses data", "statefulset/queue": "Asleep 1",
	})

	kit.WantText(t, run(t, user, 0, "wake", "-n", a.Name, "--dry-run").Stdout, "cronjob/report would wake", "deployment/shop would wake, with 2 replicas")
	must(t, a.isAsleep())
	wantEqual(t, "the wake", reportOf(t, run(t, user, 0, "wake", "-n", a.Name, "-o", "json")).in(a.Name), map[string]string{
		"cronjob/report": "Awake 0", "deployment/shop": "Awake 2", "deployment/worker": "Awake 1", "statefulset/queue": "Awake 1",
	})
	must(t, a.isAwake())
	awaitAwake(a.Namespace, "shop")
	kit.WantText(t, run(t, user, 0, "status", "-n", a.Name).Stdout, a.Name+" Awake", "woken by servicepods wake")
}

func TestSleepNamesWhatStaysUp(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.OnDemand)
	db := kit.StatefulSet("db", "app=db", 1)
	db.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
	db.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}}
	tunnel, admin := kit.Deployment("tunnel", "app=tunnel", 1, kit.Annotation(kit.Keep, "true")), server("admin", "app=admin", 1)
	stopped, paused := kit.Deployment("stopped", "app=stopped", 0), kit.CronJob("paused")
	paused.Spec.Suspend = new(true)
	ns.Create(server("shop", "app=shop", 1), db, tunnel, admin, stopped, paused,
		kit.Service("shop", "app=shop"), kit.Service("db", "app=db"), kit.Service("admin", "app=admin", kit.Annotation(kit.CreationPolicy, "Never")))
	pod := ns.AwaitReadyPods("app=db", 1)[0]

	user := ns.UserWithRole("edit")
	kit.WantText(t, run(t, user, 0, "sleep", "-n", ns.Name).Stdout, "deployment/shop is asleep", "statefulset/db stays up: set to delete volume claims",
		"deployment/tunnel stays up: marked "+kit.Keep, "deployment/admin stays up: behind Service admin")
	wantEqual(t, "the report", reportOf(t, run(t, user, 0, "sleep", "-n", ns.Name, "--dry-run", "-o", "json")).in(ns.Name), map[string]string{
		"deployment/shop": "Asleep 1", "statefulset/db": "StaysUp 0 WouldLoseClaims", "deployment/tunnel": "StaysUp 0 Keep", "deployment/admin": "StaysUp 0 WakeBlocked",
	})
	kit.WantText(t, printed(t, ns, "", "status"), ns.Name+" Asleep", "still up: ")
	ns.AssertCount(db, "1")
	ns.AssertKept(&pod, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data-db-0"}})

	run(t, user, 0, "wake", "-n", ns.Name)
	ns.AssertCount(stopped, "0")
	ns.AssertCount(paused, "suspended")
}

func TestSleepRefusesWhatNothingCouldWakeAndSaysHowToMendIt(t *testing.T) {
	t.Parallel()
	type options = []kit.Option
	for name, given := range map[string]struct{ namespace, service options }{
		"no policy":                      {},
		"the namespace has opted out":    {options{kit.OnDemand, markedOptedOut}, nil},
		"the Service has opted out":      {options{kit.OnDemand}, options{markedOptedOut}},
		"the Service is restricted":      {options{kit.OnDemand}, options{markedRestricted}},
		"the Service has another policy": {nil, options{kit.Annotation(kit.CreationPolicy, "Never")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns, shop := env.Namespace(t, given.namespace...), server("shop", "app=shop", 1)
			ns.Create(shop, kit.Service("shop", "app=shop", given.service...))
			user := ns.UserWithRole("edit")
			out := run(t, user, 1, "sleep", "-n", ns.Name, "-o", "json")
			refused := reportOf(t, out).Refused[0]
			kit.WantText(t, out.Stderr, "nothing could wake namespace "+ns.Name+": "+refused.Message, refused.Fix)
			ns.AssertCount(shop, "1")

			_, args, _ := strings.Cut(refused.Fix, ": kubectl ")
			_, err := env.Kubectl(t.Context(), strings.Fields(args)...)
			must(t, err)
			run(t, user, 0, "sleep", "-n", ns.Name)
			ns.AssertCount(shop, "0, asleep")
		})
	}
}

func TestASleepThatTimesOutLeavesNoRequest(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}, Spec: a.report.Spec.JobTemplate.Spec}
	a.Create(job)
	out := run(t, a.UserWithRole("edit"), 1, "sleep", "-n", a.Name, "--timeout=1s")
	kit.WantText(t, out.Stdout, "Waiting for Job migrate to finish", "deployment/shop was not put to sleep within 1s: Job migrate was running")
	must(t, a.isAwake())
}

func TestSleepSaysSoWhenNothingRuns(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	sleepingShop(ns)
	kit.WantText(t, run(t, env.User, 0, "sleep", "-n", ns.Name).Stdout, "Nothing to put to sleep.")
}

func TestAWakeThatTimesOutFails(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	run(t, env.User, 0, "sleep", "-n", a.Name)
	a.Patch(a.worker, fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, cluster.SimulateKey, cluster.CrashLoop))
	kit.WantText(t, run(t, env.User, 1, "wake", "-n", a.Name, "--timeout=2s").Stdout, "deployment/worker was started, and had no ready pod within 2s")
	kit.Eventually(t, "the wake", a.isAwake)
	kit.WantText(t, printed(t, a.Namespace, "", "status"), a.Name+" Waking")
}

func TestSleepAndWakeRefuseBadInput(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"sleep pr-42":            "name a namespace with -n",
		"sleep -n x -A":          "cannot be combined",
		"wake -n x -l a=b":       "cannot be combined",
		"sleep --timeout=0":      "--timeout=0s is not positive",
		"sleep -o wide":          "it must be json or yaml",
		"sleep --dry-run=maybe":  "give it no value",
		"wake -l a=(":            "is not a label selector",
		"sleep -l no=such-label": "no namespace has the labels no=such-label",
		"sleep -n no-such":       "namespace no-such does not exist",
		"wake -n no-such":        "namespace no-such does not exist",
	} {
		kit.WantText(t, run(t, env.User, 1, strings.Fields(args)...).Stderr, want)
	}
}

// It is not parallel: it stops the controller, reads its gauges, and wakes every namespace.
func TestManyNamespacesTheGaugesAndAnOutage(t *testing.T) {
	preview := kit.Label("kind", "preview")
	first, second, other := newApp(t, kit.OnDemand, preview), newApp(t, kit.OnDemand, preview), newApp(t, kit.OnDemand)
	plain, user := env.Namespace(t), editorEverywhere(t)
	all := reportOf(t, run(t, user, 0, "sleep", "-A", "--dry-run", "-o", "json"))
	wantEqual(t, "the workloads of -A", []int{len(all.in(first.Name)), len(all.in(other.Name))}, []int{4, 4})

	t.Log("A namespace that is refused does not hold up the others")
	plain.Patch(plain.Object(), `{"metadata":{"labels":{"kind":"preview"}}}`)
	out := run(t, user, 1, "sleep", "-l", "kind=preview")
	kit.WantText(t, out.Stdout, first.Name+": deployment/shop is asleep", second.Name+": cronjob/report is asleep")
	kit.WantText(t, out.Stderr, "nothing could wake namespace "+plain.Name+": it has no Service")
	must(t, first.isAsleep())
	must(t, other.isAwake())
	const asleep, cpu, memory = `servicepods_namespaces{state="Asleep"}`, `servicepods_asleep_requests{resource="cpu"}`, `servicepods_asleep_requests{resource="memory"}`
	awaitMetrics(t, cluster.Metrics{asleep: 2, cpu: 1, memory: 4 << 20, "servicepods_wake_duration_seconds_count": 0})
	awaitAsleep(first.Namespace, "shop").Wake(env.Controller, "shop")
	awaitMetrics(t, cluster.Metrics{asleep: 1, cpu: 0.5, memory: 2 << 20, "servicepods_wake_duration_seconds_count": 1})

	t.Log("With the controller down, nothing goes to sleep")
	env.Outage(t)
	kit.WantText(t, run(t, user, 1, "sleep", "-n", other.Name, "--timeout=1s").Stderr, "is the controller running")
	must(t, other.isAwake())

	t.Log("A dry run only says what it would do")
	setReplicas(second.Namespace, second.worker, 1)
	dry := env.StartController(t, cluster.ControllerOptions{Args: []string{"--dry-run"}})
	must(t, dry.AwaitLog(t.Context(), "Dry run: would update workload", second.Name, "StatefulSet queue", "Wake"))
	must(t, dry.Stop())
	must(t, second.hasCounts("0, asleep", "1, asleep", "0, asleep", "suspended, asleep"))

	kit.WantText(t, run(t, user, 0, "wake", "-A").Stdout, second.Name+": deployment/shop is awake, with 2 replicas")
	must(t, second.isAwake())
}

func awaitMetrics(t *testing.T, want cluster.Metrics) {
	t.Helper()
	kit.Eventually(t, "the metrics", func() error {
		metrics, err := env.Controller.Metrics(t.Context())
		for series, value := range want {
			if got, found := metrics[series]; err == nil && (!found || got != value) {
				err = fmt.Errorf("%s is %v (found: %t), want %v", series, got, found, value)
			}
		}
		return err
	})
}
