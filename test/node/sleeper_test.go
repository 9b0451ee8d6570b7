//go:build node

package node

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const (
	databasePort = 5432
	// realPods leaves out the holder, which has only the Service's selector as its labels.
	realPods = "real=yes"
)

var onDemand = kit.Annotation(kit.CreationPolicy, "OnDemand")

// sleeper is a Deployment under OnDemand, with a named target for HTTP and a numbered one for a database.
type sleeper struct {
	t          testing.TB
	ns         *kit.Namespace
	deployment *appsv1.Deployment
	service    *corev1.Service
}

func newSleeper(t testing.TB, image string, replicas int32) *sleeper {
	s := &sleeper{t: t, ns: newNamespace(t), deployment: appDeployment("shop", "app=shop,"+realPods, replicas, image), service: kit.Service("shop", "app=shop", onDemand)}
	s.service.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("web")}, {Name: "postgres", Port: databasePort}}
	s.ns.Create(s.deployment, s.service)
	return s
}

// sleepFigures count from the write that scales to zero, until the holder was created, was ready, and answered.
type sleepFigures struct{ created, ready, gap time.Duration }

func (s *sleeper) sleep() sleepFigures {
	kit.Eventually(s.t, "the ClusterIP to lead somewhere", func() error { return probeTCP(clusterAddress(s.service, 80)) })
	awaitAnswer(s.t, s.service, 80, http.StatusOK, "")
	created, ready := s.whenPod("!real", func(*corev1.Pod) bool { return true }), s.whenPod("!real", isReady)
	began := time.Now()
	s.ns.Patch(s.deployment, `{"spec":{"replicas":0}}`)
	s.awaitProbeAnswer()
	gap := time.Since(began)
	return sleepFigures{created().Sub(began), ready().Sub(began), gap}
}

// awaitHolder returns the holder once it answers, and the last real pod has gone.
func (s *sleeper) awaitHolder() *corev1.Pod {
	s.awaitProbeAnswer()
	s.ns.AwaitReadyPods(realPods, 0)
	return &s.ns.AwaitReadyPods("app=shop", 1)[0]
}

// awaitProbeAnswer polls at a fixed, short interval, and wakes nothing.
func (s *sleeper) awaitProbeAnswer() {
	s.t.Helper()
	for began, tick := time.Now(), time.Tick(20*time.Millisecond); ; <-tick {
		got, err := exchange(dialAsProbe, clusterAddress(s.service, 80), "GET / HTTP/1.1\r\nHost: shop\r\nUser-Agent: kube-probe/1.34\r\n\r\n")
		if err == nil && strings.Contains(got.body, fromPlaceholder) {
			return
		}
		if time.Since(began) > cluster.Patience {
			s.t.Fatalf("the holder never answered: %q, %v", got.body, err)
		}
	}
}

// post fails unless the application answers. The body of the answer is the address that it saw.
func (s *sleeper) post(bodyBytes int) (visit, error) {
	v, err := exchange(dial, clusterAddress(s.service, 80),
		fmt.Sprintf("POST /peer HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n\r\n%s", bodyBytes, strings.Repeat("x", bodyBytes)))
	if err == nil && v.status != http.StatusOK {
		err = fmt.Errorf("%d %q", v.status, v.body)
	}
	return v, err
}

// postLater returns a function that waits for the answer.
func (s *sleeper) postLater() func() visit {
	post := sync.OnceValues(func() (visit, error) { return s.post(0) })
	go func() {
		if _, err := post(); err != nil && s.t.Context().Err() == nil {
			s.t.Logf("a request failed: %v", err) // The test may never come to wait for it.
		}
	}()
	return func() visit {
		s.t.Helper()
		v, err := post()
		must(s.t, err)
		return v
	}
}

// firstSeen returns a function that waits for the time at which a watch first showed such an object.
func firstSeen[T any](t testing.TB, watcher watch.Interface, matches func(*T) bool) func() time.Time {
	seen := make(chan time.Time, 1)
	go func() {
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if object, ok := any(event.Object).(*T); ok && matches(object) {
				seen <- time.Now()
				return
			}
		}
	}()
	return sync.OnceValue(func() (at time.Time) {
		select {
		case at = <-seen:
		case <-time.After(cluster.Patience):
			t.Fatalf("a watch did not show the %T that was awaited", *new(T))
		}
		return at
	})
}

func (s *sleeper) whenScaled() func() time.Time {
	watcher, err := env.Clientset.AppsV1().Deployments(s.ns.Name).Watch(s.t.Context(), metav1.ListOptions{})
	must(s.t, err)
	return firstSeen(s.t, watcher, func(d *appsv1.Deployment) bool { return *d.Spec.Replicas > 0 })
}

func (s *sleeper) whenReady() func() time.Time { return s.whenPod(realPods, isReady) }

func (s *sleeper) whenPod(selector string, matches func(*corev1.Pod) bool) func() time.Time {
	watcher, err := env.Clientset.CoreV1().Pods(s.ns.Name).Watch(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	must(s.t, err)
	return firstSeen(s.t, watcher, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && matches(pod) })
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// wakeFigures are of one wake.
type wakeFigures struct {
	// scaled counts from the first client's first byte, and the others from when the real pod was seen ready.
	scaled, answered, lastRelayed time.Duration
	clients, lost                 int
}

// wake has clients arrive from the first until the holder has gone.
func (s *sleeper) wake() (f wakeFigures) {
	t, holder := s.t, s.awaitHolder()
	scaled, ready := s.whenScaled(), s.whenReady()
	awaitFirst := s.postLater()
	scaled()

	var (
		mutex       sync.Mutex
		lastRelayed time.Time
	)
	stop := arrive(t, func() error {
		v, err := s.post(0)
		mutex.Lock()
		defer mutex.Unlock()
		if v.body == holder.Status.PodIP && v.sent.After(lastRelayed) {
			lastRelayed = v.sent
		}
		return err
	})
	// This keeps the holder running, so that a request that passes it by shows something.
	session, err := dial(clusterAddress(s.service, databasePort))
	must(t, err)
	defer session.Close()
	must(t, query(session))
	first := awaitFirst()
	if first.body != holder.Status.PodIP {
		t.Errorf("the first client came from %s, and not from the holder", first.body)
	}

	kit.Eventually(t, "the holder to close its ports", func() error {
		if err := probeTCP(net.JoinHostPort(holder.Status.PodIP, "80")); !errors.Is(err, syscall.ECONNREFUSED) {
			return errors.Join(errors.New("not refused"), err)
		}
		return nil
	})
	for range 10 {
		if v, err := s.post(0); err != nil || v.body == holder.Status.PodIP {
			t.Errorf("a request to the application that is awake came from %q; error: %v", v.body, err)
		}
	}
	must(t, errors.Join(query(session), session.Close()))
	s.ns.AwaitGone(holder)

	f.clients, f.lost = stop()
	f.scaled, f.answered, f.lastRelayed = scaled().Sub(first.sent), first.firstByte.Sub(ready()), lastRelayed.Sub(ready())
	return f
}
