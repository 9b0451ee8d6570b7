package standin

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"servicepods.io/servicepods/internal/podspec"
)

func TestHandOverLastsUntilRequestsStop(t *testing.T) {
	for _, c := range []struct{ requestsFor, want time.Duration }{
		{0, 2 * time.Second},
		{3 * time.Second, 5 * time.Second},
		{time.Minute, 8 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			const every = 1500 * time.Millisecond
			arrivals := make(signal, 1)
			for at := every; at <= c.requestsFor; at += every {
				defer time.AfterFunc(at, arrivals.send).Stop()
			}
			began := time.Now()
			defaultHandOver.awaitQuiet(arrivals)
			if got := time.Since(began); got != c.want {
				t.Errorf("with requests for %s it took %s, want %s", c.requestsFor, got, c.want)
			}
		})
	}
}

func TestHandOverEndsBeforeTheKubeletKills(t *testing.T) {
	if longest := defaultHandOver.limit + defaultHandOver.finish; longest >= podspec.PlaceholderGracePeriod {
		t.Errorf("it may take %s, of a grace period of %s", longest, podspec.PlaceholderGracePeriod)
	}
}

func TestAProbeIsNoTraffic(t *testing.T) {
	var server *Placeholder
	address, _ := startPlaceholder(t, func(s *Placeholder) { server = s })
	probe := dialAndSend(t, address, "").(*net.TCPConn)
	_ = probe.CloseWrite()
	if _, err := io.ReadAll(probe); err != nil || len(server.traffic) > 0 {
		t.Fatalf("a probe ended with %v, and counted %d times", err, len(server.traffic))
	}
	receive(t, dialAndSend(t, address, plainRequest))
	if len(server.traffic) == 0 {
		t.Error("a request did not count")
	}
}

func TestARequestUnderWayOutlastsThePorts(t *testing.T) {
	address, stop := startPlaceholder(t, func(s *Placeholder) { s.handOver.finish = time.Hour })
	slow := dialAndSend(t, address, "GET / HT")
	receive(t, dialAndSend(t, address, plainRequest)) // so the first was accepted
	go stop()
	must(t, wait.PollUntilContextTimeout(t.Context(), time.Millisecond, patience, true, func(context.Context) (bool, error) { return !isOpen(address), nil }))
	_, _ = io.WriteString(slow, plainRequest[len("GET / HT"):])
	if status, _ := receive(t, slow); status != http.StatusServiceUnavailable {
		t.Errorf("got %d", status)
	}
}
