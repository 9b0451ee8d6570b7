//go:build node

package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// period is the least that sleep-after takes.
const period = 10 * time.Second

// shop is the chart in config/samples/shop, in a namespace of its own.
type shop struct {
	t  testing.TB
	ns *kit.Namespace
	// counts has the replicas of each workload while it is awake.
	counts             map[string]int32
	traefik, clusterIP route
	ordered            []string
}

// prepareShop makes the namespace, and a volume for the claim.
func prepareShop(t testing.TB) *shop {
	ns := newNamespace(t)
	must(t, addVolume(t.Context(), ns.Name, &corev1.ObjectReference{Namespace: ns.Name, Name: "data-shop-postgres-0"}))
	return &shop{t: t, ns: ns, counts: map[string]int32{"shop-web": 2, "shop-api": 2, "shop-worker": 1, "shop-redis": 1, "shop-postgres": 1}}
}

func (s *shop) install(args ...string) *shop {
	_, err := env.Exec(s.t.Context(), "", programs[toolchain.Helm],
		append([]string{"install", "shop", filepath.Join(root, "config", "samples", "shop"), "--namespace=" + s.ns.Name, "--wait"}, args...)...)
	must(s.t, err)
	s.awaitInstalled()
	return s
}

func (s *shop) awaitInstalled() {
	s.traefik = route{name: "traefik", address: traefikAddress, host: "shop." + s.ns.Name + ".example.com"}
	s.clusterIP = route{name: "cluster-ip", address: clusterAddress(s.ns.Service("shop-web"), 80), host: "shop"}
	s.awaitAwake()
	for _, r := range []route{s.traefik, s.clusterIP} {
		kit.Eventually(s.t, "the shop to answer", func() error {
			_, err := r.expect(dialAsProbe, r.request(http.MethodGet, "/api/status", visitorAgent, 0), http.StatusOK)
			return err
		})
	}
}

func runCLI(t testing.TB, args ...string) string {
	t.Helper()
	out, err := env.Exec(t.Context(), "", productBinary(), args...)
	must(t, err)
	return out.Stdout
}

// hasState compares the workloads' counts, their ready pods and the CronJob with what is wanted.
func (s *shop) hasState(counts map[string]int32, suspended bool) error {
	var (
		deployments appsv1.DeploymentList
		set         appsv1.StatefulSet
		cron        batchv1.CronJob
	)
	ctx, c := s.t.Context(), s.ns.Client
	if err := errors.Join(c.List(ctx, &deployments), c.Get(ctx, client.ObjectKey{Name: "shop-postgres"}, &set), c.Get(ctx, client.ObjectKey{Name: "shop-report"}, &cron)); err != nil {
		return err
	}
	wanted, ready := map[string]int32{set.Name: *set.Spec.Replicas}, map[string]int32{set.Name: set.Status.ReadyReplicas}
	for _, d := range deployments.Items {
		wanted[d.Name], ready[d.Name] = *d.Spec.Replicas, d.Status.ReadyReplicas
	}
	if !maps.Equal(wanted, counts) || !maps.Equal(ready, counts) || *cron.Spec.Suspend != suspended {
		return fmt.Errorf("%s has the counts %v, of which %v are ready, and suspend is %t", s.ns.Name, wanted, ready, *cron.Spec.Suspend)
	}
	return nil
}

func (s *shop) awaitAwake() {
	s.t.Helper()
	kit.Eventually(s.t, "the shop to be awake", func() error { return s.hasState(s.counts, false) })
}

// runningPods has those that are terminating too, but not those of Jobs that have finished.
func (s *shop) runningPods() []corev1.Pod {
	var pods corev1.PodList
	must(s.t, s.ns.Client.List(s.t.Context(), &pods, client.MatchingFields{"status.phase": string(corev1.PodRunning)}))
	return pods.Items
}

// awaitAsleep waits until only the holder runs.
func (s *shop) awaitAsleep() {
	s.t.Helper()
	zeros := map[string]int32{}
	for name := range s.counts {
		zeros[name] = 0
	}
	kit.Eventually(s.t, "the shop to be asleep", func() error {
		if err := s.hasState(zeros, true); err != nil {
			return err
		}
		if pods, holders := s.runningPods(), s.ns.Holders(); len(pods) != 1 || len(holders) != 1 || pods[0].UID != holders[0].UID {
			return fmt.Errorf("%v are running", kit.Names(pods))
		}
		return nil
	})
}

// worker returns the Deployment that has no Service, which only a sleep or a wake of the namespace changes.
func (s *shop) worker() *appsv1.Deployment {
	var worker appsv1.Deployment
	must(s.t, s.ns.Client.Get(s.t.Context(), client.ObjectKey{Name: "shop-worker"}, &worker))
	return &worker
}

// whenStopped returns a function that waits for the time at which a watch first showed the worker at zero.
func (s *shop) whenStopped() func() time.Time {
	watcher, err := env.Clientset.AppsV1().Deployments(s.ns.Name).Watch(s.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=shop-worker"})
	must(s.t, err)
	return firstSeen(s.t, watcher, func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 0 })
}

// order queues a job through Traefik.
func (s *shop) order() (visit, error) {
	item := "item-" + strconv.Itoa(len(s.ordered))
	form := "item=" + item
	v, err := s.traefik.expect(dial, s.traefik.request(http.MethodPost, "/api/orders", visitorAgent, len(form))+form, http.StatusAccepted)
	if err == nil {
		s.ordered = append(s.ordered, item)
	}
	return v, err
}

// awaitRows waits until the database has one row for each order, and returns when the last was
// written. It asks the pod, and not a Service, so that it visits nothing.
func (s *shop) awaitRows() (written time.Time) {
	s.t.Helper()
	dir, err := postgresDir()
	must(s.t, err)
	address := s.ns.AwaitReadyPods("app.kubernetes.io/component=postgres", 1)[0].Status.PodIP
	kit.Eventually(s.t, "the worker to write the orders", func() error {
		out, err := env.Exec(s.t.Context(), "", dir+"/bin/psql", "--no-psqlrc", "--no-align", "--tuples-only", "postgres://postgres:change-me@"+address,
			"--command=select json_build_object('items', json_agg(item order by id), 'last', max(written)) from orders")
		if err != nil {
			return err
		}
		var rows struct {
			Items []string
			Last  time.Time
		}
		must(s.t, json.Unmarshal([]byte(out.Stdout), &rows))
		if written = rows.Last; !slices.Equal(rows.Items, s.ordered) {
			return fmt.Errorf("it has %v, want %v", rows.Items, s.ordered)
		}
		return nil
	})
	return written
}

// browse makes a request that passes through the front end, the API and Redis. It reports
// whether the front end saw it come from a pod, which is the holder.
func (r route) browse() (v visit, relayed bool, err error) {
	if v, err = r.expect(dial, r.request(http.MethodGet, "/api/status", visitorAgent, 0), http.StatusOK); err != nil {
		return v, false, err
	}
	var status struct{ Client string }
	err = json.Unmarshal([]byte(v.body), &status)
	return v, !slices.Contains(nodeAddresses, status.Client), err
}

// underVisits starts a visitor every 50 ms, by each route in turn. stop fails the test if one was lost.
func (s *shop) underVisits() (stop func() (clients, lost int)) {
	var turn atomic.Int64
	return arrive(s.t, func() error {
		_, _, err := []route{s.traefik, s.clusterIP}[turn.Add(1)%2].browse()
		return err
	})
}

// underProbes is underVisits for all that is no visit: a load balancer, a monitor and a TCP probe.
func (s *shop) underProbes() (stop func() (clients, lost int)) {
	monitor := func(r route) error {
		v, err := r.expect(dial, r.request(http.MethodGet, "/api/status", "Blackbox Exporter/0.27.0", 0), http.StatusOK)
		if v.status == http.StatusServiceUnavailable && strings.Contains(v.body, fromPlaceholder) {
			return nil
		}
		return err
	}
	connect := func(r route) error {
		conn, err := dial(r.address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	var turn atomic.Int64
	return arrive(s.t, func() error {
		n := turn.Add(1)
		return []func(route) error{route.checkHealth, monitor, connect}[n%3]([]route{s.traefik, s.clusterIP}[n%2])
	})
}

// runCronJob starts it now, since its schedule is longer than a period, and waits for its end.
func (s *shop) runCronJob() {
	s.t.Helper()
	name := fmt.Sprintf("report-%d", time.Now().UnixMilli())
	s.ns.Kubectl("", "create", "job", name, "--from=cronjob/shop-report")
	s.ns.Kubectl("", "wait", "job/"+name, "--for=condition=Complete", "--timeout=2m")
}

// stayed is what a visitor saw of a shop that was awake.
type stayed struct {
	requests, relayed, lost int
	// waits has the time to the first byte of requests that were "relayed", and "direct".
	waits timings
}

// visitFor sends a request every 50 ms. It fails the test if one is lost, if the namespace
// goes to sleep, or if no request passes through the holder.
func (s *shop) visitFor(r route, d time.Duration) stayed {
	s.t.Helper()
	before, waits := s.worker().Generation, make(chan timings, 1)
	waits <- timings{}
	stop := arrive(s.t, func() error {
		v, relayed, err := r.browse()
		if err == nil {
			all := <-waits
			all.add(map[bool]string{true: "relayed", false: "direct"}[relayed], v.firstByte.Sub(v.sent))
			waits <- all
		}
		return err
	})
	time.Sleep(d) // That nothing happens is no condition to wait on.
	requests, lost := stop()
	got := stayed{requests: requests, lost: lost, waits: <-waits}
	if got.relayed = len(got.waits["relayed"]); got.relayed == 0 {
		s.t.Errorf("by %s, none of %d requests passed through the holder", r.name, requests)
	}
	if worker := s.worker(); worker.Generation != before {
		s.t.Errorf("it went to sleep under a visitor by %s: %v", r.name, worker.Annotations)
	}
	return got
}
