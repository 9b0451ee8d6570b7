package holder

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/placeholder"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/wake/call"
)

const (
	patience     = time.Minute
	plainRequest = "GET / HTTP/1.1\r\nHost: web\r\n\r\n"
	plainAnswer  = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
)

// rig is a holder with one named port, between a scripted wake listener and an application's socket.
type rig struct {
	*Server
	t         *testing.T
	app       *net.TCPListener
	tokenFile string
	// signal tells the holder to leave, and left is closed when it has.
	signal context.CancelFunc
	left   chan struct{}

	mu       sync.Mutex
	calls    []call.Request
	token    string
	status   int
	backends []call.Backend
	starting bool
}

// start leaves every deadline but the short ones to the test.
func start(t *testing.T, changes ...func(*rig)) *rig {
	t.Helper()
	r := &rig{t: t, tokenFile: filepath.Join(t.TempDir(), "token"), left: make(chan struct{}), status: http.StatusOK}
	must(t, os.WriteFile(r.tokenFile, []byte("first"), 0o600))
	listener := httptest.NewServer(http.HandlerFunc(r.answerCall))
	t.Cleanup(listener.Close)
	var err error
	r.app, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = r.app.Close() })

	r.Server, err = Listen(Config{
		Config:  placeholder.Config{Service: types.NamespacedName{Namespace: "shop", Name: "web"}, Host: "127.0.0.1", Ports: []uint16{0}},
		Holding: podspec.Holding{WakeAddress: listener.Listener.Addr().String(), TokenFile: r.tokenFile, NamedPorts: map[uint16]string{0: "app"}},
		Log:     log.New(t.Output(), "", 0),
	})
	must(t, err)
	r.timing = timing{silence: time.Hour, upCheck: time.Hour, hold: time.Hour, relayFails: time.Hour, idle: time.Hour}
	for _, change := range changes {
		change(r)
	}
	var ctx context.Context
	ctx, r.signal = context.WithCancel(t.Context())
	go func() {
		defer close(r.left)
		r.Serve(ctx)
	}()
	t.Cleanup(r.awaitExit)
	return r
}

func (r *rig) answerCall(w http.ResponseWriter, post *http.Request) {
	var request call.Request
	_ = json.NewDecoder(post.Body).Decode(&request)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls, r.token = append(r.calls, request), post.Header.Get("Authorization")
	w.WriteHeader(r.status)
	if request.Holding {
		_ = json.NewEncoder(w).Encode(call.Answer{Backends: r.backends, Starting: r.starting})
	} else {
		_, _ = io.WriteString(w, "{}")
	}
}

func (r *rig) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func backendAt(address net.Addr) call.Backend {
	at := netip.MustParseAddrPort(address.String())
	return call.Backend{Addresses: []netip.Addr{at.Addr()}, NamedPorts: map[string]uint16{"app": at.Port()}}
}

// ready has the wake listener name the application.
func (r *rig) ready() { r.with(func() { r.backends = append(r.backends, backendAt(r.app.Addr())) }) }

func (r *rig) called(match func(call.Request) bool) (found bool) {
	r.with(func() { found = slices.ContainsFunc(r.calls, match) })
	return found
}

func wakes(request call.Request) bool { return request.Wake }

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for began, tick := time.Now(), time.Tick(2*time.Millisecond); !done(); <-tick {
		if time.Since(began) > patience {
			r.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) awaitHeld(n int32) {
	r.t.Helper()
	r.await("the number of held connections", func() bool { return r.traffic.held.Load() == n })
}

func (r *rig) awaitExit() {
	r.t.Helper()
	select {
	case <-r.left:
	case <-time.After(patience):
		r.t.Fatal("the holder did not leave")
	}
}

func (r *rig) own(conn net.Conn, err error) *net.TCPConn {
	r.t.Helper()
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

// connect returns a client that has sent these bytes.
func (r *rig) connect(opening string) *net.TCPConn {
	r.t.Helper()
	conn := r.own(net.Dial("tcp", r.Addresses()[0]))
	send(r.t, conn, opening)
	return conn
}

// accept returns the application's side of the next connection.
func (r *rig) accept() *net.TCPConn {
	r.t.Helper()
	must(r.t, r.app.SetDeadline(time.Now().Add(patience)))
	return r.own(r.app.Accept())
}

// relayed returns both ends of a connection that was held, with its opening delivered.
func (r *rig) relayed(opening string) (client, app *net.TCPConn) {
	r.t.Helper()
	client = r.connect(opening)
	r.awaitHeld(1)
	r.ready()
	app = r.accept()
	expect(r.t, app, opening)
	return client, app
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("got %q and error %v, want %q", got, err, want)
	}
}

// expectLast also wants a clean end after the text.
func expectLast(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	if got, err := io.ReadAll(conn); err != nil || string(got) != want {
		t.Fatalf("got %q and error %v, want %q and the end", got, err, want)
	}
}

// expect503 returns the answer's media type.
func expect503(t *testing.T, conn net.Conn) string {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
		t.Fatalf("got %s with %v, want the placeholder's 503", response.Status, response.Header)
	}
	return response.Header.Get("Content-Type")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
