// Package slips makes ordinary mistakes under the shipped manifests and flags, and
// expects to lose no pod by them. A pod that is not scheduled is not going to be
// deleted, so only one test waits out the default delay.
package slips

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

var env kit.Env

func TestMain(m *testing.M) {
	// The tests mostly wait, so the default of one for each core leaves the machine idle.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	env.Main(m, kit.Options{Cluster: cluster.Options{ShippedDelay: true, Workloads: true}})
}

// A reason to spare, and the words that follow a count of what it spared.
type reason struct{ name, text string }

var (
	bystander     = reason{"Bystander", "of another application, caught by a broad selector"}
	typo          = reason{"Typo", "since the new selector looks like a typo of the old one"}
	budgeted      = reason{"DisruptionBudget", "protected by a PodDisruptionBudget"}
	misspeltKey   = reason{"MisspeltKey", "spared while a servicepods.io key is misspelt or misplaced"}
	createdLater  = reason{"CreatedLater", "created after the selector changed"}
	neverSelected = reason{"NeverSelected", "named only by a stale original-selector"}
)

// A change is the new selector of the Service "web", or deleted.
type change string

const deleted change = "(deleted)"

// send makes the request, and returns its warnings, one to a line.
func (c change) send(t *testing.T, api client.Client) string {
	t.Helper()
	var warnings []string
	ctx := cluster.WithWarnings(t.Context(), &warnings)
	if c == deleted {
		must(t, api.Delete(ctx, kit.Service("web", "")))
	} else {
		must(t, api.Patch(ctx, kit.Service("web", ""), kit.SelectorPatch(string(c))))
	}
	return strings.Join(warnings, "\n")
}

// carryOut is send, and a wait until all that the change calls for is scheduled.
func (c change) carryOut(t *testing.T, ns *kit.Namespace) string {
	t.Helper()
	service := ns.AwaitSelector("web")
	warnings := c.send(t, ns.Client)
	if c == deleted {
		ns.AwaitGone(service)
	} else {
		ns.AwaitSelector("web")
	}
	return warnings
}

// awaitPreview repeats a dry run until the cache that serves previews has caught up.
func (c change) awaitPreview(t *testing.T, ns *kit.Namespace, parts ...string) {
	t.Helper()
	kit.Eventually(t, "a preview", func() error { return kit.Lacking(c.send(t, client.NewDryRunClient(ns.Client)), parts...) })
}

// planArgs are the input and the arguments that tell plan of the change.
func (c change) planArgs(t *testing.T, ns *kit.Namespace) (stdin, arg string) {
	if c == deleted {
		return "", "--delete=web"
	}
	stored, next := ns.Service("web"), kit.Service("web", string(c))
	next.Labels, next.Annotations = stored.Labels, stored.Annotations
	return kit.JSON(t, next), "--filename=-"
}

// servicepods runs a command in the namespace, and decodes its JSON.
func servicepods(t *testing.T, ns *kit.Namespace, into any, stdin string, args ...string) {
	t.Helper()
	binary, err := env.Product()
	must(t, err)
	// plan ends with 1 if it finds changes.
	out, err := env.Exec(t.Context(), stdin, binary, append(args, "--namespace="+ns.Name, "--output=json")...)
	if json.Unmarshal([]byte(out.Stdout), into) != nil {
		t.Fatalf("servicepods %q: %v\n%s", args, err, out.Stdout)
	}
}

// assertPlanKeeps takes a pod's name, or a workload's as in "deployment/web".
func assertPlanKeeps(t *testing.T, ns *kit.Namespace, name string, why reason, stdin string, args ...string) {
	t.Helper()
	type action struct{ Action, Pod, Workload, Reason string }
	var forecast struct{ Actions []action }
	servicepods(t, ns, &forecast, stdin, append([]string{"plan"}, args...)...)
	if !slices.ContainsFunc(forecast.Actions, func(a action) bool {
		return a.Action == "Keep" && a.Pod+a.Workload == name && a.Reason == why.name
	}) {
		t.Errorf("plan does not keep %s as %s: %+v", name, why.name, forecast.Actions)
	}
}

// status is what `status web` says of the Service.
type status struct {
	DeletionPolicy struct{ Value, From string }
	Pods           []struct {
		Name     string
		OnDelete struct {
			Deleted bool
			Reason  string
		}
	}
}

func statusOf(t *testing.T, ns *kit.Namespace) status {
	t.Helper()
	var report struct{ Services []status }
	servicepods(t, ns, &report, "", "status", "web")
	if len(report.Services) != 1 {
		t.Fatalf("status lists %+v", report.Services)
	}
	return report.Services[0]
}

func (s status) assertKeeps(t *testing.T, pod string, why reason) {
	t.Helper()
	for _, p := range s.Pods {
		if p.Name == pod && !p.OnDelete.Deleted && p.OnDelete.Reason == why.name {
			return
		}
	}
	t.Errorf("status does not keep %s as %s: %+v", pod, why.name, s.Pods)
}

// awaitSpared waits for the event about one pod, and expects that pod to be left alone.
func awaitSpared(t *testing.T, ns *kit.Namespace, pod *corev1.Pod, why reason) {
	t.Helper()
	kind := corev1.EventTypeNormal
	if why == typo {
		kind = corev1.EventTypeWarning
	}
	ns.AwaitEvent("web", fmt.Sprintf("%s PodsSpared: Kept 1 pod (%s), %s: %s", kind, why.name, why.text, pod.Name))
	ns.AssertSpared(pod)
}

// scheduleOf fails the test unless the stored object is scheduled.
func scheduleOf(t *testing.T, ns *kit.Namespace, object client.Object) *kit.Schedule {
	t.Helper()
	must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	schedule := kit.ScheduleOf(object)
	if schedule == nil {
		t.Fatalf("%s is not scheduled: its annotations are %v", object.GetName(), object.GetAnnotations())
	}
	return schedule
}

func awaitCancelled(t *testing.T, ns *kit.Namespace, pod *corev1.Pod, why string) {
	t.Helper()
	ns.AwaitEvent(pod.Name, "Normal DeletionCancelled", "("+why+")")
	ns.AssertSpared(pod)
}

func deletion(policy string) kit.Option { return kit.Annotation(kit.DeletionPolicy, policy) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
