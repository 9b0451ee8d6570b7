//go:build linux

package placeholder

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkHolderMemory reports the most memory that a holder of 40 Services has of
// its own: its anonymous pages and its sockets' buffers. It needs ss, from iproute2.
func BenchmarkHolderMemory(b *testing.B) {
	const body = 64 << 10
	upload := fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: web\r\nContent-Length: %d\r\n\r\n%s", body, strings.Repeat("x", body))
	pour := func(conn net.Conn) {
		for err := error(nil); err == nil; {
			_, err = conn.Write(upload)
		}
	}
	var answered atomic.Int32
	ask := func(conn net.Conn) {
		_, _ = conn.Write(upload)
		if answer, _ := io.ReadAll(conn); string(answer) == "Hi" {
			answered.Add(1)
		}
	}
	answer := func(conn net.Conn) {
		if _, err := io.CopyN(io.Discard, conn, int64(len(upload))); err == nil {
			_, _ = io.WriteString(conn, "Hi")
		}
		_ = conn.Close()
	}
	for _, c := range []struct {
		name         string
		load         load
		wantAnswered int32
	}{
		{"idle", load{}, 0},
		{"1000 held and then answered", load{1000, ask, answer}, 1000},
		{"1000 stalled uploads", load{1000, pour, func(net.Conn) {}}, 0},
		{"as many as it takes, stalled both ways", load{2000, pour, pour}, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			var held, relayed float64
			for b.Loop() {
				answered.Store(0)
				if held, relayed = c.load.run(b); answered.Load() != c.wantAnswered {
					b.Errorf("%d were answered, want %d", answered.Load(), c.wantAnswered)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(held, "held-MiB")
			b.ReportMetric(relayed, "relayed-MiB")
		})
	}
}

// load is so many connections, over two Services, with what their two ends do.
type load struct {
	connections         int
	client, application func(net.Conn)
}

func (l load) run(b *testing.B) (held, relayed float64) {
	names := make([]string, 40)
	for i := range names {
		names[i] = fmt.Sprint("service-", i)
	}
	h := StartHolder(b, names...)
	defer h.Kill()
	app, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	defer app.Close()
	var accepted sync.Map
	defer accepted.Range(func(conn, _ any) bool { _ = conn.(net.Conn).Close(); return true })
	go func() {
		for conn, err := app.Accept(); err == nil; conn, err = app.Accept() {
			accepted.Store(conn, nil)
			go l.application(modest(conn))
		}
	}()
	for i := range l.connections {
		// Past the holder's limit, a connection is reset, which can fail the dial.
		if conn, err := net.Dial("tcp", h.Addresses[i%2]); err == nil {
			defer conn.Close()
			go l.client(modest(conn))
		}
	}

	host, _, _ := strings.Cut(h.Address, ":")
	peak := func() (most float64) {
		for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			most = max(most, memory(b, h.Placeholder, "RssAnon:")+socketMemory(b, "src "+host+" or dst "+app.Addr().String()))
		}
		return most
	}
	held = peak()
	h.SetBackend(app.Addr())
	return held, peak()
}

// modest keeps the benchmark's own sockets from using up the machine's memory for TCP,
// which would have the kernel shrink the holder's buffers too.
func modest(conn net.Conn) net.Conn {
	_, _ = conn.(*net.TCPConn).SetReadBuffer(32<<10), conn.(*net.TCPConn).SetWriteBuffer(32<<10)
	return conn
}

// socketMemory adds up, in MiB, what sockets have received, have reserved, and have yet to send.
func socketMemory(b *testing.B, filter string) (sum float64) {
	out, err := exec.CommandContext(b.Context(), "ss", "--tcp", "--memory", "--numeric", filter).Output()
	must(b, err)
	for _, match := range regexp.MustCompile(`[(,][rfw](\d+)`).FindAllSubmatch(out, -1) {
		bytes, _ := strconv.Atoi(string(match[1]))
		sum += float64(bytes) / (1 << 20)
	}
	return sum
}
