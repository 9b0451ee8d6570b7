//go:build node

package node

import (
	"fmt"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// traefikThrottle is how often Traefik applies changes, at most.
const traefikThrottle = 2 * time.Second

// startTraefik serves every Ingress until the test ends.
func startTraefik(t testing.TB) {
	traefik, err := runTraefik(t.Context())
	must(t, err)
	t.Cleanup(traefik.Kill)
}

// expose gives a Service's port 80 an Ingress.
func expose(ns *kit.Namespace, service string) route {
	host := fmt.Sprintf("%s.%s.test", service, ns.Name)
	ns.Create(&networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: service},
		Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{
			Host: host,
			IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
				Path:     "/",
				PathType: new(networkingv1.PathTypePrefix),
				Backend: networkingv1.IngressBackend{
					Service: &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: 80}},
				},
			}}}},
		}}},
	})
	return route{name: "traefik", address: traefikAddress, host: host}
}

// enforceNetworkPolicies runs kube-router until the test ends. It rewrites its rules
// whenever a pod changes, which the other tests should not pay for. Like any enforcer,
// it lets the node itself reach every pod.
func enforceNetworkPolicies(t *testing.T) {
	router, err := env.Run(programs[toolchain.KubeRouter], "-kubeconfig="+env.Kubeconfig)
	must(t, err)
	t.Cleanup(func() { must(t, router.Stop()) })
	must(t, router.AwaitLog(t.Context(), "Starting network policy controller full sync"))
}
