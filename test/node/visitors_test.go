//go:build node

package node

import (
	"bufio"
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

	"golang.org/x/sys/unix"

	"servicepods.io/servicepods/test/cluster"
)

// visit is one request on a connection of its own.
type visit struct {
	sent, firstByte time.Time
	status          int
	body            string
}

// dial fails if the kernel had to send its SYN again, which would hide a loss. A short
// timeout would do that too, but also fail on a busy machine.
func dial(address string) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", address, 10*time.Second)
	if err != nil {
		return nil, err
	}
	socket, err := conn.(*net.TCPConn).SyscallConn()
	var info *unix.TCPInfo
	if err == nil {
		_ = socket.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
	}
	if err != nil || info.Total_retrans > 0 {
		return nil, errors.Join(errors.New("the first SYN got no answer"), err, conn.Close())
	}
	return conn, nil
}

func dialAsProbe(address string) (net.Conn, error) { return poller.Dial("tcp", address) }

func exchange(dial func(string) (net.Conn, error), address, request string) (v visit, err error) {
	conn, err := dial(address)
	if err != nil {
		return v, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(holdTimeout))
	v.sent = time.Now()
	if _, err := io.WriteString(conn, request); err != nil {
		return v, err
	}
	reader := bufio.NewReader(conn)
	_, _ = reader.Peek(1)
	v.firstByte = time.Now()
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return v, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.status, v.body = response.StatusCode, string(body)
	return v, err
}

// A route is a way to a Service's HTTP port.
type route struct{ name, address, host string }

func (r route) request(method, path, agent string, bodyBytes int) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\nContent-Length: %d\r\n\r\n", method, path, r.host, agent, bodyBytes)
}

const visitorAgent = "visitor/1.0"

// post fails unless the application answers. The body of the answer is the address that it saw.
func (r route) post(bodyBytes int) (visit, error) {
	return r.expect(dial, r.request(http.MethodPost, "/peer", visitorAgent, bodyBytes)+strings.Repeat("x", bodyBytes), http.StatusOK)
}

// checkHealth asks as a load balancer does, which wakes nothing.
func (r route) checkHealth() error {
	_, err := r.expect(dial, r.request(http.MethodGet, "/", "GoogleHC/1.0", 0), http.StatusOK)
	return err
}

// poll is post where nothing may answer.
func (r route) poll() (visit, error) {
	return r.expect(dialAsProbe, r.request(http.MethodPost, "/peer", visitorAgent, 0), http.StatusOK)
}

// reachesHolder returns nil if the holder itself answers. It wakes nothing.
func (r route) reachesHolder() error {
	v, err := r.expect(dialAsProbe, r.request(http.MethodGet, "/robots.txt", visitorAgent, 0), http.StatusServiceUnavailable)
	if err == nil && !strings.Contains(v.body, fromPlaceholder) {
		return fmt.Errorf("by %s: another's 503: %q", r.name, v.body)
	}
	return err
}

func (r route) expect(dial func(string) (net.Conn, error), request string, status int) (visit, error) {
	v, err := exchange(dial, r.address, request)
	if err == nil && v.status != status {
		err = fmt.Errorf("%d %q, want %d", v.status, v.body, status)
	}
	if err != nil {
		return v, fmt.Errorf("by %s: %w", r.name, err)
	}
	return v, nil
}

// postLater returns a function that waits for the answer.
func (r route) postLater(t testing.TB) func() visit {
	post := later(func() (visit, error) { return r.post(0) })
	return func() visit {
		t.Helper()
		v, err := post()
		must(t, err)
		return v
	}
}

// later starts work, and returns a function that waits for its result.
func later[T any](work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(work)
	go func() { _, _ = result() }()
	return result
}

// pollUntil is kit.Eventually at a fixed, short interval, for measuring. It returns when check first passed.
func pollUntil(check func() error) (time.Time, error) {
	for began, tick := time.Now(), time.Tick(20*time.Millisecond); ; <-tick {
		if err := check(); err == nil || time.Since(began) > cluster.Patience {
			return time.Now(), err
		}
	}
}

// probeTCP connects and hangs up, which wakes nothing.
func probeTCP(address string) error {
	conn, err := dialAsProbe(address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// query has the database echo a line.
func query(conn net.Conn) error {
	const line = "select 1\n"
	_ = conn.SetDeadline(time.Now().Add(cluster.Patience))
	if _, err := io.WriteString(conn, line); err != nil {
		return err
	}
	got, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && got != line {
		err = fmt.Errorf("got %q", got)
	}
	return err
}

// arrive starts a client every 50 ms. stop waits for them all, and fails the test if one was lost.
func arrive(t testing.TB, client func() error) (stop func() (clients, lost int)) {
	arriving, cancel := context.WithCancel(t.Context())
	var (
		running sync.WaitGroup
		mutex   sync.Mutex
		results []error
	)
	running.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); arriving.Err() == nil; <-tick {
			running.Go(func() {
				err := client()
				mutex.Lock()
				defer mutex.Unlock()
				results = append(results, err)
			})
		}
	})
	return func() (clients, lost int) {
		t.Helper()
		cancel()
		running.Wait()
		clients, failures := len(results), slices.DeleteFunc(results, func(err error) bool { return err == nil })
		if len(failures) > 0 {
			t.Errorf("%d of %d connections were lost, the first with: %v", len(failures), clients, failures[0])
		}
		return clients, len(failures)
	}
}
