//go:build node

package node

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func serviceTo(name, selector string, targets ...int32) *corev1.Service {
	service := kit.Service(name, selector)
	service.Spec.Ports = nil
	for _, target := range targets {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: fmt.Sprint("p", target), Port: target})
	}
	return service
}

// probes has one of each fault beside a sleeping Service, and a user with the edit role.
func probes(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage))
	ns := s.ns
	local, misprobed := appPod("local", "app=local"), appPod("misprobed", "app=misprobed")
	local.Spec.Containers[0].Args, local.Spec.Containers[0].ReadinessProbe = []string{"-host=127.0.0.1"}, nil
	misprobed.Spec.Containers[0].ReadinessProbe.HTTPGet.Port = intstr.FromInt32(8081)
	ns.Create(appPod("api", "app=api"), local, misprobed,
		serviceTo("api", "app=api", 8080, 5432, 5433), serviceTo("closed", "app=api", 8111), serviceTo("dropped", "app=local", 5432),
		serviceTo("local", "app=local", 8080), serviceTo("misprobed", "app=misprobed", 8080))
	for _, name := range []string{"api", "closed", "dropped", "local"} {
		ns.AwaitServing(name, metav1.ConditionTrue, "")
	}
	ns.AwaitServing("misprobed", metav1.ConditionFalse, "NotReady")
	ns.AwaitEvent("misprobed", "Warning Unhealthy")
	s.awaitAsleep()

	address := ns.AwaitReadyPods("app=local", 1)[0].Status.PodIP
	iptables := func(verb string) {
		_, err := env.Exec(context.WithoutCancel(t.Context()), "", "iptables", "--wait", "--table", "mangle", verb, "OUTPUT",
			"--destination", address, "--protocol", "tcp", "--dport", "5432", "--jump", "DROP")
		must(t, err)
	}
	iptables("--insert")
	t.Cleanup(func() { iptables("--delete") })

	developer := ns.UserWithRole("edit")
	// A pod with no readiness probe is ready before it listens.
	kit.Eventually(t, "the listener on loopback", func() error {
		return probeSays(t, developer, []string{"local", "-n", ns.Name}, "State: LoopbackOnly")
	})
	must(t, probeSays(t, developer, []string{"-n", ns.Name},
		"api Serving 1 pod is ready",
		"port 8080 of pod api is open", "port 5432 of pod api is open", "port 5433 of pod api is open",
		"closed Refused", "port 8111 of pod api refuses connections: nothing listens there",
		"dropped TimedOut", "port 5432 of pod local timed out", "it answers on loopback",
		"local LoopbackOnly", "port 8080 of pod local answers only on loopback: the application must listen on 0.0.0.0",
		"misprobed NotReady", "Readiness probe failed", "port 8080 of pod misprobed is open",
		"the readiness probe of container app uses port 8081, which refuses connections",
		"shop Asleep", "left out, since the Service is asleep"))
	s.assertAtZero()

	reader := kit.Rule("*", "list")
	reader.APIGroups = []string{"*"}
	noForward := ns.User("no-forward", reader, kit.Rule("namespaces", "get"), kit.Rule("pods/proxy", "get"))
	must(t, probeSays(t, noForward, []string{"local", "-n", ns.Name}, "State: Refused", "loopback was not tried: you may not create pods/portforward"))
	// The webhook's port speaks TLS.
	must(t, probeSays(t, env.User, []string{"-n", releaseNamespace}, "port 9443 of 2 pods is open"))
}

func probeSays(t *testing.T, user *cluster.User, args []string, parts ...string) error {
	out, err := user.Exec(t.Context(), "", productBinary(), append([]string{"status", "--probe"}, args...)...)
	if err != nil || out.Stderr != "" {
		t.Fatalf("status ended with %v, and warned: %s", err, out.Stderr)
	}
	t.Logf("status --probe %s\n%s", strings.Join(args, " "), out.Stdout)
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(out.Stdout), " "), part) {
			return fmt.Errorf("%q is missing", part)
		}
	}
	return nil
}
