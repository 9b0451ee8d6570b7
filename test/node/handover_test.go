//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func handOvers(t *testing.T) {
	h := newHandOverRig(t)
	for range 3 {
		h.handOver()
	}
	t.Logf("%d requests, %d failed", h.requests, h.failed)
}

// BenchmarkHandOver counts the requests that get no answer while the real pod
// turns ready and the placeholder leaves. It fails if there is one.
func BenchmarkHandOver(b *testing.B) {
	helmInstall(b, "--set=createDelay=0s")
	h := newHandOverRig(b)
	var stays []time.Duration
	for b.Loop() {
		stays = append(stays, h.handOver())
	}
	slices.Sort(stays)
	b.Logf("%d requests, %d failed", h.requests, h.failed) // A failed benchmark reports no metric.
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(h.requests), "requests")
	b.ReportMetric(float64(h.failed), "failed")
	b.ReportMetric(stays[len(stays)/2].Seconds(), "gone-p50-s")
	b.ReportMetric(stays[len(stays)-1].Seconds(), "gone-max-s")
}

type handOverRig struct {
	t       testing.TB
	ns      *kit.Namespace
	service *corev1.Service

	mutex            sync.Mutex
	requests, failed int
}

func newHandOverRig(t testing.TB) *handOverRig {
	h := &handOverRig{t: t, ns: newNamespace(t), service: kit.Service("shop", "app=shop", kit.Annotation(kit.CreationPolicy, "IfNoneReady"))}
	h.ns.Create(appDeployment("shop", "app=shop,real=yes", 1, unreadyImage), h.service)
	keepKubeProxyBusy(t, h.ns)
	return h
}

// keepKubeProxyBusy changes another Service until the test ends, so that each change
// of the rules waits for its turn, as on a cluster in use. An idle kube-proxy
// often drops a pod before it can exit, which would prove little.
func keepKubeProxyBusy(t testing.TB, ns *kit.Namespace) {
	other := kit.Service("other", "app=other", kit.Annotation(kit.CreationPolicy, "Never"))
	ns.Create(other)
	var writer sync.WaitGroup
	t.Cleanup(writer.Wait)
	writer.Go(func() {
		for tick, n := time.Tick(250*time.Millisecond), 0; t.Context().Err() == nil; <-tick {
			n++
			patch := fmt.Appendf(nil, `{"spec":{"ports":[{"port":%d}]}}`, 1000+n%1000)
			if err := ns.Client.Patch(t.Context(), other, client.RawPatch(types.MergePatchType, patch)); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}
	})
}

// handOver takes the Service from a placeholder to the real pod, and makes that
// pod unready again. It returns how long the placeholder outlasted its readiness.
func (h *handOverRig) handOver() time.Duration {
	t := h.t
	awaitPlaceholder(t, h.service, 80)
	ours := h.ns.AwaitOurPod(h.service.Name)
	busy, closeBusy := h.newClients()
	defer closeBusy()
	resting, closeResting := h.newClients()
	defer closeResting()
	h.expect(resting, false)

	stop := h.load(busy)
	defer stop()
	setReady(t, h.ns, http.MethodPut)
	h.ns.AwaitReadyPods("real=yes", 1)
	ready := time.Now()
	// While both pods are endpoints, ten answers in a row are one chance in a thousand.
	for range 3 {
		awaitAnswer(t, h.service, 80, http.StatusOK, "app")
	}
	h.expect(resting, true)
	h.ns.AwaitGone(ours)
	stayed := time.Since(ready)
	stop()
	h.expect(busy, true)

	setReady(t, h.ns, http.MethodDelete)
	return stayed
}

// expect sends one request from each client.
func (h *handOverRig) expect(clients map[string]caller, wantApplication bool) {
	h.t.Helper()
	for name, call := range clients {
		if application, err := call(h.t.Context()); err != nil || application != wantApplication {
			h.t.Errorf("%s: the next request reached the application: %t, want %t; error: %v", name, application, wantApplication, err)
		}
	}
}

// load sends a request from each client every 10 ms.
func (h *handOverRig) load(clients map[string]caller) (stop func()) {
	running, cancel := context.WithCancel(h.t.Context())
	var senders sync.WaitGroup
	for name, call := range clients {
		senders.Go(func() {
			var failures []error
			sent := 0
			for tick := time.Tick(10 * time.Millisecond); running.Err() == nil; <-tick {
				sent++
				if _, err := call(h.t.Context()); err != nil {
					failures = append(failures, err)
				}
			}
			if len(failures) > 0 {
				h.t.Errorf("%s: %d of %d requests failed, the first with: %v", name, len(failures), sent, failures[0])
			}
			h.mutex.Lock()
			defer h.mutex.Unlock()
			h.requests, h.failed = h.requests+sent, h.failed+len(failures)
		})
	}
	return func() {
		cancel()
		senders.Wait()
	}
}

// A caller sends one request. It fails unless the application or the placeholder answers.
type caller func(context.Context) (application bool, err error)

func (h *handOverRig) newClients() (clients map[string]caller, closeAll func()) {
	address := clusterAddress(h.service, 80)
	// The kernel sends a lost SYN again after a second, which would hide the loss.
	dialer := &net.Dialer{Timeout: 900 * time.Millisecond}
	fresh := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}
	kept := &http.Transport{DialContext: dialer.DialContext}
	h2c := &http.Transport{DialContext: dialer.DialContext, Protocols: new(http.Protocols)}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	channel, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		}))
	must(h.t, err)

	clients = map[string]caller{
		"new connections":   httpCaller(fresh, address),
		"HTTP/1 kept alive": httpCaller(kept, address),
		"h2c":               httpCaller(h2c, address),
		"gRPC":              grpcCaller(channel),
	}
	return clients, func() {
		kept.CloseIdleConnections()
		h2c.CloseIdleConnections()
		_ = channel.Close()
	}
}

const (
	callTimeout     = 10 * time.Second
	fromPlaceholder = "a placeholder from servicepods"
)

func httpCaller(transport *http.Transport, address string) caller {
	sender := &http.Client{Transport: transport, Timeout: callTimeout}
	return func(ctx context.Context) (bool, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
		if err != nil {
			return false, err
		}
		response, err := sender.Do(req)
		if err != nil {
			return false, err
		}
		body, err := io.ReadAll(response.Body)
		application := response.StatusCode == http.StatusOK
		if err == nil && !application && !strings.Contains(string(body), fromPlaceholder) {
			err = fmt.Errorf("%s: %q", response.Status, body)
		}
		return application, errors.Join(err, response.Body.Close())
	}
}

func grpcCaller(channel *grpc.ClientConn) caller {
	return func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err := healthv1.NewHealthClient(channel).Check(ctx, &healthv1.HealthCheckRequest{})
		// A connection that fails is UNAVAILABLE too, so the message tells them apart.
		if strings.Contains(status.Convert(err).Message(), fromPlaceholder) {
			return false, nil
		}
		return err == nil, err
	}
}
