package workloads

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// sleepsSoon gives a Namespace the shortest period that there is.
var sleepsSoon = kit.Annotation(kit.SleepAfter, "10s")

// An app has a workload of each kind that sleeps. Only the shop has a Service.
type app struct {
	*kit.Namespace
	shop, worker *appsv1.Deployment
	queue        *appsv1.StatefulSet
	report       *batchv1.CronJob
}

func unwrittenApp(ns *kit.Namespace) app {
	a := app{ns, server("shop", "app=shop", 2), kit.Deployment("worker", "app=worker", 1), kit.StatefulSet("queue", "app=queue", 1), kit.CronJob("report")}
	a.shop.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("1Mi")}
	a.worker.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "scratch"}} // an emptyDir, by default
	return a
}

// newApp returns when every pod is ready.
func newApp(t *testing.T, opts ...kit.Option) app {
	t.Helper()
	a := unwrittenApp(env.Namespace(t, opts...))
	a.Create(a.shop, a.worker, a.queue, a.report, kit.Service("shop", "app=shop"))
	for selector, count := range map[string]int{"app=shop": 2, "app=worker": 1, "app=queue": 1} {
		a.AwaitReadyPods(selector, count)
	}
	return a
}

func (a app) hasCounts(shop, worker, queue, report string) error {
	return errors.Join(a.HasCount(a.shop, shop), a.HasCount(a.worker, worker), a.HasCount(a.queue, queue), a.HasCount(a.report, report))
}

func (a app) isAwake() error { return a.hasCounts("2", "1", "1", "active") }

func (a app) isAsleep() error {
	return a.hasCounts("0, asleep", "0, asleep", "0, asleep", "suspended, asleep")
}

// sleptAt is the time in the annotation of a workload that sleeps.
func (a app) sleptAt(t *testing.T, workload client.Object) time.Time {
	t.Helper()
	must(t, a.Client.Get(t.Context(), client.ObjectKeyFromObject(workload), workload))
	var mark struct{ Since time.Time }
	must(t, json.Unmarshal([]byte(workload.GetAnnotations()[kit.Asleep]), &mark))
	return mark.Since
}

// run runs servicepods as a user, and fails the test unless it ends with this code.
func run(t *testing.T, user *cluster.User, code int, args ...string) cluster.Output {
	t.Helper()
	binary, err := env.Product()
	must(t, err)
	out, _ := user.Exec(t.Context(), "", binary, args...)
	if out.ExitCode != code {
		t.Fatalf("servicepods %s ends with %d, want %d:\n%s%s", args, out.ExitCode, code, out.Stdout, out.Stderr)
	}
	return out
}

// editorEverywhere returns a user with Kubernetes' own edit role in all namespaces.
func editorEverywhere(t *testing.T) *cluster.User {
	t.Helper()
	user, err := env.NewUser("editor of " + t.Name())
	must(t, err)
	must(t, env.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "edit-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	}))
	kit.Eventually(t, "the role to be in force", func() error { return user.Client.List(t.Context(), &batchv1.CronJobList{}) })
	return user
}
