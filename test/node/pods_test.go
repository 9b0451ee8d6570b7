//go:build node

package node

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/placeholder"
)

func placeholderUntilDeployment(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("storefront", "app=storefront")
	service.Spec.Ports = []corev1.ServicePort{
		{Name: "privileged", Port: 80},
		{Name: "named", Port: 81, TargetPort: intstr.FromString("web")},
	}
	ns.Create(service)
	awaitPlaceholder(t, service, 80)
	awaitPlaceholder(t, service, 81)
	ours := ns.AwaitOurPod(service.Name)

	ns.Create(appDeployment("storefront", "app=storefront", 1, appImage))
	awaitAnswer(t, service, 81, http.StatusOK, "app")
	awaitStopped(t, ns, ours)
}

func closedPorts(t *testing.T) {
	ns := newNamespace(t)
	alone, withMetrics := kit.Service("cache", "app=cache"), kit.Service("db", "app=db")
	alone.Spec.Ports = []corev1.ServicePort{{Port: 6379}}
	withMetrics.Spec.Ports = []corev1.ServicePort{
		{Name: "sql", Port: 5432, TargetPort: intstr.FromString("main")},
		{Name: "metrics", Port: 9187},
	}
	ns.Create(alone, withMetrics)
	awaitPlaceholder(t, withMetrics, 9187)
	pods := ns.AwaitReadyPods("app=cache", 1)

	for _, address := range []string{clusterAddress(withMetrics, 5432), pods[0].Status.PodIP + ":6379"} {
		if err := placeholder.Probe(address); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("connecting to %s: %v, want a refusal", address, err)
		}
	}
}

func selectorChangeAndDeletion(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("preview", "rev=1", kit.Annotation(kit.DeletionDelay, "1s"))
	ns.Create(appPod("first", "rev=1"), service)
	first := ns.AwaitReadyPods("rev=1", 1)[0]
	awaitAnswer(t, service, 80, http.StatusOK, "app")

	ns.SetSelector(service.Name, "rev=2")
	awaitStopped(t, ns, &first)
	awaitPlaceholder(t, service, 80)
	ours := ns.AwaitOurPod(service.Name)

	ns.Create(appPod("third", "rev=3"))
	third := ns.AwaitReadyPods("rev=3", 1)[0]
	ns.SetSelector(service.Name, "rev=3")
	awaitStopped(t, ns, ours)
	awaitAnswer(t, service, 80, http.StatusOK, "app")

	ns.Delete(service)
	ns.AwaitGone(service)
	awaitStopped(t, ns, &third)
}

// awaitStopped waits until a pod that ran is gone, and its process with it.
func awaitStopped(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
	t.Helper()
	ns.AwaitGone(pod)
	if len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].State.Running == nil {
		t.Fatalf("pod %s was not running: %+v", pod.Name, pod.Status)
	}
	kit.Eventually(t, "the container of "+pod.Name+" to go", func() error {
		if _, err := os.Stat(memoryCgroup(pod)); !os.IsNotExist(err) {
			return fmt.Errorf("%s is there", memoryCgroup(pod))
		}
		return nil
	})
}

func ownImage(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("stub", "app=stub", kit.Annotation(kit.Image, slowImage))
	ns.Create(service)
	slow := ns.AwaitReadyPods("app=stub", 1)[0]
	if got, err := get(t.Context(), slow.Status.PodIP+":8080"); err != nil || got.status != http.StatusOK {
		t.Errorf("the pod was ready before it listened: %d, %v", got.status, err)
	}
	awaitAnswer(t, service, 80, http.StatusOK, "slow")

	ns.Annotate(service, kit.Image, appImage)
	awaitAnswer(t, service, 80, http.StatusOK, "app")
	awaitStopped(t, ns, &slow)
}

func failedPull(t *testing.T) {
	const missing = registry + "/missing:1"
	ns := newNamespace(t)
	service := kit.Service("typo", "app=typo", kit.Annotation(kit.Image, missing))
	ns.Create(service)
	ns.AwaitBacked(service.Name, metav1.ConditionFalse, "PodFailing", missing)
	condition := ns.AwaitServing(service.Name, metav1.ConditionFalse, "ImagePullFailed", missing, "not found")
	t.Logf("%s: %s", condition.Reason, condition.Message)

	ns.Annotate(service, kit.Image, appImage)
	ns.AwaitBacked(service.Name, metav1.ConditionTrue, "")
	awaitAnswer(t, service, 80, http.StatusOK, "app")
}

func ownPodTemplate(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("shop", "app=shop", kit.Annotation(kit.PodTemplate, "page"))
	ns.Create(service)
	ns.AwaitBacked(service.Name, metav1.ConditionFalse, "", "PodTemplate", "page")

	template := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "page"}}
	template.Template.Spec = appSpec(appImage)
	template.Template.Spec.Containers[0].Args = []string{"-name=back at noon"}
	ns.Create(template)
	awaitAnswer(t, service, 80, http.StatusOK, "back at noon")
	first := ns.AwaitOurPod(service.Name)

	template.Template.Spec.Containers[0].Args = []string{"-name=back at one"}
	must(t, ns.Client.Update(t.Context(), template))
	awaitAnswer(t, service, 80, http.StatusOK, "back at one")
	awaitStopped(t, ns, first)
}

func ifNoneReady(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("checkout", "app=checkout", kit.Annotation(kit.CreationPolicy, "IfNoneReady"))
	ns.Create(appDeployment("checkout", "app=checkout,real=yes", 1, unreadyImage), service)

	// The first round is the real pod's start, the second an outage.
	for range 2 {
		awaitPlaceholder(t, service, 80)
		ours := ns.AwaitOurPod(service.Name)

		setReady(t, ns, http.MethodPut)
		awaitStopped(t, ns, ours)
		awaitAnswer(t, service, 80, http.StatusOK, "app")
		setReady(t, ns, http.MethodDelete)
	}
}

func setReady(t testing.TB, ns *kit.Namespace, method string) {
	t.Helper()
	kit.Eventually(t, "the real pod to listen", func() error {
		pods := ns.Pods("real=yes")
		if len(pods) != 1 || pods[0].Status.PodIP == "" {
			return fmt.Errorf("pods %v, none with an address", kit.Names(pods))
		}
		_, err := request(t.Context(), method, pods[0].Status.PodIP+":8080/ready")
		return err
	})
}

// samples runs config/samples as it is, with ./app under the name of nginx.
func samples(t *testing.T) {
	ns := newNamespace(t)
	applied := ns.Kubectl("", "apply", "--output=name", "--filename", filepath.Join(root, "config", "samples")).Stdout
	var services []string
	for _, name := range strings.Fields(applied) {
		if service, ok := strings.CutPrefix(name, "service/"); ok {
			services = append(services, service)
		}
	}
	if diff := cmp.Diff([]string{"api", "stub", "database", "hello", "shop"}, services); diff != "" {
		t.Errorf("the samples' Services are not those tested here (-tested +applied):\n%s", diff)
	}
	ns.Kubectl("", "wait", "service/hello", "--for=condition="+kit.Backed, "--timeout=2m")
	awaitPlaceholder(t, ns.Service("hello"), 80)
	awaitAnswer(t, ns.Service("stub"), 80, http.StatusOK, "sample")
	awaitAnswer(t, ns.Service("shop"), 80, http.StatusOK, "closed for maintenance")
	awaitAnswer(t, ns.Service("api"), 80, http.StatusOK, "sample")
	ns.Kubectl("", "scale", "deployment/api", "--replicas=0")
	awaitPlaceholder(t, ns.Service("api"), 80)
	if left := traces(ns.Service("database")); len(left) > 0 || len(ns.Pods("app=database")) > 0 {
		t.Errorf("the opted-out Service has marks %v and pods %v", left, kit.Names(ns.Pods("app=database")))
	}
}
