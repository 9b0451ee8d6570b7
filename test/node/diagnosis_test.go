//go:build node

package node

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

// pullThenCrashLoop takes one Deployment through both faults, behind one placeholder.
func pullThenCrashLoop(t *testing.T) {
	const missing = registry + "/missing:1"
	ns := newNamespace(t)
	service := kit.Service("api", "app=api", kit.Annotation(kit.CreationPolicy, "IfNoneReady"))
	deployment := appDeployment("api", "app=api,real=yes", 1, missing)
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	ns.Create(deployment, service)

	ns.AwaitServing(service.Name, metav1.ConditionFalse, "ImagePullFailed", missing, "not found")
	if got := awaitAnswer(t, service, 80, http.StatusServiceUnavailable, "The application's image cannot be pulled."); strings.Contains(got.body, registry) {
		t.Errorf("the placeholder names the image: %s", got.body)
	}
	before := ns.AwaitOurPod(service.Name)

	ns.Kubectl("", "set", "image", "deployment/api", "app="+crashingImage)
	ns.AwaitServing(service.Name, metav1.ConditionFalse, "CrashLooping", "container app", "code 3")
	diagnosed := time.Now()
	awaitAnswer(t, service, 80, http.StatusServiceUnavailable, "The application keeps crashing.")
	t.Logf("the placeholder followed the condition within %s", time.Since(diagnosed).Round(100*time.Millisecond))
	checkSteady(t, ns, service)

	if after := ns.AwaitOurPod(service.Name); after.UID != before.UID || restarts(after) > 0 {
		t.Errorf("the placeholder was %s, and is %s with %d restarts", before.UID, after.UID, restarts(after))
	}
	ns.Kubectl("", "set", "image", "deployment/api", "app="+appImage)
	ns.Kubectl("", "wait", "service/api", "--for=condition="+kit.Serving, "--timeout=2m")
	awaitAnswer(t, service, 80, http.StatusOK, "app")
}

func initCrashLoop(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("api", "app=api")
	deployment := appDeployment("api", "app=api,real=yes", 1, appImage)
	spec := &deployment.Spec.Template.Spec
	spec.InitContainers = []corev1.Container{{Name: "migrate", Image: crashingImage, SecurityContext: spec.Containers[0].SecurityContext}}
	ns.Create(deployment, service)

	ns.AwaitServing(service.Name, metav1.ConditionFalse, "CrashLooping", "container migrate", "code 3")
	checkSteady(t, ns, service)
}

func missingSecret(t *testing.T) {
	ns := newNamespace(t)
	service := kit.Service("api", "app=api", kit.Annotation(kit.CreationPolicy, "IfNoneReady"))
	deployment := appDeployment("api", "app=api,real=yes", 1, appImage)
	spec := &deployment.Spec.Template.Spec
	spec.Volumes, spec.Containers[0].VolumeMounts = []corev1.Volume{kit.SecretVolume("db")}, []corev1.VolumeMount{{Name: "db", MountPath: "/db"}}
	ns.Create(deployment, service)

	ns.AwaitServing(service.Name, metav1.ConditionFalse, "Starting", "is starting")
	ns.AwaitServing(service.Name, metav1.ConditionFalse, "Stuck", "its volumes (Secret db)")
	if got := awaitAnswer(t, service, 80, http.StatusServiceUnavailable, "waiting for its volumes"); strings.Contains(got.body, "Secret") {
		t.Errorf("the placeholder names the Secret: %s", got.body)
	}
}

// checkSteady waits for two more restarts of the real pod, with a whole run and
// a whole back-off between them. Any write to the Service would move its version.
func checkSteady(t *testing.T, ns *kit.Namespace, service *corev1.Service) {
	t.Helper()
	before, from := ns.Service(service.Name), restarts(&ns.Pods("real=yes")[0])
	for _, enough := range []int32{from + 1, from + 2} {
		kit.Eventually(t, "another restart", func() error {
			if n := restarts(&ns.Pods("real=yes")[0]); n < enough {
				return fmt.Errorf("%d of %d restarts", n, enough)
			}
			return nil
		})
	}
	if after := ns.Service(service.Name); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the Service was written as the container restarted: its conditions were %v, and are %v", before.Status.Conditions, after.Status.Conditions)
	}
}

func restarts(pod *corev1.Pod) (n int32) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		n += status.RestartCount
	}
	return n
}
