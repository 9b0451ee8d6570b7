//go:build node

package node

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/node/sandbox"
)

func TestOnDemand(t *testing.T) {
	installOnDemand(t)
	t.Run("drain", drain) // alone, since it looks at every holder on the node
	t.Run("charts", charts)
	t.Run("NetworkPolicy", networkPolicies)
	t.Run("faults", faults)
}

func charts(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"a budget":                      budget,
		"a StatefulSet that is woken":   func(t *testing.T) { slowStatefulSet(t, func(*sleeper) {}) },
		"a StatefulSet scaled by hand":  func(t *testing.T) { slowStatefulSet(t, scaleByHand) },
		"PostgreSQL by a member's name": postgresByMemberName,
		"a quota of one pod":            quotaOfOnePod,
		"logs and exec":                 logsAndExec,
		"status --probe":                probes,
		"what is not a visit":           notVisits,
		"the namespace is deleted":      namespaceDeletedWhileHolding,
	})
}

// together runs all the tests at once. t.Parallel would run one a core, and these mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// drain passes none of the flags that kubectl wants for a pod with no controller, or with local data.
func drain(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage), kit.Budget("shop", "app=shop"))
	holder := s.awaitAsleep()
	out := s.ns.Kubectl("", "drain", holder.Spec.NodeName, "--dry-run=server", "--pod-selector="+holderPods, "--timeout=1m")
	if want := "evicting pod " + s.ns.Name + "/" + holder.Name; !strings.Contains(out.Stdout, want) {
		t.Errorf("want %q in:\n%s%s", want, out.Stdout, out.Stderr)
	}
}

// budget goes round twice, so that one holder joins, leaves and joins again.
func budget(t *testing.T) {
	pdb := kit.Budget("shop", "app=shop")
	s := newSleeper(t, shopDeployment(appImage), pdb).behindTraefik()
	holder := s.awaitAsleep()
	for _, r := range s.routes {
		s.scale(0)
		s.awaitAsleep()
		s.ns.AwaitServing("shop", metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
		if first := r.postLater(t)(); first.body != holder.Status.PodIP {
			t.Errorf("the request that woke it by %s came from %s, and not from the holder", r.name, first.body)
		}
		stop := s.underTraffic(visitOnce)
		s.awaitAwake()
		stop()
		kit.Eventually(t, "the budget to allow a disruption", func() error {
			var now policyv1.PodDisruptionBudget
			must(t, s.ns.Client.Get(t.Context(), client.ObjectKeyFromObject(pdb), &now))
			if got := now.Status; got.ExpectedPods != 1 || got.CurrentHealthy != 1 || got.DisruptionsAllowed != 1 {
				return fmt.Errorf("%+v", got)
			}
			return nil
		})
	}
	s.ns.AssertKept(holder)
}

// slowStatefulSet has clients come all through a start of over 5 s, in which the
// headless Service has a member and the ordinary one has no ready endpoint.
func slowStatefulSet(t *testing.T, beforeClients func(*sleeper)) {
	s := newStatefulSleeper(t, slowImage).behindTraefik()
	s.awaitAsleep()
	beforeClients(s)
	stop := s.underTraffic(visitOnce)
	s.awaitAwake()
	clients, lost := stop()
	t.Logf("%d connections, %d lost", clients, lost)
}

func scaleByHand(s *sleeper) {
	s.scale(1)
	s.awaitScaled()
}

// postgresByMemberName keeps a transaction open from the wake until the holder has left.
func postgresByMemberName(t *testing.T) {
	s, member := sleepingPostgres(t)
	holder := s.awaitJoined()
	waker := startPsql(t, member)
	must(t, waker.expect("begin; create table orders as select 42 as id; "+selectClient, holder.Status.PodIP))

	awaitResolved(t, member, s.ns.AwaitReadyPods(realPods, 1)[0].Status.PodIP)
	s.ns.AwaitUnjoined(s.service.Name)
	must(t, waker.expect("commit; "+selectClient, holder.Status.PodIP))
	next := startPsql(t, member)
	must(t, next.expect(fmt.Sprintf("select id from orders where inet_client_addr() <> '%s';", holder.Status.PodIP), "42"))
	must(t, errors.Join(waker.close(), next.close()))
}

func quotaOfOnePod(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "one"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
	})
	holder := s.awaitAsleep()
	began := time.Now()
	held := later(func() (visit, error) { return s.clusterIP().post(0) })
	s.ns.AwaitGone(holder)
	if v, err := held(); v.status != http.StatusServiceUnavailable {
		t.Errorf("the request that was held got no 503: %v", err)
	}
	s.awaitAwake()
	t.Logf("awake after %s", time.Since(began).Round(100*time.Millisecond))

	s.scale(0)
	s.awaitAsleep()
}

// logsAndExec asks while the application is unready, since kubectl prefers a pod that is ready, as the holder is.
func logsAndExec(t *testing.T) {
	s := newSleeper(t, shopDeployment(unreadyImage))
	s.awaitAsleep()
	if out, err := env.Kubectl(t.Context(), "logs", "--namespace="+s.ns.Name, "deployment/shop", "--pod-running-timeout=1s"); err == nil || !strings.Contains(out.Stderr, "timed out") {
		t.Errorf("kubectl found a pod of a Deployment at zero: %q, %v", out.Stdout, err)
	}

	awaitAnswer := s.clusterIP().postLater(t)
	setReady(t, s.ns, http.MethodDelete) // returns once it runs
	for _, target := range []string{"deployment/shop", "service/shop"} {
		if got := s.ns.Kubectl("", "logs", target).Stdout; !strings.Contains(got, "app has started") {
			t.Errorf("the log of %s is not the application's:\n%s", target, got)
		}
		s.ns.Kubectl("", "exec", target, "--", "/app", "-help") // The holder's image has no such file.
	}
	s.makeReady()
	awaitAnswer()
}

func notVisits(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage)).behindTraefik()
	s.ns.Annotate(s.service, kit.WakeIgnore, "/healthz")
	s.awaitAsleep()
	for _, r := range s.routes {
		for _, c := range []struct {
			path, agent string
			status      int
		}{
			{"/", "GoogleHC/1.0", http.StatusOK},
			{"/", "ELB-HealthChecker/2.0", http.StatusOK},
			{"/healthz", "Go-http-client/1.1", http.StatusOK},
			{"/", "Slackbot-LinkExpanding 1.0", http.StatusServiceUnavailable},
			{"/metrics", "Prometheus/3.5.0", http.StatusServiceUnavailable},
		} {
			if _, err := r.expect(dial, r.request(http.MethodGet, c.path, c.agent, 0), c.status); err != nil {
				t.Errorf("%s from %s: %v", c.path, c.agent, err)
			}
		}
	}
	silent, err := dial(s.clusterIP().address)
	must(t, err)
	must(t, silent.SetDeadline(time.Now().Add(5*time.Second)))
	if _, err := silent.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a silent connection was not left to wait: %v", err)
	}
	must(t, silent.Close())
	s.assertAtZero()

	must(t, visitOnce(s.clusterIP()))
	s.ns.AwaitEvent("shop", "ScaledUp", visitorAgent, sandbox.Address)
}

func namespaceDeletedWhileHolding(t *testing.T) {
	s := newSleeper(t, shopDeployment(unreadyImage))
	s.awaitAsleep()
	held := later(func() (visit, error) { return s.clusterIP().post(0) })
	s.awaitScaled()
	began := time.Now()
	s.ns.Delete(s.ns.Object())
	s.ns.AwaitGone(s.ns.Object())
	t.Logf("gone after %s", time.Since(began).Round(100*time.Millisecond))
	if v, err := held(); v.status != http.StatusServiceUnavailable {
		t.Errorf("the request that was held got no 503: %v", err)
	}
}
