//go:build linux

package placeholder

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// BenchmarkFlood has 256 clients send the costliest requests known, and read
// nothing. It reports the process's peak RSS, and how much of it is its own.
func BenchmarkFlood(b *testing.B) {
	var names []string
	for i := range 4000 {
		names = append(names, strconv.FormatInt(int64(i), 36))
	}
	cookie := strings.Repeat("x", 15_000)
	http1 := []byte("POST / HTTP/1.1\r\nHost: web\r\nTransfer-Encoding: chunked\r\nTrailer: " + strings.Join(names[:240], ",") + "\r\nCookie: " + cookie + "\r\n\r\n")
	streams := http2Flood(func(f *http2.Framer, id uint32) {
		writeRequest(f, id, "accept", "text/html", "cookie", cookie[:700])
		_ = f.WriteData(id, false, make([]byte, 4000))
	})
	for _, c := range []struct {
		name  string
		sends [][]byte
	}{
		{"HTTP1", [][]byte{http1}},
		{"streams and bodies", [][]byte{streams}},
		{"large headers", [][]byte{http2Flood(func(f *http2.Framer, id uint32) { writeRequest(f, id, "cookie", cookie) })}},
		{"trailer names", [][]byte{http2Flood(func(f *http2.Framer, id uint32) { writeRequest(f, id, "trailer", strings.Join(names, ",")) })}},
		{"resets", [][]byte{http2Flood(func(f *http2.Framer, id uint32) {
			writeRequest(f, id)
			_ = f.WriteRSTStream(id, http2.ErrCodeCancel)
		})}},
		{"pings", [][]byte{http2Flood(func(f *http2.Framer, _ uint32) {
			for range 200 {
				_ = f.WritePing(false, [8]byte{})
			}
		})}},
		{"both protocols", [][]byte{streams, http1, http1, http1}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := Start(b, "shop/web")
			var own float64
			for b.Loop() {
				own = max(own, flood(b, p, c.sends))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(own, "rss-anon-MiB")
			b.ReportMetric(memory(b, p, "VmHWM:"), "rss-MiB")
		})
	}
}

// flood lasts three seconds, and returns the most anonymous memory seen.
func flood(b *testing.B, p *Placeholder, sends [][]byte) (own float64) {
	end := time.Now().Add(3 * time.Second)
	var clients sync.WaitGroup
	defer clients.Wait()
	for i := range 256 {
		conn, err := net.Dial("tcp", p.Address)
		must(b, err)
		defer func() { _ = conn.Close() }()
		must(b, conn.SetDeadline(end))
		clients.Go(func() { _, _ = conn.Write(sends[i%len(sends)]) })
	}
	for tick := time.Tick(10 * time.Millisecond); time.Now().Before(end); <-tick {
		own = max(own, memory(b, p, "RssAnon:"))
	}
	return own
}

// http2Flood gives the server no window for its answers, so that they pile up.
func http2Flood(stream func(*http2.Framer, uint32)) []byte {
	out := bytes.NewBufferString(http2.ClientPreface)
	f := http2.NewFramer(out, nil)
	_ = f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize})
	for i := range uint32(100) {
		stream(f, 2*i+1)
	}
	return out.Bytes()
}

func writeRequest(f *http2.Framer, id uint32, more ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for field := range slices.Chunk(append([]string{":method", "POST", ":scheme", "http", ":authority", "web", ":path", "/"}, more...), 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true})
}

// memory returns a line of the process's status, in MiB.
func memory(b *testing.B, p *Placeholder, key string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	must(b, err)
	_, rest, _ := strings.Cut(string(status), key)
	var kiB float64
	_, err = fmt.Sscan(rest, &kiB)
	must(b, err)
	return kiB / 1024
}
