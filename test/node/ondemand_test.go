//go:build node

package node

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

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
	t.Run("a client that tries again", databaseWakesForARetry)
	t.Run("a blocked call", blockedCall)
	t.Run("a blocked relay", blockedRelay)
}

func sleepAndWake(t *testing.T) {
	s := newSleeper(t, appImage, 1)
	t.Logf("%+v", s.sleep())
	t.Logf("%+v", s.wake())
}

// sleepingDatabase has a headless Service too, which has the holder deleted as soon
// as a member exists, and so before that member is ready.
func sleepingDatabase(t *testing.T, image string) (ns *kit.Namespace, ordinary *corev1.Service, holder *corev1.Pod) {
	ns = newNamespace(t)
	like := appDeployment("db", "app=db,"+realPods, 0, image).Spec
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
	return ns, ordinary, ns.AwaitOurPod("db")
}

func databaseWakes(t *testing.T) {
	ns, ordinary, holder := sleepingDatabase(t, slowImage)
	stop := arrive(t, func() error { return queryOnce(ordinary) })
	ns.AwaitReadyPods(realPods, 1)
	ns.AwaitGone(holder)
	clients, lost := stop()
	t.Logf("%d connections, %d lost", clients, lost)
}

func databaseWakesForARetry(t *testing.T) {
	ns, ordinary, holder := sleepingDatabase(t, unreadyImage)
	impatient, err := net.Dial("tcp", clusterAddress(ordinary, databasePort))
	must(t, err)
	_, err = io.WriteString(impatient, "\x16\x03") // It gives up on a TLS handshake.
	must(t, errors.Join(err, impatient.Close()))

	// Probes wake nothing and keep no holder. These outlast the longest hand-over of one that holds nothing.
	ns.AwaitEvent("db", "Deleted pod "+holder.Name)
	for began, tick := time.Now(), time.Tick(time.Second); time.Since(began) < 10*time.Second; <-tick {
		conn, err := dial(clusterAddress(ordinary, databasePort))
		must(t, err)
		must(t, conn.Close())
	}
	setReady(t, ns, http.MethodPut)
	must(t, queryOnce(ordinary))
	ns.AwaitGone(holder)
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
