//go:build node

package node

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// faults takes an application through each fault while it is asleep, while a request is held, and while it is awake.
func faults(t *testing.T) {
	t.Run("holder", func(t *testing.T) {
		together(t, map[string]func(*testing.T){
			"killed while asleep":   func(t *testing.T) { holderLostWhileAsleep(t, killHolderTwice) },
			"killed while holding":  holderKilledWhileHolding,
			"killed while awake":    holderKilledWhileAwake,
			"evicted while asleep":  func(t *testing.T) { holderLostWhileAsleep(t, evictHolder) },
			"evicted while holding": holderEvictedWhileHolding,
			"evicted while awake":   holderEvictedWhileAwake,
		})
	})
	t.Run("leader killed", func(t *testing.T) {
		kit.SideBySide(t, map[string]kit.Scenario{
			"asleep":  wakesWithNoLeader,
			"holding": answeredWithNoLeader,
			"awake":   relaysThroughout,
		}, func() { killLeader(t) }, func() {})
	})
	t.Run("both replicas down", func(t *testing.T) {
		kit.SideBySide(t, map[string]kit.Scenario{
			"asleep":             holdsThroughOutage,
			"holding":            answeredAfterOutage,
			"awake":              relaysThroughout,
			"and the holder too": holderLostInOutage,
		}, func() { scaleController(t, 0) }, func() { scaleController(t, 2) })
	})
	t.Run("upgrade", func(t *testing.T) {
		kit.SideBySide(t, map[string]kit.Scenario{
			"asleep":  upgradedWhileAsleep,
			"holding": upgradedWhileHolding,
			"awake":   upgradedWhileAwake,
		}, func() { must(t, upgradeHolders(t)) }, func() {})
	})
}

// In each of these three states, the application is ready only once makeReady is called.

func asleep(t *testing.T) (s *sleeper, holder *corev1.Pod) {
	s = newSleeper(t, shopDeployment(unreadyImage))
	return s, s.awaitAsleep()
}

func holding(t *testing.T) (s *sleeper, holder *corev1.Pod, held func() (visit, error)) {
	s, holder = asleep(t)
	held = later(func() (visit, error) { return s.clusterIP().post(0) })
	s.awaitScaled()
	return s, holder, held
}

// awake returns the session that woke the application, which the holder relays.
func awake(t *testing.T) (s *sleeper, holder *corev1.Pod, session net.Conn) {
	s, holder = asleep(t)
	awaitAnswer := s.openSession()
	s.makeReady()
	session = awaitAnswer()
	s.awaitAwake()
	return s, holder, session
}

// wakeBy visits, and checks that this holder relayed the visit.
func (s *sleeper) wakeBy(holder *corev1.Pod) {
	s.t.Helper()
	s.finishWake(holder, later(func() (visit, error) { return s.clusterIP().post(0) }))
}

func (s *sleeper) finishWake(holder *corev1.Pod, held func() (visit, error)) {
	s.t.Helper()
	s.makeReady()
	if v, err := held(); err != nil || v.body != holder.Status.PodIP {
		s.t.Fatalf("the request came from %q, want %s; error: %v", v.body, holder.Status.PodIP, err)
	}
}

func kill(t testing.TB, pod *corev1.Pod) {
	must(t, ctr(t.Context(), "tasks", "kill", "--signal=SIGKILL", containerOf(pod)))
}

// killHolder returns when the kubelet has started the container again.
func killHolder(s *sleeper, holder *corev1.Pod) {
	kill(s.t, holder)
	kit.Eventually(s.t, "the holder to be restarted", func() error {
		if pods := s.ns.Holders(); len(pods) != 1 || restarts(&pods[0]) != 1 || !kit.IsReady(pods[0]) {
			return fmt.Errorf("holders %v, and none that is ready after one restart", kit.Names(pods))
		}
		return nil
	})
}

// killHolderTwice has the kubelet wait 10 s before the next start. No slice may lead to the holder meanwhile.
func killHolderTwice(s *sleeper, holder *corev1.Pod) {
	killHolder(s, holder)
	kill(s.t, s.awaitAsleep())
	s.ns.AwaitUnjoined(s.service.Name)
}

// evictHolder returns when another is ready, and no slice leads to the one evicted.
func evictHolder(s *sleeper, holder *corev1.Pod) {
	must(s.t, s.ns.Client.SubResource("eviction").Create(s.t.Context(), holder, &policyv1.Eviction{}))
	s.ns.AwaitReadyPods(holderPods, 1)
	kit.Eventually(s.t, "our slices to leave the evicted holder", func() error {
		if addresses := addressesOf(s.ns.HolderSlices(s.service.Name)); slices.Contains(addresses, holder.Status.PodIP) {
			return fmt.Errorf("they lead to %v", addresses)
		}
		return nil
	})
}

func holderLostWhileAsleep(t *testing.T, fault func(*sleeper, *corev1.Pod)) {
	s, holder := asleep(t)
	fault(s, holder)
	holder = s.awaitAsleep()
	s.assertAtZero()
	s.wakeBy(holder)
}

// What a killed holder had is lost, but its client is told so at once.
func holderKilledWhileHolding(t *testing.T) {
	s, holder, held := holding(t)
	killHolder(s, holder)
	if _, err := held(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the request that was held should have been cut: %v", err)
	}
	s.awaitJoined()
	kit.Eventually(t, "the holder to answer", s.clusterIP().reachesHolder)
	s.wakeBy(holder)
	s.awaitAwake()
}

func holderKilledWhileAwake(t *testing.T) {
	s, holder, session := awake(t)
	stop := s.underTraffic(visitOnce)
	killHolder(s, holder)
	stop()
	if err := query(session); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the relayed session should have been cut: %v", err)
	}
}

// An evicted holder has its grace period, in which it still relays.
func holderEvictedWhileHolding(t *testing.T) {
	s, holder, held := holding(t)
	evictHolder(s, holder)
	s.finishWake(holder, held)
	s.ns.AwaitGone(holder)
	s.awaitAwake()
}

func holderEvictedWhileAwake(t *testing.T) {
	s, holder, session := awake(t)
	stop := s.underTraffic(visitOnce)
	evictHolder(s, holder)
	must(t, errors.Join(query(session), session.Close()))
	s.ns.AwaitGone(holder)
	stop()
}

func killLeader(t *testing.T) {
	var lease coordinationv1.Lease
	must(t, env.Client.Get(t.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: "servicepods"}, &lease))
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	var leader corev1.Pod
	must(t, env.Client.Get(t.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: name}, &leader))
	kill(t, &leader)
}

func wakesWithNoLeader(t *testing.T, during func(func())) {
	s, holder := asleep(t)
	during(func() { s.wakeBy(holder) })
	stop := s.underTraffic(visitOnce)
	s.awaitAwake()
	stop()
}

func answeredWithNoLeader(t *testing.T, during func(func())) {
	s, holder, held := holding(t)
	during(func() { s.finishWake(holder, held) })
	s.awaitAwake()
}

func relaysThroughout(t *testing.T, during func(func())) {
	s, holder, session := awake(t)
	stop := s.underTraffic(visitOnce)
	during(func() { must(t, query(session)) })
	stop()
	// Only a leader joins a Service, so this shows that one is at work again.
	must(t, query(session))
	s.scale(0)
	if now := s.awaitAsleep(); now.UID != holder.UID || restarts(now) > 0 {
		t.Errorf("the holder was %s, and is %s with %d restarts", holder.Name, now.Name, restarts(now))
	}
}

func scaleController(t *testing.T, n int) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: releaseNamespace, Name: fullname}}
	must(t, env.Client.Patch(t.Context(), deployment, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, n))))
	kit.Eventually(t, "the controller to be scaled", func() error {
		pods := replicas(t)
		if len(pods) != n || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !kit.IsReady(pod) }) {
			return fmt.Errorf("want %d that are ready, and there are %v", n, kit.Names(pods))
		}
		return nil
	})
}

func holdsThroughOutage(t *testing.T, during func(func())) {
	s, holder := asleep(t)
	var held func() (visit, error)
	stop := s.underTraffic(route.checkHealth)
	during(func() {
		held = later(func() (visit, error) { return s.clusterIP().post(0) })
		must(t, s.clusterIP().reachesHolder())
		s.assertAtZero()
	})
	s.awaitScaled()
	stop()
	s.finishWake(holder, held)
}

// The holder learns of a ready pod only from the controller.
func answeredAfterOutage(t *testing.T, during func(func())) {
	s, holder, held := holding(t)
	during(func() {
		s.makeReady()
		s.ns.AwaitReadyPods(realPods, 1)
	})
	s.finishWake(holder, held)
	s.awaitAwake()
}

// With no controller, the garbage collector takes the slice, and clients are refused until there is one.
func holderLostInOutage(t *testing.T, during func(func())) {
	s, holder := asleep(t)
	during(func() {
		s.ns.Delete(holder)
		s.ns.AwaitGone(holder)
		s.ns.AwaitUnjoined(s.service.Name)
	})
	s.wakeBy(s.awaitAsleep())
}

// upgradeHolders changes an argument of the holder, which has every one replaced.
func upgradeHolders(t testing.TB) error {
	return helm(t.Context(), "upgrade", release, chart(), "--reuse-values", "--set=workloads.holdTimeout=6m")
}

// awaitRetired waits until another holder has taken over from this one, which stays.
func (s *sleeper) awaitRetired(holder *corev1.Pod) {
	s.t.Helper()
	kit.Eventually(s.t, holder.Name+" to be retired", func() error {
		var now corev1.Pod
		must(s.t, s.ns.Client.Get(s.t.Context(), client.ObjectKeyFromObject(holder), &now))
		if !isRetired(&now) {
			return fmt.Errorf("its annotations are %v", now.Annotations)
		}
		return nil
	})
	s.ns.AssertKept(holder)
}

func upgradedWhileAsleep(t *testing.T, during func(func())) {
	s := newSleeper(t, shopDeployment(unreadyImage)).behindTraefik()
	old := s.awaitAsleep()
	stop := s.underTraffic(route.checkHealth)
	during(func() { s.ns.AwaitGone(old) })
	holder := s.awaitAsleep()
	clients, lost := stop()
	t.Logf("%d health checks, %d lost", clients, lost)
	s.assertAtZero()
	s.wakeBy(holder)
}

func upgradedWhileHolding(t *testing.T, during func(func())) {
	s, old, held := holding(t)
	during(func() { s.awaitRetired(old) })
	stop := s.underTraffic(visitOnce)
	s.finishWake(old, held)
	s.awaitAwake()
	s.ns.AwaitGone(old)
	stop()
}

func upgradedWhileAwake(t *testing.T, during func(func())) {
	s, old, session := awake(t)
	stop := s.underTraffic(visitOnce)
	during(func() { s.awaitRetired(old) })
	must(t, errors.Join(query(session), session.Close()))
	s.ns.AwaitGone(old)
	stop()
}
