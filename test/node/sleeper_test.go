//go:build node

package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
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

// sleep returns the time from the write to the holder's first answer.
func (s *sleeper) sleep() time.Duration {
	awaitAnswer(s.t, s.service, 80, http.StatusOK, "")
	began := time.Now()
	s.ns.Patch(s.deployment, `{"spec":{"replicas":0}}`)
	s.awaitProbeAnswer()
	return time.Since(began)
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
		got, err := exchange(clusterAddress(s.service, 80), 100*time.Millisecond, "GET / HTTP/1.1\r\nHost: shop\r\nUser-Agent: kube-probe/1.34\r\n\r\n")
		if err == nil && strings.Contains(got.body, fromPlaceholder) {
			return
		}
		if time.Since(began) > cluster.Patience {
			s.t.Fatalf("the holder never answered: %q, %v", got.body, err)
		}
	}
}

// visit is one request on a connection of its own.
type visit struct {
	sent, firstByte time.Time
	status          int
	body            string
}

// lostSYN is under the second after which the kernel would send one again, and hide the loss.
const lostSYN = 900 * time.Millisecond

func exchange(address string, dialTimeout time.Duration, request string) (v visit, err error) {
	conn, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return v, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(cluster.Patience))
	v.sent = time.Now()
	if _, err := io.WriteString(conn, request); err != nil {
		return v, err
	}
	reader := bufio.NewReader(conn)
	_, _ = reader.Peek(1)
	v.firstByte = time.Now()
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return v, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.status, v.body = response.StatusCode, string(body)
	return v, err
}

// post fails unless the application answers. The body of the answer is the address that it saw.
func (s *sleeper) post(bodyBytes int) (visit, error) {
	v, err := exchange(clusterAddress(s.service, 80), lostSYN,
		fmt.Sprintf("POST /peer HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n\r\n%s", bodyBytes, strings.Repeat("x", bodyBytes)))
	if err == nil && v.status != http.StatusOK {
		err = fmt.Errorf("%d %q", v.status, v.body)
	}
	return v, err
}

// postLater returns a function that waits for the answer.
func (s *sleeper) postLater() func() visit {
	post := sync.OnceValues(func() (visit, error) { return s.post(0) })
	go post() //nolint:errcheck // the second call returns it
	return func() visit {
		s.t.Helper()
		v, err := post()
		must(s.t, err)
		return v
	}
}

// probeTCP connects and hangs up, which wakes nothing.
func probeTCP(address string) error {
	conn, err := net.DialTimeout("tcp", address, lostSYN)
	if err != nil {
		return err
	}
	return conn.Close()
}

// query has the database echo a line.
func query(conn net.Conn) error {
	const line = "select 1\n"
	_ = conn.SetDeadline(time.Now().Add(cluster.Patience))
	if _, err := io.WriteString(conn, line); err != nil {
		return err
	}
	got, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && got != line {
		err = fmt.Errorf("got %q", got)
	}
	return err
}

func queryOnce(service *corev1.Service) error {
	conn, err := net.DialTimeout("tcp", clusterAddress(service, databasePort), lostSYN)
	if err != nil {
		return err
	}
	return errors.Join(query(conn), conn.Close())
}

// arrive starts a client every 50 ms. stop waits for them all, and fails the test if one was lost.
func arrive(t testing.TB, client func() error) (stop func() (clients, lost int)) {
	arriving, cancel := context.WithCancel(t.Context())
	var (
		running sync.WaitGroup
		mutex   sync.Mutex
		results []error
	)
	running.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); arriving.Err() == nil; <-tick {
			running.Go(func() {
				err := client()
				mutex.Lock()
				defer mutex.Unlock()
				results = append(results, err)
			})
		}
	})
	return func() (clients, lost int) {
		t.Helper()
		cancel()
		running.Wait()
		clients, failures := len(results), slices.DeleteFunc(results, func(err error) bool { return err == nil })
		if len(failures) > 0 {
			t.Errorf("%d of %d connections were lost, the first with: %v", len(failures), clients, failures[0])
		}
		return clients, len(failures)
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

func (s *sleeper) whenReady() func() time.Time {
	watcher, err := env.Clientset.CoreV1().Pods(s.ns.Name).Watch(s.t.Context(), metav1.ListOptions{LabelSelector: realPods})
	must(s.t, err)
	return firstSeen(s.t, watcher, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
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
	session, err := net.DialTimeout("tcp", clusterAddress(s.service, databasePort), lostSYN)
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
