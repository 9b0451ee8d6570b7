//go:build node

package node

import (
	"context"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/node/sandbox"
)

// There is one node, so an update must free its ports before it can use them.
func TestHostNetwork(t *testing.T) {
	const namespace = "host-network"
	run := func(ctx context.Context, args ...string) { must(t, helmIn(ctx, namespace, args...)) }
	t.Cleanup(func() { run(context.WithoutCancel(t.Context()), "uninstall", release, "--ignore-not-found") })
	values := "--values=" + filepath.Join(chart(), "platforms", "eks.yaml")
	for _, level := range []string{"info", "debug"} {
		run(t.Context(), "upgrade", "--install", release, chart(), "--create-namespace", values, "--set=replicas=1,logLevel="+level)
		_, err := env.Kubectl(t.Context(), "rollout", "status", "deployment/"+fullname, "--namespace="+namespace, "--timeout=3m")
		must(t, err)
		awaitWebhook(t)
	}
	var pods corev1.PodList
	must(t, env.Client.List(t.Context(), &pods, client.InNamespace(namespace)))
	if len(pods.Items) != 1 || pods.Items[0].Status.PodIP != sandbox.Address {
		t.Errorf("want one pod with the node's address, got %v", pods.Items)
	}
}
