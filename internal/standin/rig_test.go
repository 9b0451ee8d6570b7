package standin

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	patience    = time.Minute
	plainAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
)

// rig is a holder between a scripted wake listener and an application's socket. It begins
// with the Service web joined.
type rig struct {
	*Holder
	t   testing.TB
	app *net.TCPListener
	// port is web's.
	port uint16
	// signal tells the holder to leave, and left is closed when it has.
	signal context.CancelFunc
	left   chan struct{}

	script sync.Mutex
	routes call.Routes
	// changed is closed, and replaced, when the routes change.
	changed chan struct{}
	// refusal is the status of every answer, unless it is zero.
	refusal int
	polls   []call.Poll
	visits  []call.Visit
	token   string
	logged  strings.Builder
}

var lastPort atomic.Uint32

// freePort is below the ports that Linux gives to outgoing connections, so it stays free.
func freePort() uint16 {
	for {
		port := uint16(10_000 + (uint32(os.Getpid())*251+lastPort.Add(1))%20_000)
		if listener, err := listen("127.0.0.1", port, nil); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

func joined(name string, port uint16) call.Service {
	return call.Service{Name: name, Ports: []call.Port{{Name: "app", Listen: port}}}
}

// start leaves every deadline to the test.
func start(t testing.TB, changes ...func(*rig)) *rig {
	t.Helper()
	r := &rig{t: t, port: freePort(), left: make(chan struct{}), changed: make(chan struct{})}
	r.routes = call.Routes{Version: "first", Services: []call.Service{joined("web", r.port)}}
	tokenFile := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(tokenFile, []byte("first"), 0o600))
	listener := httptest.NewServer(http.HandlerFunc(r.answerCall))
	t.Cleanup(listener.Close)
	var err error
	r.app, err = listen("127.0.0.1", 0, nil)
	must(t, err)
	t.Cleanup(func() { _ = r.app.Close() })

	r.Holder, err = NewHolder(HolderConfig{
		Namespace: "shop", Host: "127.0.0.1", WakeAddress: listener.Listener.Addr().String(), TokenFile: tokenFile,
		HoldTimeout: time.Hour, Log: log.New(r, "", 0),
	})
	must(t, err)
	r.timing = timing{lookEvery: time.Hour, silence: time.Hour, relayFails: time.Hour, linger: time.Hour, headlessLinger: time.Hour, rebind: time.Hour, firstRoutes: 10 * time.Millisecond}
	for _, change := range changes {
		change(r)
	}
	refused := r.refusal != 0
	var ctx context.Context
	ctx, r.signal = context.WithCancel(context.Background())
	go func() {
		defer close(r.left)
		r.Serve(ctx)
	}()
	t.Cleanup(func() {
		r.signal()
		r.awaitExit()
	})
	if !refused {
		<-r.applied
	}
	return r
}

// Write takes the holder's log.
func (r *rig) Write(line []byte) (n int, err error) {
	r.with(func() { n, err = r.logged.Write(line) })
	return n, err
}

func (r *rig) answerCall(w http.ResponseWriter, post *http.Request) {
	body, _ := io.ReadAll(post.Body)
	r.script.Lock()
	defer r.script.Unlock()
	r.token = post.Header.Get("Authorization")
	var answer any = call.Outcome{}
	if post.URL.Path == call.VisitPath {
		var visit call.Visit
		_ = json.Unmarshal(body, &visit)
		r.visits = append(r.visits, visit)
	} else {
		var poll call.Poll
		_ = json.Unmarshal(body, &poll)
		r.polls = append(r.polls, poll)
		if changed := r.changed; poll.Known == r.routes.Version && r.refusal == 0 {
			r.script.Unlock()
			select {
			case <-changed:
			case <-post.Context().Done():
			}
			r.script.Lock()
		}
		answer = r.routes
	}
	w.Header().Set(call.Header, "yes")
	if r.refusal != 0 {
		w.WriteHeader(r.refusal)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (r *rig) with(change func()) {
	r.script.Lock()
	defer r.script.Unlock()
	change()
}

// announce changes the script, and answers the poll that is waiting.
func (r *rig) announce(change func()) (version string) {
	r.with(func() {
		change()
		version = fmt.Sprint(len(r.polls), time.Now())
		r.routes.Version = version
		close(r.changed)
		r.changed = make(chan struct{})
	})
	return version
}

// publish changes the routes, and returns the poll that the holder makes once it has applied them.
func (r *rig) publish(change func()) (next call.Poll) {
	r.t.Helper()
	version := r.announce(change)
	r.await("the routes to be applied", func() bool {
		r.with(func() { next = r.polls[len(r.polls)-1] })
		return next.Known == version
	})
	return next
}

func (r *rig) awaitPolls(n int) {
	r.t.Helper()
	r.await("more polls", func() (done bool) {
		r.with(func() { done = len(r.polls) >= n })
		return done
	})
}

func (r *rig) setServices(services ...call.Service) {
	r.t.Helper()
	r.publish(func() { r.routes.Services = services })
}

// webPort is for use in a change of the script.
func (r *rig) webPort() *call.Port { return &r.routes.Services[0].Ports[0] }

func backendAt(address net.Addr) netip.AddrPort { return netip.MustParseAddrPort(address.String()) }

// ready makes the application a backend of web.
func (r *rig) ready() {
	r.t.Helper()
	r.publish(func() { r.webPort().Backends = append(r.webPort().Backends, backendAt(r.app.Addr())) })
}

func (r *rig) awaitVisit(match func(call.Visit) bool) (visit call.Visit) {
	r.t.Helper()
	r.await("a visit", func() (found bool) {
		r.with(func() {
			if i := slices.IndexFunc(r.visits, match); i >= 0 {
				visit, found = r.visits[i], true
			}
		})
		return found
	})
	return visit
}

func wakes(visit call.Visit) bool { return !visit.RelayFailed }

// expectNoWake relies on a visit being started before its connection is answered.
func (r *rig) expectNoWake() {
	r.t.Helper()
	r.inspect(func(s *service) {
		if s.newest != (call.Visit{}) {
			r.t.Errorf("there was a visit: %+v", s.newest)
		}
	})
}

func (r *rig) inspect(look func(*service)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.services["web"]
	s.mu.Lock()
	defer s.mu.Unlock()
	look(s)
}

// awaitWaiting counts web's connections that are neither relayed nor answered.
func (r *rig) awaitWaiting(n int) {
	r.t.Helper()
	r.await("the number of waiting connections", func() (done bool) {
		r.inspect(func(s *service) { done = s.targets["app"].waiting == n })
		return done
	})
}

func addressAt(port uint16) string { return fmt.Sprint("127.0.0.1:", port) }

func isOpen(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func (r *rig) awaitClosed(address string) {
	r.t.Helper()
	r.await(address+" to close", func() bool { return !isOpen(address) })
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for began, tick := time.Now(), time.Tick(2*time.Millisecond); !done(); <-tick {
		if time.Since(began) > patience {
			r.t.Fatalf("waited in vain for %s", what)
		}
	}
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
	return r.connectTo(r.port, opening)
}

func (r *rig) connectTo(port uint16, opening string) *net.TCPConn {
	r.t.Helper()
	conn := r.own(net.Dial("tcp", addressAt(port)))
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
	r.awaitWaiting(1)
	r.ready()
	app = r.accept()
	expect(r.t, app, opening)
	return client, app
}

func send(t testing.TB, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
}

func expect(t testing.TB, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("got %q and error %v, want %q", got, err, want)
	}
}

// expectLast also wants a clean end after the text.
func expectLast(t testing.TB, conn net.Conn, want string) {
	t.Helper()
	if got, err := io.ReadAll(conn); err != nil || string(got) != want {
		t.Fatalf("got %q and error %v, want %q and the end", got, err, want)
	}
}

// expect503 returns the answer's media type.
func expect503(t testing.TB, conn net.Conn) string {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
		t.Fatalf("got %s with %v, want the placeholder's 503", response.Status, response.Header)
	}
	return response.Header.Get("Content-Type")
}

// readAnswer returns the status and the body.
func readAnswer(t testing.TB, conn net.Conn) string {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.Status + ": " + string(body)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
