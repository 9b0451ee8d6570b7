package workloads

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

const (
	postRoutes, postVisit = "POST /routes", "POST /visit"
	visitShop             = `{"service":"shop"}`
)

func statusOf(t *testing.T, replica *cluster.Controller, line, token, body string) int {
	t.Helper()
	status, err := kit.CallListener(t.Context(), replica, line, token, body, nil)
	must(t, err)
	return status
}

// behindProxy returns a replica that does not lead, and the proxy that its requests go through.
func behindProxy(t *testing.T) (*cluster.Controller, *proxy.Proxy) {
	t.Helper()
	via, err := env.NewProxy()
	must(t, err)
	return env.StartController(t, cluster.ControllerOptions{Args: quick, Via: via}), via
}

func reviewsThrough(via *proxy.Proxy) int {
	return len(slices.DeleteFunc(via.Requests(), func(r proxy.Request) bool { return r.Resource != "tokenreviews" }))
}

func TestTheListenerServesOnlyALiveHolder(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	shop, holder := sleepingShop(ns)
	lookalike := kit.Pod("servicepods-holder-0-lookalike", kit.Holder+"=true")
	ns.Create(lookalike, kit.Service("plain", "app=plain"))
	unbound, err := env.Clientset.CoreV1().ServiceAccounts(ns.Name).CreateToken(t.Context(), "default",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{kit.WakeAudience}}}, metav1.CreateOptions{})
	must(t, err)
	token, plain := holder.Token, ns.As(ns.AwaitOurPod("plain")).Token
	ns.AwaitBacked("plain", metav1.ConditionTrue, "Placeholder") // so the cache has every pod
	forged := token[:strings.LastIndex(token, ".")] + plain[strings.LastIndex(plain, "."):]

	for name, c := range map[string]struct {
		line, token, body string
		want              int
	}{
		"no token":                    {postVisit, "", visitShop, 403},
		"no token, for the routes":    {postRoutes, "", `{}`, 403},
		"no JWT":                      {postVisit, "a.b.c", visitShop, 403},
		"a forged signature":          {postVisit, forged, visitShop, 403},
		"the API server's audience":   {postVisit, ns.Token(holder.Pod), visitShop, 403},
		"a token of no pod":           {postVisit, unbound.Status.Token, visitShop, 403},
		"a placeholder's token":       {postVisit, plain, visitShop, 403},
		"the holder's name and label": {postVisit, ns.As(lookalike).Token, visitShop, 403},
		"another method":              {"GET /visit", token, visitShop, 400},
		"another path":                {"POST /metrics", token, visitShop, 400},
		"no JSON":                     {postVisit, token, "shop", 400},
		"no address":                  {postVisit, token, `{"service":"shop","from":"somewhere"}`, 400},
		"a long body":                 {postVisit, token, strings.Repeat(" ", 4<<20) + visitShop, 400},
		"a long header":               {postVisit, token + strings.Repeat("x", 20_000), visitShop, 431},
	} {
		if got := statusOf(t, env.Controller, c.line, c.token, c.body); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}

	// A token that was good ends with its pod, though a successor has the same name.
	holder.Routes(env.Controller)
	ns.Delete(lookalike)
	ns.Delete(holder.Pod)
	ns.AwaitGone(holder.Pod)
	ns.AwaitJoined("shop")
	holder.Await(env.Controller, "/routes", `{}`, http.StatusForbidden, nil)
	holder.Await(env.Controller, "/visit", visitShop, http.StatusForbidden, nil)
	ns.AssertCount(shop, "0")
}

func TestAHolderAsksOnlyAboutItsOwnNamespace(t *testing.T) {
	t.Parallel()
	ns, elsewhere := env.Namespace(t), env.Namespace(t)
	theirs, _ := sleepingShop(elsewhere)
	plain := server("plain", "app=plain", 0)
	ns.Create(plain, kit.Service("plain", "app=plain"), server("own", "app=own", 0), kit.Service("own", "app=own", kit.OnDemand))
	holder := awaitAsleep(ns, "own")
	for _, name := range []string{"shop", elsewhere.Name + "/shop", "shop." + elsewhere.Name, "plain", ""} {
		body := fmt.Sprintf(`{"namespace":%q,"service":%q,"services":[%[2]q]}`, elsewhere.Name, name)
		var routes kit.Routes
		holder.Await(env.Controller, "/routes", body, http.StatusOK, &routes)
		if len(routes.Services) != 1 || routes.Services[0].Name != "own" {
			t.Errorf("for %q, the routes are %+v", name, routes)
		}
		holder.Await(env.Controller, "/visit", body, http.StatusOK, nil)
	}
	elsewhere.AssertCount(theirs, "0")
	ns.AssertCount(plain, "0")
}

func TestAPollWaitsForAChange(t *testing.T) {
	replica := env.StartController(t, cluster.ControllerOptions{Args: quick})
	ns := env.Namespace(t)
	_, holder := sleepingShop(ns)
	// during returns the answer to a poll that was waiting when change was called.
	during := func(change func(), route kit.Route) (routes kit.Routes) {
		t.Helper()
		known := awaitRoutes(t, holder, replica, route).Version
		sent, done := make(chan struct{}), make(chan error, 1)
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { close(sent) }})
		go func() {
			_, err := kit.CallListener(ctx, replica, postRoutes, holder.Token, fmt.Sprintf(`{"known":%q}`, known), &routes)
			done <- err
		}()
		select {
		case <-sent:
		case err := <-done:
			t.Fatalf("the poll ended at once (%v)", err)
		}
		// An event that changes no route does not end it.
		ns.Annotate(ns.Service("shop"), "example.com/known", known)
		holder.Routes(replica)
		change()
		must(t, <-done)
		return routes
	}

	route := sleepingRoute(ns, "shop")
	changed := during(func() { ns.Annotate(ns.Service("shop"), kit.WakeIgnore, "/healthz") }, route)
	route.Ignore = []string{"/healthz"}
	wantEqual(t, "the routes after a change", changed.Services, []kit.Route{route})
	wantEqual(t, "the routes when the replica stops", during(func() { must(t, replica.Stop()) }, route), changed)
}

func TestAFloodIsRefusedAndLocksNobodyOut(t *testing.T) {
	replica, via := behindProxy(t)
	ns := env.Namespace(t)
	shop, holder := sleepingShop(ns)
	holder.Routes(replica)
	const calls = 1000
	flood := func(token func(int) string) (refused, reviewed int) {
		earlier := reviewsThrough(via)
		for i := range calls {
			if statusOf(t, replica, postRoutes, token(i), `{}`) == http.StatusTooManyRequests {
				refused++
			}
		}
		return refused, reviewsThrough(via) - earlier
	}

	if refused, reviewed := flood(func(i int) string { return fmt.Sprint(holder.Token, i) }); refused == 0 || reviewed != calls-refused {
		t.Errorf("of the forged tokens, %d were over the limit and %d were reviewed", refused, reviewed)
	}
	wantEqual(t, "the holder's status after the flood", statusOf(t, replica, postRoutes, holder.Token, `{}`), http.StatusOK)
	if refused, reviewed := flood(func(int) string { return holder.Token }); refused == 0 || reviewed > 0 {
		t.Errorf("of a holder's own calls, %d were over the limit and %d were reviewed", refused, reviewed)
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
	holder.Wake(replica, "shop")
	ns.AssertCount(shop, "1")
	for _, conn := range idle {
		must(t, conn.SetReadDeadline(time.Now().Add(cluster.Patience)))
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a connection that says nothing stays open")
		}
	}

	t.Log("A review that fails counts against the limit too")
	mend := via.Intercept(func(call *proxy.Call) {
		if call.Resource == "tokenreviews" {
			call.Fail(http.StatusInternalServerError)
		}
	})
	ns = env.Namespace(t)
	_, holder = sleepingShop(ns)
	holder.Await(replica, "/routes", `{}`, http.StatusServiceUnavailable, nil)
	if refused, reviewed := flood(func(int) string { return holder.Token }); refused == 0 || reviewed != calls-refused {
		t.Errorf("while reviews fail, %d calls were over the limit and %d were reviewed", refused, reviewed)
	}
	mend()
	holder.Wake(replica, "shop")
}

func TestAStaleReplicaWakesNothing(t *testing.T) {
	replica, via := behindProxy(t)
	for resource, revoke := range map[string]func(*kit.Namespace){
		"services":   func(ns *kit.Namespace) { ns.Annotate(kit.Service("shop", ""), kit.Restricted, "true") },
		"namespaces": func(ns *kit.Namespace) { ns.Patch(ns.Object(), optOutPatch) },
	} {
		ns := env.Namespace(t)
		shop, holder := sleepingShop(ns)
		awaitRoutes(t, holder, replica, sleepingRoute(ns, "shop"))
		release := via.HoldWatches(resource, "pods")
		revoke(ns)
		holder.Await(replica, "/visit", visitShop, http.StatusServiceUnavailable, nil)
		release()
		ns.AssertCount(shop, "0")
	}
}

func TestAStrangerCostsNoReviewAndATokenOpensNothingElse(t *testing.T) {
	replica, via := behindProxy(t)
	ns := env.Namespace(t)
	stranger := kit.Pod("stranger", "app=other")
	ns.Create(stranger)
	_, holder := sleepingShop(ns)
	holder.Routes(replica) // so the cache has both pods
	refusals := func() float64 {
		metrics, err := replica.Metrics(t.Context())
		must(t, err)
		return metrics.Sum("servicepods_wake_calls_total", `code="403"`)
	}

	before, earlier := refusals(), reviewsThrough(via)
	status := statusOf(t, replica, postVisit, ns.As(stranger).Token, visitShop)
	if counted, reviewed := refusals()-before, reviewsThrough(via)-earlier; status != http.StatusForbidden || reviewed > 0 || counted != 1 {
		t.Errorf("got %d, reviewed %d times, counted %v times", status, reviewed, counted)
	}

	config := rest.AnonymousClientConfig(env.Config)
	config.BearerToken = holder.Token
	asHolder, err := kubernetes.NewForConfig(config)
	must(t, err)
	if _, err := asHolder.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("the API server answers %v to a holder's token", err)
	}
}
