package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestPlanARelabellingByKustomize(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"pod.yaml, service.yaml", "service.yaml, pod.yaml"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			ns, dir := env.Namespace(t), t.TempDir()
			write := func(name, text string) {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			const kustomization = "resources: [%s]\nsortOptions: {order: fifo}\nlabels: [{pairs: {track: %s}, includeSelectors: true}]\n"
			write("pod.yaml", manifests(t, kit.Pod("bare", "app=web")))
			write("service.yaml", manifests(t, kit.Service("web", "app=web", kit.Annotation(kit.CreationPolicy, "Never"))))
			write("kustomization.yaml", fmt.Sprintf(kustomization, order, "old"))
			ns.Kubectl("", "apply", "-k", dir)
			ns.Create(kit.Pod("left", "app=web,track=old"))
			ns.AwaitReadyPods("app=web", 2)

			write("kustomization.yaml", fmt.Sprintf(kustomization, order, "new"))
			f := plan(t, env.User, ns, ns.Kubectl("", "kustomize", dir).Stdout)
			f.expect(t, "web Advance", "web Delete left SelectorChanged", "web None CreationDisabled")
			f.comesTrue(t, ns, func() { ns.Kubectl("", "apply", "-k", dir) })
		})
	}
}

func TestPlanKnowsEveryWorkload(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	template := func(labels string) corev1.PodTemplateSpec { return kit.Deployment("any", labels, 1).Spec.Template }
	job := func(labels string) batchv1.JobSpec {
		spec := batchv1.JobSpec{Template: template(labels)}
		spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		return spec
	}
	headless := kit.Service("train", "job-name=train")
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	// The workloads come first, so that no pod of ours stands in between two writes.
	text := manifests(t,
		&corev1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: corev1.ReplicationControllerSpec{Replicas: ptr.To[int32](0), Template: ptr.To(template("app=old"))}},
		&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: job("app=train")},
		&batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", Suspend: ptr.To(true), JobTemplate: batchv1.JobTemplateSpec{Spec: job("app=nightly")},
		}},
		kit.Deployment("api", "app=api", 0),
		kit.Service("old", "app=old"), headless, kit.Service("nightly", "app=nightly"),
		kit.Service("api", "app=api", kit.Annotation(kit.Image, "app.invalid/app:1")),
	)
	f := plan(t, env.User, ns, text)
	f.expect(t,
		"old Enroll", "old None WorkloadExists", "train Enroll", "train None NotNeeded",
		"nightly Enroll", "nightly None WorkloadExists", "api Enroll", "api None WorkloadExists")
	f.comesTrue(t, ns, apply(ns, text))

	const hook = "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}\n"
	plan(t, env.User, ns, hook).expect(t)
}

func TestPlanSparesWhatOthersLookAfter(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	driver := kit.Pod("driver", "app=spark")
	ns.Create(driver, kit.Pod("executor", "app=spark"), kit.Pod("bare", "app=web"),
		kit.Pod("helm", "app=web", kit.Annotation("helm.sh/resource-policy", "keep")),
		kit.Pod("argo", "app=web", kit.Annotation("argocd.argoproj.io/sync-options", "Delete=false")))
	spark, idle := kit.Service("spark", "app=spark"), kit.Service("idle", "app=idle")
	spark.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: driver.Name, UID: driver.UID}}
	idle.OwnerReferences = spark.OwnerReferences
	text := manifests(t, spark, idle, kit.Service("web", "app=web"))
	f := plan(t, env.User, ns, text)
	f.expect(t, "spark Enroll", "spark None NotNeeded", "idle Enroll", "idle None ControllerOwned", "web Enroll", "web None NotNeeded")
	f.expectDeletable(t, "bare [web] [web]")
	f.comesTrue(t, ns, apply(ns, text))
	kit.WantText(t, run(t, env.User, 0, "", "status", "-n", ns.Name, "-o", "wide").Stdout, "spark app=spark <none> IfNoWorkload (flag) Created (owner)")

	f = plan(t, env.User, ns, "", "--delete=spark,web")
	f.expect(t, "spark Release", "spark Keep driver OwnsService", "spark Keep executor ServiceOwned",
		"web Release", "web Delete bare ServiceDeleted", "web Keep helm Keep", "web Keep argo Keep")
	f.comesTrue(t, ns, func() { ns.Kubectl("", "delete", "service", "spark", "web") })
}

func TestPlanWarnsOfFrozenEndpoints(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("bare", "app=web"))
	service := kit.Service("web", "app=web")
	apply(ns, manifests(t, service))()
	service.Spec.Selector = nil
	text := manifests(t, service)
	f := plan(t, env.User, ns, text)
	kit.WantText(t, f.stderr, "Service "+ns.Name+"/web: with no selector, Kubernetes keeps the deleted pods' addresses")
	f.comesTrue(t, ns, apply(ns, text))
}

// Kubernetes' edit and admin roles include these rules.
func TestPlanNeedsNoMoreThanTheViewRole(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	var view rbacv1.ClusterRole
	if err := env.Client.Get(t.Context(), client.ObjectKey{Name: "system:aggregate-to-view"}, &view); err != nil {
		t.Fatal(err)
	}
	if f := plan(t, ns.User("viewer", view.Rules...), ns, ""); f.stderr != "" {
		t.Errorf("got the warning %q", f.stderr)
	}
}

func TestPlanWithoutTheRightToListJobs(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("bare", "app=web"), kit.Service("web", "app=web"))
	rules := viewer()
	rules[0].APIGroups = []string{"", "apps", "policy", "discovery.k8s.io"}
	f := plan(t, ns.User("no-batch", rules...), ns, "")
	kit.WantText(t, f.stderr, "you may not read", "Jobs", "CronJobs")
	// This user cannot read the controller's Deployment, and so is told of the default delay.
	f.expectDeletable(t, "bare [web] [web] 1m0s")
}
