//go:build node

package node

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/node/sandbox"
	"servicepods.io/servicepods/test/toolchain"
)

// CoreDNS, Traefik and kube-router run as processes on the node, since there are no images of them.

func startCoreDNS(ctx context.Context) error {
	coreDNS, err := env.Run(programs[toolchain.CoreDNS], "-conf=node/Corefile")
	if err != nil {
		return err
	}
	return coreDNS.Await(ctx, "CoreDNS", func(ctx context.Context) error {
		_, err := net.DefaultResolver.LookupHost(ctx, "kubernetes.default.svc.cluster.local.")
		return err
	})
}

const (
	traefikAddress = sandbox.Address + ":8000"
	// traefikThrottle is how often it applies changes, at most.
	traefikThrottle = 2 * time.Second
)

// startTraefik serves every Ingress until the test ends, with Traefik's default timings.
func startTraefik(t testing.TB) {
	traefik, err := env.Run("env", "KUBECONFIG="+env.Kubeconfig, programs[toolchain.Traefik],
		"--providers.kubernetesingress", "--entrypoints.web.address="+traefikAddress, "--global.checknewversion=false",
		"--accesslog", "--accesslog.filters.statuscodes=502,504") // names the endpoint that failed
	must(t, err)
	t.Cleanup(traefik.Kill)
	must(t, traefik.Await(t.Context(), "Traefik", func(ctx context.Context) error {
		_, err := get(ctx, traefikAddress)
		return err
	}))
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
