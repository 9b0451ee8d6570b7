package probe

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

func TestTheAPIServersAnswer(t *testing.T) {
	failed := func(cause string) string {
		return `{"kind": "Status", "reason": "ServiceUnavailable", "message": "error trying to reach service: ` + cause + `"}`
	}
	for _, tc := range []struct {
		code    int
		body    string
		gateway bool
		want    Outcome
	}{
		{code: 200, want: Open},
		{code: 404, body: "not found", want: Open},
		{code: 503, body: `{"message": "error trying to reach service: connection refused"}`, want: Open},
		{code: 403, body: `{"kind": "Status", "reason": "Forbidden", "details": {}}`, want: Open},
		{code: 503, body: failed("http: server gave HTTP response to HTTPS client"), want: Open},
		{code: 503, body: failed("tls: first record does not look like a TLS handshake"), want: Open},
		{code: 503, body: failed("remote error: tls: certificate required"), want: Open},
		{code: 503, body: failed("net/http: TLS handshake timeout"), want: Open},
		{code: 503, body: failed("EOF"), want: Open},
		{code: 503, body: failed("read tcp 192.0.2.1:4000->192.0.2.2:80: read: connection reset by peer"), want: Open},
		{code: 503, body: failed("dial tcp 192.0.2.2:80: connect: connection refused"), want: Refused},
		{code: 503, body: failed("dial tcp 192.0.2.2:80: i/o timeout"), want: TimedOut},
		{code: 503, body: failed("dial tcp 192.0.2.2:80: connect: no route to host"), want: Unknown},
		{code: 503, body: failed("No agent available"), want: Unknown},
		{code: 503, body: failed("proxy error from 127.0.0.1:6443 while dialing 192.0.2.2:80, code 502: 502 Bad Gateway"), want: Unknown},
		{code: 503, body: failed("proxyconnect tcp: dial tcp 192.0.2.9:3128: connect: connection refused"), want: Unknown},
		{code: 503, body: failed("dial unix /run/tunnel.socket: connect: connection refused"), want: Unknown},
		{code: 403, body: `{"kind": "Status", "reason": "Forbidden", "details": {"kind": "pods"}}`, want: Forbidden},
		{code: 404, body: `{"kind": "Status", "reason": "NotFound", "details": {"kind": "pods"}}`, want: Unknown},
		{code: 401, body: `{"kind": "Status", "reason": "Unauthorized"}`, want: Unknown},
		{code: 502, body: "Bad Gateway", gateway: true, want: Unknown},
	} {
		response := &http.Response{StatusCode: tc.code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(tc.body))}
		if !tc.gateway {
			response.Header.Set("Audit-Id", "1")
		}
		if got := readAnswer(response); got.Outcome != tc.want {
			t.Errorf("%d %s: got %v, want %s", tc.code, tc.body, got, tc.want)
		}
	}
}

func TestTheRuntimesAnswer(t *testing.T) {
	for _, tc := range []struct {
		complaint string
		err       error
		want      Outcome
	}{
		{want: Open},
		{complaint: "read tcp4 127.0.0.1:4000->127.0.0.1:80: read: connection reset by peer", want: Open},
		{complaint: "IPv4: dial tcp4 127.0.0.1:80: connect: connection refused IPv6 dial tcp6: no suitable address found", want: Refused},
		{complaint: "network namespace for sandbox is closed", want: Unknown},
		{err: errors.New(`unable to upgrade connection: pods "web" is forbidden: User "a" cannot create resource "pods/portforward"`), want: Forbidden},
		{err: errors.New("error dialing backend: dial tcp 192.0.2.1:10250: connect: connection refused"), want: Unknown},
	} {
		if got := readForwardError(tc.complaint, tc.err); got.Outcome != tc.want {
			t.Errorf("%q, %v: got %v, want %s", tc.complaint, tc.err, got, tc.want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/shop/pods/https:web:8443/proxy/robots.txt" {
			t.Errorf("a request for %s", r.URL)
			return
		}
		http.Redirect(w, r, "/sign-in", http.StatusFound)
	}))
	defer server.Close()
	prober, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if got := prober.Check(t.Context(), Target{"shop", "web", 8443}); got.Outcome() != Open {
		t.Errorf("got %v", got)
	}
}

func TestWhatIsTriedNext(t *testing.T) {
	for name, tc := range map[string]struct {
		// attempts are the answers in turn, and each must be asked for.
		attempts []Outcome
		want     Outcome
	}{
		"open":                   {[]Outcome{Open}, Open},
		"no right":               {[]Outcome{Forbidden}, Forbidden},
		"closed":                 {[]Outcome{Refused, Refused}, Refused},
		"no right to forward":    {[]Outcome{Refused, Forbidden}, Refused},
		"loopback":               {[]Outcome{Refused, Open, Refused}, LoopbackOnly},
		"it has begun to listen": {[]Outcome{Refused, Open, Open}, Open},
		"dropped":                {[]Outcome{TimedOut, Open}, TimedOut},
	} {
		made := 0
		next := func(context.Context, Target) Attempt {
			made++
			return Attempt{Outcome: tc.attempts[made-1]}
		}
		if got := check(t.Context(), Target{}, next, next).Outcome(); got != tc.want || made != len(tc.attempts) {
			t.Errorf("%s: got %s after %d attempts", name, got, made)
		}
	}
}

func TestManySilentPortsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var running, most, started int
		count := func(change int) {
			mu.Lock()
			defer mu.Unlock()
			running += change
			most, started = max(most, running), started+max(change, 0)
		}
		start := time.Now()
		results := All(t.Context(), make([]Target, 1000), func(ctx context.Context, _ Target) Result {
			count(1)
			defer count(-1)
			select {
			case <-time.After(20 * time.Second):
			case <-ctx.Done():
			}
			return Result{Address: Attempt{Outcome: TimedOut}}
		})
		outcomes := map[Outcome]int{}
		for _, result := range results {
			outcomes[result.Outcome()]++
		}
		// The third round is cut short, which is no sign of a timeout.
		if took := time.Since(start); took != 45*time.Second || most != 32 || started != 96 || outcomes[TimedOut] != 64 || outcomes[LeftOut] != 936 {
			t.Errorf("it took %s, started %d with %d at once, and gave %v", took, started, most, outcomes)
		}
	})
}
