package chart

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func platformFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(chartDir, "platforms", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no values files for platforms: %v", err)
	}
	return files
}

func TestPlatformFiles(t *testing.T) {
	t.Parallel()
	platforms := map[string]struct {
		version     string
		port        int32
		hostNetwork bool
		own         []string
	}{
		"gke.yaml":       {"v1.30.4-gke.1", 10250, false, []string{"gke-managed-system", "gke-gmp-system", "gmp-system"}},
		"aks.yaml":       {"v1.30.3", 9443, false, []string{"aks-command", "app-routing-system", "gatekeeper-system"}},
		"eks.yaml":       {"v1.30.4-eks-a737599", 10280, true, []string{"amazon-cloudwatch", "calico-system"}},
		"openshift.yaml": {"v1.30.4+7d9a2b1", 9443, false, []string{"default", "openshift", "openshift-dns"}},
	}
	// A list in a values file replaces the default one.
	always := settingsOf(t, withValues("").render(t)).ExcludeNamespaces
	for _, file := range platformFiles(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			want := platforms[filepath.Base(file)]
			all := withFlags("--values="+file, "--kube-version="+want.version).render(t)
			s, pod := settingsOf(t, all), typed[appsv1.Deployment](t, all, deployment).Spec.Template.Spec
			if port := pod.Containers[0].Ports[0]; port.Name != "webhook" || port.ContainerPort != want.port || pod.HostNetwork != want.hostNetwork {
				t.Errorf("the port is %v, and hostNetwork %t", port, pod.HostNetwork)
			}
			for _, namespace := range slices.Concat(always, want.own) {
				if s.Covers(namespace) {
					t.Errorf("%s is covered", namespace)
				}
			}
			if !s.Covers("shop") {
				t.Error("an ordinary namespace is left out")
			}
		})
	}
}

func TestTheControllerListensWhereItIsReached(t *testing.T) {
	t.Parallel()
	all := withValues("{webhook: {port: 7001}, health: {port: 7002}, metrics: {port: 7003}, networkPolicy: {enabled: true}}").render(t)
	controller := typed[appsv1.Deployment](t, all, deployment).Spec.Template
	container := controller.Spec.Containers[0]
	flags := map[string]string{"webhook": "--webhook-port=%d", "health": "--health-probe-bind-address=:%d", "metrics": "--metrics-bind-address=:%d"}
	for _, port := range container.Ports {
		if flag := fmt.Sprintf(flags[port.Name], port.ContainerPort); !slices.Contains(container.Args, flag) {
			t.Errorf("%s is not among %q", flag, container.Args)
		}
	}

	spec := typed[networkingv1.NetworkPolicy](t, all, policy).Spec
	var open []int
	for _, rule := range spec.Ingress {
		for _, port := range rule.Ports {
			open = append(open, port.Port.IntValue())
		}
	}
	if !slices.Equal(open, []int{7001, 7003}) {
		t.Errorf("the NetworkPolicy opens %v", open)
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec.PodSelector)
	must(t, err)
	if !selector.Matches(labels.Set(controller.Labels)) || !selector.Matches(labels.Set(typed[batchv1.Job](t, all, hook).Spec.Template.Labels)) {
		t.Errorf("%s misses the controller or the hook", selector)
	}
	if selector.Matches(labels.Set{"app.kubernetes.io/instance": "servicepods"}) {
		t.Errorf("%s selects the other pods of a parent chart", selector)
	}
}
