package standin

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// frames is an HTTP/2 client that does only what it is told.
type frames struct {
	*http2.Framer
	conn net.Conn
}

func dialHTTP2(t *testing.T, address string, settings ...http2.Setting) frames {
	t.Helper()
	conn := dialAndSend(t, address, http2.ClientPreface)
	f := frames{http2.NewFramer(conn, conn), conn}
	f.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	if err := f.WriteSettings(settings...); err != nil {
		t.Fatal(err)
	}
	return f
}

// request takes more fields as names and values. The server may hang up at any point.
func (f frames) request(stream uint32, more ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for field := range slices.Chunk(append([]string{":method", "POST", ":scheme", "http", ":authority", "web", ":path", "/"}, more...), 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Next(maxFrameBytes), EndHeaders: block.Len() == 0})
	for block.Len() > 0 {
		fragment := block.Next(maxFrameBytes)
		_ = f.WriteContinuation(stream, block.Len() == 0, fragment)
	}
}

type outcome struct {
	statuses []string
	pings    int
	sentAway bool
}

// readAll reads until the server hangs up.
func (f frames) readAll(t *testing.T) (got outcome) {
	t.Helper()
	for {
		frame, err := f.ReadFrame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the server did not hang up")
		}
		if err != nil {
			return got
		}
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			got.statuses = append(got.statuses, frame.PseudoValue("status"))
		case *http2.PingFrame:
			got.pings++
		case *http2.GoAwayFrame:
			got.sentAway = frame.ErrCode == http2.ErrCodeNo
		}
	}
}

func TestHTTP2Requests(t *testing.T) {
	t.Parallel()
	address, _ := startPlaceholder(t)
	var all sync.WaitGroup // each waits a second for the server to hang up
	defer all.Wait()
	for name, c := range map[string]struct {
		fields []string
		want   string
	}{
		"plain":                 {nil, "503"},
		"huge body to come":     {[]string{"content-length", "9999999999"}, "503"},
		"large cookie":          {[]string{"cookie", strings.Repeat("1,", 6000)}, "503"},
		"a few trailers":        {[]string{"trailer", "digest, expires"}, "503"},
		"gRPC":                  {[]string{"content-type", "application/grpc"}, "200"},
		"gRPC with a codec":     {[]string{"content-type", "application/grpc+json"}, "200"},
		"gRPC-Web":              {[]string{"content-type", "application/grpc-web+proto"}, "503"},
		"too large a field":     {[]string{"cookie", strings.Repeat("x", 2*maxHeaderBytes)}, ""},
		"too large, compressed": {slices.Repeat([]string{"a", strings.Repeat("x", 3000)}, 100), ""},
		"many tiny fields":      {slices.Repeat([]string{"a", ""}, 300), ""},
		"many trailer names":    {[]string{"trailer", strings.Repeat("a,", 7500)}, ""},
		"many parameters":       {[]string{"accept", "a/b" + strings.Repeat(";c=d", 1000)}, ""},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				client := dialHTTP2(t, address)
				client.request(1, c.fields...)
				if got := client.readAll(t); strings.Join(got.statuses, ",") != c.want || c.want != "" && !got.sentAway {
					t.Errorf("got %+v, want the status %q and GOAWAY with any answer", got, c.want)
				}
			})
		})
	}
}

func TestHTTP2LimitsAreAnnounced(t *testing.T) {
	address, _ := startPlaceholder(t)
	frame, err := dialHTTP2(t, address).ReadFrame()
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[http2.SettingID]uint32{
		http2.SettingMaxConcurrentStreams: maxStreams, http2.SettingMaxFrameSize: maxFrameBytes, http2.SettingInitialWindowSize: maxBodyBytes,
	} {
		if got, _ := frame.(*http2.SettingsFrame).Value(id); got != want {
			t.Errorf("%s is %d, want %d", id, got, want)
		}
	}
}

func TestHTTP2OversizedFramesEndTheConnection(t *testing.T) {
	address, _ := startPlaceholder(t)
	large := dialHTTP2(t, address)
	_ = large.WriteRawFrame(0xff, 0, 0, make([]byte, maxFrameBytes+1))
	large.readAll(t)

	endless := dialHTTP2(t, address)
	_ = endless.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte{0x82}})
	for range maxFrameBytes {
		_ = endless.WriteContinuation(1, false, nil)
	}
	endless.readAll(t)
}

// A ping stands for whatever a client sends once it has spent its budget.
func TestHTTP2ConnectionHasOneBudget(t *testing.T) {
	t.Parallel()
	address, _ := startPlaceholder(t, func(s *Placeholder) { s.connectionLifetime = 2 * time.Second })
	twice := func(name, value string) func(frames) {
		return func(f frames) {
			f.request(1, name, value)
			f.request(3, name, value)
		}
	}
	var all sync.WaitGroup
	defer all.Wait()
	for name, c := range map[string]struct {
		spend func(frames)
		pings int
	}{
		"within it":      {twice("cookie", "x"), 1},
		"header bytes":   {twice("cookie", strings.Repeat("x", maxHeaderBytes/2)), 0},
		"header entries": {twice("trailer", strings.Repeat("a,", maxHeaderEntries/2)), 0},
		"frames": {func(f frames) {
			for range maxFrames {
				_ = f.WriteWindowUpdate(0, 1)
			}
		}, 0},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				// With no window, the streams stay open until the connection's lifetime ends.
				client := dialHTTP2(t, address, http2.Setting{ID: http2.SettingInitialWindowSize})
				c.spend(client)
				_ = client.WritePing(false, [8]byte{})
				if got := client.readAll(t); got.pings != c.pings {
					t.Errorf("%d pings were answered, want %d", got.pings, c.pings)
				}
			})
		})
	}
}

func TestIdleHTTP2ClientIsSentAway(t *testing.T) {
	t.Parallel()
	address, _ := startPlaceholder(t, func(s *Placeholder) { s.http.IdleTimeout = 10 * time.Millisecond })
	if !dialHTTP2(t, address).readAll(t).sentAway {
		t.Error("there was no GOAWAY")
	}
}

func TestHTTP2ClientsBeyondTheirLimitWaitTheirTurn(t *testing.T) {
	address, _ := startPlaceholder(t)
	var idle frames
	for range maxHTTP2Connections {
		idle = dialHTTP2(t, address)
		if _, err := idle.ReadFrame(); err != nil {
			t.Fatal(err)
		}
	}
	late := dialHTTP2(t, address)
	_ = late.conn.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	if _, err := late.ReadFrame(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("one connection too many was served: %v", err)
	}
	if status, _ := receive(t, dialAndSend(t, address, plainRequest)); status != http.StatusServiceUnavailable {
		t.Errorf("HTTP/1 got %d meanwhile", status)
	}

	_ = idle.conn.Close()
	_ = late.conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := late.ReadFrame(); err != nil {
		t.Errorf("after a connection was freed: %v", err)
	}
}

func TestH2CClientGetsAnAnswerToEachOfManyRequests(t *testing.T) {
	t.Parallel()
	address, _ := startPlaceholder(t)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	var all sync.WaitGroup
	defer all.Wait()
	for _, size := range append(make([]int, 20), 8<<20) {
		all.Go(func() {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, bytes.NewReader(make([]byte, size)))
			response, err := transport.RoundTrip(request)
			if err != nil {
				t.Errorf("with a body of %d bytes: %v", size, err)
				return
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if err != nil || response.ProtoMajor != 2 || response.StatusCode != http.StatusServiceUnavailable || !bytes.HasPrefix(body, []byte(message)) {
				t.Errorf("got %s %s %q, %v", response.Proto, response.Status, body, err)
			}
		})
	}
}

func TestPercentEncode(t *testing.T) {
	if got, want := percentEncode("\"a b\" 5%\né"), `"a b" 5%25%0A%C3%A9`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
