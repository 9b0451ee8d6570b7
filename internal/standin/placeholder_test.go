package standin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

const plainRequest = "GET / HTTP/1.1\r\nHost: web\r\n\r\n"

// patient leaves every deadline to the test, and stops at once.
func patient(s *Placeholder) {
	s.headerTimeout, s.connectionLifetime, s.http.IdleTimeout, s.handOver = time.Hour, time.Hour, time.Hour, handOver{}
}

// startPlaceholder serves on a free port. stop returns once Serve has.
func startPlaceholder(t *testing.T, changes ...func(*Placeholder)) (address string, stop func()) {
	t.Helper()
	server, err := NewPlaceholder(PlaceholderConfig{Service: web, Host: "127.0.0.1", Ports: []uint16{0}})
	if err != nil {
		t.Fatal(err)
	}
	patient(server)
	for _, change := range changes {
		change(server)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx) })
	stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(stop)
	return server.Addresses()[0], stop
}

func dialAndSend(t *testing.T, address, request string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	return conn
}

func receive(t *testing.T, conn net.Conn) (status int, closes bool) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response.StatusCode, response.Close
}

func TestRequests(t *testing.T) {
	address, _ := startPlaceholder(t)
	lines := strings.Repeat("x\n", 10_000)
	chunked := func(field, trailer string) string {
		return "POST / HTTP/1.1\r\nHost: web\r\nTransfer-Encoding: chunked\r\n" + field + "\r\n\r\n0\r\n" + trailer + "\r\n"
	}
	for name, test := range map[string]struct {
		request string
		want    int
	}{
		"plain":                    {plainRequest, 503},
		"for the server":           {"OPTIONS * HTTP/1.1\r\nHost: web\r\n\r\n", 503},
		"body of many lines":       {fmt.Sprintf("POST / HTTP/1.1\r\nHost: web\r\nContent-Length: %d\r\n\r\n%s", len(lines), lines), 503},
		"huge body to come":        {"PUT / HTTP/1.1\r\nHost: web\r\nContent-Length: 9999999999\r\n\r\n", 503},
		"large cookie":             {"GET / HTTP/1.1\r\nHost: web\r\nCookie: " + strings.Repeat("x", 12_000) + "\r\n\r\n", 503},
		"too large a header":       {"GET / HTTP/1.1\r\nHost: web\r\nCookie: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n", 431},
		"endless tiny fields":      {"GET / HTTP/1.1\r\nHost: web\r\n" + strings.Repeat("a:\r\n", maxHeaderEntries), 400},
		"many tiny fields":         {"GET / HTTP/1.1\r\nHost: web\r\n" + strings.Repeat("a:\r\n", 900) + "\r\n", 400},
		"cookie of many commas":    {"GET / HTTP/1.1\r\nHost: web\r\nTrailer: a\r\nCookie: " + strings.Repeat("1,", 6000) + "\r\n\r\n", 503},
		"a few trailers":           {chunked("Trailer: Digest, Expires", "Digest: x\r\nExpires: 0\r\n"), 503},
		"many trailer names":       {chunked("Trailer: "+strings.Repeat("a,", 7500), ""), 400},
		"the same, in capitals":    {chunked("TRAILER:"+strings.Repeat("a,", 1000), ""), 400},
		"the same, folded":         {chunked("Trailer: a"+strings.Repeat("\r\n\t,a,a,a,a,a,a,a,a,a,a", 100), ""), 400},
		"the same, in many fields": {chunked(strings.Repeat("Trailer: a,a,a,a,a,a,a,a,a,a\r\n", 100)+"X: y", ""), 400},
		"many media types":         {"GET / HTTP/1.1\r\nHost: web\r\nAccept: " + strings.Repeat("a/b;c=d,", 1000) + "\r\n\r\n", 400},
		"many parameters":          {"GET / HTTP/1.1\r\nHost: web\r\nAccept: a/b" + strings.Repeat(";c=d", 1000) + "\r\n\r\n", 400},
		"TLS":                      {tlsHello, 400},
		"the shortest":             {"GET / HTTP/1.0\n\n", 503},
		"an offer of h2c":          {"GET / HTTP/1.1\r\nHost: web\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n\r\n", 503},
		"gRPC-Web":                 {"POST /a.B/C HTTP/1.1\r\nHost: web\r\nContent-Type: application/grpc-web\r\n\r\n", 503},
		"not HTTP":                 {"PING\r\n", 400},
	} {
		t.Run(name, func(t *testing.T) {
			if status, closes := receive(t, dialAndSend(t, address, test.request)); status != test.want || !closes {
				t.Errorf("got %d (closing: %t), want %d and the connection closed", status, closes, test.want)
			}
		})
	}
}

func TestSilentClientIsDropped(t *testing.T) {
	address, _ := startPlaceholder(t, func(s *Placeholder) { s.headerTimeout = 10 * time.Millisecond })
	for _, sent := range []string{"", "PRI * HT", "GET / HTTP/1.1\r\nHost: web\r\n"} {
		if _, err := io.ReadAll(dialAndSend(t, address, sent)); err != nil {
			t.Errorf("the server did not hang up after %q: %v", sent, err)
		}
	}
}

func TestClientsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	address, _ := startPlaceholder(t)
	var idle net.Conn
	for range maxAnswering {
		idle = dialAndSend(t, address, "")
	}
	late := dialAndSend(t, address, plainRequest)
	_ = late.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	if _, err := late.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("one connection too many was served: %v", err)
	}

	_ = idle.Close()
	_ = late.SetReadDeadline(time.Now().Add(time.Minute))
	if status, _ := receive(t, late); status != http.StatusServiceUnavailable {
		t.Errorf("got %d after a connection was freed", status)
	}
}

func TestStopWaitsForNoClient(t *testing.T) {
	address, stop := startPlaceholder(t)
	var conns []net.Conn
	for range maxAnswering + 2 {
		conns = append(conns, dialAndSend(t, address, "GET / HT"))
	}
	stop()
	for _, conn := range conns {
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a connection outlived the server")
		}
	}
}

func TestPortInUseIsNamed(t *testing.T) {
	address, _ := startPlaceholder(t)
	port := netip.MustParseAddrPort(address).Port()
	_, err := NewPlaceholder(PlaceholderConfig{Service: web, Host: "127.0.0.1", Ports: []uint16{port}})
	if want := fmt.Sprintf("opening port %d", port); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// A Service may have UDP ports alone, and its pod must not exit.
func TestServesWithNoPortUntilStopped(t *testing.T) {
	server, err := NewPlaceholder(PlaceholderConfig{Service: web})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	// With no port, there is nothing to hand over.
	server.handOver = handOver{quiet: time.Hour, limit: time.Hour, finish: time.Hour}
	server.Serve(ctx)
	if ctx.Err() == nil {
		t.Error("Serve returned before it was stopped")
	}
}
