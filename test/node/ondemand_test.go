//go:build node

package node

import (
	"context"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

// One at a time: some of these block a port for the whole node.
func TestOnDemand(t *testing.T) {
	helmInstall(t, "--set=workloads.enabled=true")
	t.Run("sleep and wake", sleepAndWake)
	t.Run("a database with two Services", databaseWakes)
	t.Run("a blocked call", blockedCall)
	t.Run("a blocked relay", blockedRelay)
}

func sleepAndWake(t *testing.T) {
	s := newSleeper(t, appImage, 1)
	t.Logf("%+v", s.sleep())
	t.Logf("%+v", s.wake())
}

// The headless Service has the holder deleted as soon as a member exists, which is
// 5 s before that member is ready.
func databaseWakes(t *testing.T) {
	ns := newNamespace(t)
	like := appDeployment("db", "app=db,"+realPods, 0, slowImage).Spec
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{ServiceName: "members", Replicas: like.Replicas, Selector: like.Selector, Template: like.Template},
	}
	headless, ordinary := kit.Service("members", "app=db"), kit.Service("db", "app=db", onDemand)
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	headless.Spec.Ports = []corev1.ServicePort{{Name: "postgres", Port: databasePort}}
	ordinary.Spec.Ports = []corev1.ServicePort{{Name: "postgres", Port: databasePort}}
	ns.Create(set, headless, ordinary)
	kit.Eventually(t, "the holder to accept", func() error { return probeTCP(clusterAddress(ordinary, databasePort)) })
	holder := ns.AwaitOurPod("db")

	stop := arrive(t, func() error { return queryOnce(ordinary) })
	ns.AwaitReadyPods(realPods, 1)
	ns.AwaitGone(holder)
	clients, lost := stop()
	t.Logf("%d connections, %d lost", clients, lost)
}

func blockedCall(t *testing.T) {
	allow := block(t, "--dport", "8082")
	s := newSleeper(t, appImage, 0)
	s.ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "cannot reach the controller", "NetworkPolicy")
	allow()
	s.ns.AwaitServing("shop", metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
	s.awaitHolder()
	s.postLater()()
}

func blockedRelay(t *testing.T) {
	s := newSleeper(t, appImage, 0)
	allow := block(t, "--source", s.awaitHolder().Status.PodIP, "--dport", "8080")
	awaitAnswer := s.postLater()
	s.ns.AwaitEvent("shop", "WakeBlocked", "cannot reach the Service's ready pods")
	allow()
	awaitAnswer()
}

// block drops packets between pods, as a NetworkPolicy would. The rule is in the sandbox's own network.
func block(t *testing.T, match ...string) (allow func()) {
	iptables := func(verb string) {
		args := append([]string{"--wait", verb, "FORWARD", "--jump", "DROP", "--protocol", "tcp"}, match...)
		_, err := env.Exec(context.WithoutCancel(t.Context()), "", "iptables", args...)
		must(t, err)
	}
	iptables("--insert")
	allow = sync.OnceFunc(func() { iptables("--delete") })
	t.Cleanup(allow)
	return allow
}
