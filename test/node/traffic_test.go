//go:build node

package node

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/kit"
)

func clusterAddress(service *corev1.Service, port int) string {
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(port))
}

// awaitAnswer waits until ten requests in a row get this status and text, which
// a second kind of pod among the endpoints would hardly let happen.
func awaitAnswer(t testing.TB, service *corev1.Service, port, status int, text string) (last answer) {
	t.Helper()
	kit.Eventually(t, fmt.Sprintf("%s:%d to answer %d %q", service.Name, port, status, text), func() (err error) {
		for range 10 {
			if last, err = get(t.Context(), clusterAddress(service, port)); err != nil {
				return err
			}
			if last.status != status || !strings.Contains(last.body, text) {
				return fmt.Errorf("%d %q", last.status, last.body)
			}
		}
		return nil
	})
	return last
}

func awaitPlaceholder(t testing.TB, service *corev1.Service, port int) {
	t.Helper()
	if got := awaitAnswer(t, service, port, http.StatusServiceUnavailable, service.Name); got.header.Get("Retry-After") == "" {
		t.Errorf("the placeholder sent no Retry-After: %v", got.header)
	}
}

// restricted makes a namespace enforce the strictest Pod Security level.
var restricted = kit.Label("pod-security.kubernetes.io/enforce", "restricted")

// appSpec passes the restricted level, and is ready while /ready says so.
func appSpec(image string) corev1.PodSpec {
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:  "app",
			Image: image,
			Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromString("web")}},
				PeriodSeconds:  1,
				TimeoutSeconds: 10,
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

func appPod(name, labels string) *corev1.Pod {
	pod := kit.Pod(name, labels)
	pod.Spec = appSpec(appImage)
	return pod
}

func appDeployment(name, labels string, replicas int32, image string) *appsv1.Deployment {
	deployment := kit.Deployment(name, labels, replicas)
	deployment.Spec.Template.Spec = appSpec(image)
	return deployment
}
