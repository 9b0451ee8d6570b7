package workloads

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// The simulated node runs nothing, so these tests make a holder's calls themselves.
// test/clients and test/node run the real one.

const (
	wakeAudience = "servicepods.io/wake"
	wakeCall     = `{"wake":true,"holding":true}`
)

var wakes = kit.Annotation(kit.CreationPolicy, "OnDemand")

// tokenOf returns what the kubelet would project into the pod, for this audience.
func tokenOf(t *testing.T, pod *corev1.Pod, audiences ...string) string {
	t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: audiences, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	token, err := env.Clientset.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(t.Context(), pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	must(t, err)
	return token.Status.Token
}

// wakeAnswer is spelled out, since holders of other releases read it.
type wakeAnswer struct {
	Status   int
	Backends []wakeBackend `json:"backends"`
}

type wakeBackend struct {
	Addresses  []string       `json:"addresses"`
	NamedPorts map[string]int `json:"namedPorts"`
}

func sendTo(t *testing.T, replica *cluster.Controller, method, path, token, body string) wakeAnswer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+replica.WakeAddress+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer := wakeAnswer{Status: response.StatusCode}
	if answer.Status == http.StatusOK {
		must(t, json.NewDecoder(response.Body).Decode(&answer))
	}
	return answer
}

// awaitAnswer repeats a call, as a holder does, until it gets this status and this many backends.
func awaitAnswer(t *testing.T, replica *cluster.Controller, token, body string, status, backends int) (answer wakeAnswer) {
	t.Helper()
	kit.Eventually(t, "the listener's answer", func() error {
		if answer = sendTo(t, replica, http.MethodPost, "/wake", token, body); answer.Status != status || len(answer.Backends) != backends {
			return fmt.Errorf("it is %+v", answer)
		}
		return nil
	})
	return answer
}

// sleepingShop returns a Deployment at zero, and the token of its Service's holder.
func sleepingShop(t *testing.T, ns *kit.Namespace) (deployment client.Object, token string) {
	t.Helper()
	d := kit.Deployment("shop", "app=shop", 0)
	d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 3000}, {Name: "dns", ContainerPort: 53, Protocol: "UDP"}}
	ns.Create(d, kit.Service("shop", "app=shop", wakes))
	ns.AwaitServing("shop", metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
	ns.AwaitBacked("shop", metav1.ConditionTrue, "Placeholder")
	return d, tokenOf(t, ns.AwaitOurPod("shop"), wakeAudience)
}

func TestACallWakesTheWorkloadOnAnyReplica(t *testing.T) {
	follower := env.StartController(t, cluster.ControllerOptions{Args: quick})
	ns := env.Namespace(t)
	deployment, token := sleepingShop(t, ns)
	ns.Annotate(deployment, "servicepods.io/wake-replicas", "2")
	// It goes on relaying after it is deleted.
	first := ns.AwaitOurPod("shop")
	ns.Annotate(first, cluster.SimulateKey, string(cluster.StuckTerminating))
	ns.Create(kit.Pod("stranger", "app=other"))
	ns.Settle()

	awaitAnswer(t, follower, token, `{}`, http.StatusOK, 0)
	awaitAnswer(t, follower, token, `{"holding":true}`, http.StatusOK, 0)
	ns.AssertCount(deployment, "0")

	answer := awaitAnswer(t, follower, token, wakeCall, http.StatusOK, 2)
	ns.AssertCount(deployment, "2")
	ns.AwaitServing("shop", metav1.ConditionTrue, "ExistingPods")
	var want []wakeBackend
	for _, pod := range ns.AwaitReadyPods("app=shop", 2) {
		want = append(want, wakeBackend{[]string{pod.Status.PodIP}, map[string]int{"http": 3000}})
	}
	for _, backends := range [][]wakeBackend{want, answer.Backends} {
		slices.SortFunc(backends, func(a, b wakeBackend) int { return slices.Compare(a.Addresses, b.Addresses) })
	}
	if diff := cmp.Diff(want, answer.Backends); diff != "" {
		t.Errorf("the backends (-want +got):\n%s", diff)
	}
	awaitAnswer(t, env.Controller, token, `{"holding":true}`, http.StatusOK, 2)
	ns.AwaitEvent("shop", "Normal ScaledUp", "Deployment shop to 2")
	metrics, err := follower.Metrics(t.Context())
	if err != nil || metrics.Sum("servicepods_workloads_woken_total") != 1 {
		t.Errorf("the follower did not count one wake (%v)", err)
	}

	// A person's count stands, and the next sleep does not wait for the last holder to end.
	ns.Patch(deployment, `{"spec":{"replicas":1}}`)
	awaitAnswer(t, env.Controller, token, wakeCall, http.StatusOK, 1)
	ns.AssertCount(deployment, "1")
	ns.Patch(deployment, `{"spec":{"replicas":0}}`)
	if second := ns.AwaitOurPod("shop"); second.Name == first.Name {
		t.Errorf("both holders are named %s", first.Name)
	}
}

func TestTheListenerServesOnlyALiveHolder(t *testing.T) {
	t.Parallel()
	ns, elsewhere := env.Namespace(t), env.Namespace(t)
	deployment, token := sleepingShop(t, ns)
	holder, bystander := ns.AwaitOurPod("shop"), kit.Pod("bystander", "app=other", kit.Annotation(kit.CreatedFor, "shop"))
	ns.Create(bystander, kit.Service("plain", "app=plain"))
	unbound, err := env.Clientset.CoreV1().ServiceAccounts(ns.Name).CreateToken(t.Context(), "default",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{wakeAudience}}}, metav1.CreateOptions{})
	must(t, err)
	plain := tokenOf(t, ns.AwaitOurPod("plain"), wakeAudience)
	forged := token[:strings.LastIndex(token, ".")] + plain[strings.LastIndex(plain, "."):]

	for name, c := range map[string]struct {
		method, path, token, body string
		want                      int
	}{
		"no token":                  {"POST", "/wake", "", wakeCall, 403},
		"no JWT":                    {"POST", "/wake", "a.b.c", wakeCall, 403},
		"a forged signature":        {"POST", "/wake", forged, wakeCall, 403},
		"the API server's audience": {"POST", "/wake", tokenOf(t, holder), wakeCall, 403},
		"a token of no pod":         {"POST", "/wake", unbound.Status.Token, wakeCall, 403},
		"another pod's token":       {"POST", "/wake", tokenOf(t, bystander, wakeAudience), wakeCall, 403},
		"another method":            {"GET", "/wake", token, wakeCall, 400},
		"another path":              {"POST", "/metrics", token, wakeCall, 400},
		"no JSON":                   {"POST", "/wake", token, "wake", 400},
		"a long body":               {"POST", "/wake", token, strings.Repeat(" ", 1000) + wakeCall, 400},
		"a long header":             {"POST", "/wake", token + strings.Repeat("x", 20_000), wakeCall, 431},
	} {
		if got := sendTo(t, env.Controller, c.method, c.path, c.token, c.body).Status; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
	// Another Service's placeholder is served, for that Service alone.
	theirs, theirToken := sleepingShop(t, elsewhere)
	awaitAnswer(t, env.Controller, plain, `{"wake":true,"service":"shop"}`, http.StatusOK, 0)
	awaitAnswer(t, env.Controller, theirToken, fmt.Sprintf(`{"wake":true,"namespace":%q}`, ns.Name), http.StatusOK, 0)
	elsewhere.AwaitCount(theirs, "1")

	// A token that was good ends with its pod, though a successor has the same name.
	awaitAnswer(t, env.Controller, token, `{}`, http.StatusOK, 0)
	ns.Delete(bystander)
	ns.Delete(holder)
	ns.AwaitGone(holder)
	ns.AwaitOurPod("shop")
	awaitAnswer(t, env.Controller, token, `{}`, http.StatusForbidden, 0)
	awaitAnswer(t, env.Controller, token, wakeCall, http.StatusForbidden, 0)
	ns.AssertCount(deployment, "0")
}

// behindProxy returns a replica that does not lead, and the proxy that its requests go through.
func behindProxy(t *testing.T) (*cluster.Controller, *proxy.Proxy) {
	t.Helper()
	via, err := env.NewProxy()
	must(t, err)
	return env.StartController(t, cluster.ControllerOptions{Args: quick, Via: via}), via
}

func TestAFloodIsRefusedAndLocksNobodyOut(t *testing.T) {
	replica, via := behindProxy(t)
	ns := env.Namespace(t)
	deployment, token := sleepingShop(t, ns)
	awaitAnswer(t, replica, token, `{}`, http.StatusOK, 0)
	flood := func(token func(int) string) (refused int) {
		for i := range 1000 {
			if sendTo(t, replica, http.MethodPost, "/wake", token(i), `{}`).Status == http.StatusTooManyRequests {
				refused++
			}
		}
		return refused
	}

	earlier := len(via.Requests())
	limited := flood(func(i int) string { return fmt.Sprint(token, i) })
	reviews := slices.DeleteFunc(via.Requests()[earlier:], func(r proxy.Request) bool { return r.Resource != "tokenreviews" })
	if limited == 0 || len(reviews) != 1000-limited {
		t.Errorf("of 1,000 forged tokens, %d were over the limit and %d were reviewed", limited, len(reviews))
	}
	if got := sendTo(t, replica, http.MethodPost, "/wake", token, `{}`).Status; got != http.StatusOK {
		t.Errorf("after the flood, the holder gets %d", got)
	}
	if flood(func(int) string { return token }) == 0 {
		t.Error("a holder's own calls are not limited")
	}

	// Connections that say nothing are closed, and those from another address go on being served.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	var idle []net.Conn
	for range 100 {
		conn, err := dialer.DialContext(t.Context(), "tcp", replica.WakeAddress)
		must(t, err)
		defer conn.Close()
		idle = append(idle, conn)
	}
	ns.AssertCount(deployment, "0")
	awaitAnswer(t, replica, token, `{"wake":true}`, http.StatusOK, 0)
	ns.AwaitCount(deployment, "1")
	for _, conn := range idle {
		_, _ = io.Copy(io.Discard, conn) // It returns once the listener has closed it.
	}
}

func TestAStaleReplicaWakesNothing(t *testing.T) {
	replica, via := behindProxy(t)
	for resource, revoke := range map[string]func(*kit.Namespace){
		"services": func(ns *kit.Namespace) { ns.Annotate(kit.Service("shop", ""), kit.Restricted, "true") },
		"namespaces": func(ns *kit.Namespace) {
			ns.Patch(ns.Object(), `{"metadata":{"labels":{"servicepods.io/enabled":"false"}}}`)
		},
	} {
		ns := env.Namespace(t)
		deployment, token := sleepingShop(t, ns)
		awaitAnswer(t, replica, token, `{}`, http.StatusOK, 0)
		release := via.HoldWatches(resource, "pods")
		revoke(ns)
		awaitAnswer(t, replica, token, wakeCall, http.StatusServiceUnavailable, 0)
		release()
		ns.AssertCount(deployment, "0")
	}
}

// awaitRefusal waits for the API server to notice a new webhook.
func awaitRefusal(t *testing.T, dryRun func() error) {
	t.Helper()
	kit.Eventually(t, "the webhook to refuse", func() error {
		if dryRun() == nil {
			return errors.New("it admits")
		}
		return nil
	})
}

func TestWhatKeepsAWakeFromWorkingIsSaid(t *testing.T) {
	t.Parallel()
	blocked := func(ns *kit.Namespace, cause string) {
		ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", cause)
	}
	for name, run := range map[string]func(*testing.T, *kit.Namespace, string){
		"two workloads": func(t *testing.T, ns *kit.Namespace, token string) {
			canary := kit.Deployment("canary", "app=shop,track=canary", 0)
			ns.Create(canary)
			ns.AwaitServing("shop", metav1.ConditionFalse, "WakeAmbiguous", "Deployment canary, Deployment shop")
			awaitAnswer(t, env.Controller, token, wakeCall, http.StatusOK, 0)
			ns.AssertCount(canary, "0")
			second := manifestOf(t, kit.Service("second", "app=shop", wakes))
			wantText(t, ns.Kubectl(second, "create", "--dry-run=server", "-f", "-").Stderr, "second: WakeAmbiguous: several workloads match")
			binary, err := env.Product()
			must(t, err)
			planned, _ := env.Exec(t.Context(), second, binary, "plan", "-n", ns.Name, "-f", "-") // It exits with 1, for the change.
			wantText(t, planned.Stderr, "second: WakeAmbiguous")
			wantText(t, printed(t, ns, "", "status"), "shop: WakeAmbiguous")
		},
		"a budget": func(_ *testing.T, ns *kit.Namespace, _ string) {
			ns.Create(kit.Budget("quorum", "app=shop"))
			blocked(ns, "PodDisruptionBudget quorum")
		},
		"another Service": func(_ *testing.T, ns *kit.Namespace, _ string) {
			ns.Create(kit.Service("metrics", "app=shop"))
			blocked(ns, "Service metrics")
		},
		"a refused holder": func(t *testing.T, ns *kit.Namespace, _ string) {
			ns.Webhook(kit.Webhook{Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Create}, Handle: kit.Deny("no pods")})
			awaitRefusal(t, func() error { return ns.Client.Create(t.Context(), kit.Pod("probe", ""), client.DryRunAll) })
			ns.Delete(ns.AwaitOurPod("shop"))
			blocked(ns, "no pods")
			wantText(t, printed(t, ns, "", "status"), "shop: WakeBlocked")
		},
		"a holder that cannot call": func(_ *testing.T, ns *kit.Namespace, _ string) {
			ns.Annotate(ns.AwaitOurPod("shop"), cluster.SimulateKey, string(cluster.Unready))
			blocked(ns, "cannot reach the controller")
		},
		"a holder that cannot relay": func(t *testing.T, ns *kit.Namespace, token string) {
			awaitAnswer(t, env.Controller, token, `{"relayFailed":true}`, http.StatusOK, 0)
			ns.AwaitEvent("shop", "Warning WakeBlocked", "NetworkPolicy")
		},
		"a refused write": func(t *testing.T, ns *kit.Namespace, token string) {
			ns.Webhook(kit.Webhook{Group: "apps", Resource: "deployments", Operations: []admissionv1.OperationType{admissionv1.Update}, Handle: kit.Deny("frozen")})
			awaitRefusal(t, func() error {
				return ns.Client.Update(t.Context(), kit.Deployment("shop", "app=shop", 1), client.DryRunAll)
			})
			awaitAnswer(t, env.Controller, token, wakeCall, http.StatusServiceUnavailable, 0)
			ns.AwaitEvent("shop", "Warning WakeBlocked", "frozen")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			deployment, token := sleepingShop(t, ns)
			run(t, ns, token)
			ns.AssertCount(deployment, "0")
		})
	}
}

func TestADatabaseWithAHeadlessServiceWakes(t *testing.T) {
	t.Parallel()
	for name, onNamespace := range map[string][]kit.Option{"both are on demand": {wakes}, "only the ordinary one is": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, onNamespace...)
			set, peers, db := dbSet(0), kit.Service("peers", "app=db"), kit.Service("db", "app=db", wakes)
			peers.Spec.ClusterIP, peers.Spec.Ports, db.Spec.Ports = corev1.ClusterIPNone, []corev1.ServicePort{{Port: 5432}}, []corev1.ServicePort{{Port: 5432}}
			ns.Create(set, peers, db)
			ns.AwaitServing("db", metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
			awaitAnswer(t, env.Controller, tokenOf(t, ns.AwaitOurPod("db"), wakeAudience), `{"wake":true}`, http.StatusOK, 0)
			ns.AwaitCount(set, "1")
			ns.AwaitServing("db", metav1.ConditionTrue, "ExistingPods")
			ns.AwaitReadyPods("app=db", 1)
		})
	}
}

func TestAStrangerCostsNoReviewAndATokenOpensNothingElse(t *testing.T) {
	replica, via := behindProxy(t)
	ns := env.Namespace(t)
	stranger := kit.Pod("stranger", "app=other")
	ns.Create(stranger)
	_, token := sleepingShop(t, ns)
	awaitAnswer(t, replica, token, `{}`, http.StatusOK, 0) // so the cache has both pods
	refusals := func() float64 {
		metrics, err := replica.Metrics(t.Context())
		must(t, err)
		return metrics.Sum("servicepods_wake_calls_total", `code="403"`)
	}

	before, earlier := refusals(), len(via.Requests())
	status := sendTo(t, replica, http.MethodPost, "/wake", tokenOf(t, stranger, wakeAudience), wakeCall).Status
	reviewed := slices.ContainsFunc(via.Requests()[earlier:], func(r proxy.Request) bool { return r.Resource == "tokenreviews" })
	if counted := refusals() - before; status != http.StatusForbidden || reviewed || counted != 1 {
		t.Errorf("got %d, reviewed: %t, counted %v times", status, reviewed, counted)
	}

	config := rest.AnonymousClientConfig(env.Config)
	config.BearerToken = token
	asHolder, err := kubernetes.NewForConfig(config)
	must(t, err)
	if _, err := asHolder.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("the API server answers %v to a holder's token", err)
	}
}
