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
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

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
	_ = conn.SetDeadline(time.Now().Add(cluster.Patience))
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

func queryOnce(service *corev1.Service) error {
	conn, err := dial(clusterAddress(service, databasePort))
	if err != nil {
		return err
	}
	return errors.Join(query(conn), conn.Close())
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
