package standin

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestAHalfCloseIsRelayed(t *testing.T) {
	for name, c := range map[string]struct{ request, answer, sentAhead string }{
		"HTTP":             {plainRequest, plainAnswer, "H"},
		"another protocol": {"PING\r\n", "Hello", ""},
	} {
		t.Run(name+", while held", func(t *testing.T) {
			r := start(t)
			client := r.connect(c.request)
			must(t, client.CloseWrite())
			r.awaitWaiting(1)
			expect(t, client, c.sentAhead)
			r.ready()
			app := r.accept()
			expectLast(t, app, c.request)
			send(t, app, c.answer)
			must(t, app.Close())
			expectLast(t, client, c.answer[len(c.sentAhead):])
		})
	}
	t.Run("by the application", func(t *testing.T) {
		client, app := start(t).relayed("PING\r\n")
		must(t, app.CloseWrite())
		expectLast(t, client, "")
		send(t, client, "more")
		must(t, client.Close())
		expectLast(t, app, "more")
	})
}

func TestAMessageThatWantsNoAnswerIsDelivered(t *testing.T) {
	r := start(t)
	must(t, r.connect("visits:1|c\n").Close())
	r.awaitWaiting(1)
	r.ready()
	expectLast(t, r.accept(), "visits:1|c\n")
}

func TestLargeBodiesAreRelayedIntact(t *testing.T) {
	body := make([]byte, 32<<20)
	_, _ = rand.Read(body)
	for _, opening := range []string{"PING\r\n", "PUT / HTTP/1.1\r\nHost: web\r\nContent-Length: 33554432\r\n\r\n"} {
		r := start(t)
		client := r.connect(opening)
		var copying sync.WaitGroup
		copying.Go(func() {
			_, _ = client.Write(body)
			_ = client.CloseWrite()
		})
		r.awaitWaiting(1)
		r.ready()
		app := r.accept()
		expect(t, app, opening)
		copying.Go(func() {
			_, _ = io.Copy(app, app)
			_ = app.Close()
		})
		if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, body) {
			t.Errorf("%d of %d bytes came back, or not the same; error: %v", len(got), len(body), err)
		}
		copying.Wait()
	}
}

func TestAResetIsRelayed(t *testing.T) {
	client, app := start(t).relayed("PING\r\n")
	reset(app)
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the client's connection ended with %v", err)
	}
	client, app = start(t).relayed("PING\r\n")
	reset(client)
	if _, err := io.ReadAll(app); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the application's connection ended with %v", err)
	}
}

func TestAnAnswerOutlivesAnUploadThatWasCutShort(t *testing.T) {
	client, app := start(t).relayed("PING\r\n")
	send(t, app, "too large")
	must(t, app.Close())
	send(t, client, "more")
	expectLast(t, client, "too large")
}

func TestLargeBuffersAreLimitedAndGivenBack(t *testing.T) {
	r := start(t)
	r.ready()
	body := strings.Repeat("x", 64*largeAfterReads*bufferBytes)
	var ends []net.Conn
	for range maxLargeTransfers + 1 {
		client := r.connect("")
		app := r.accept()
		go func() { _, _ = io.WriteString(app, body) }()
		expect(t, client, body)
		ends = append(ends, client, app)
	}
	if r.largeTransfers.TryAcquire(1) {
		t.Fatal("large transfers left large buffers unused")
	}
	for _, end := range ends {
		must(t, end.Close())
	}
	r.await("the buffers", func() bool { return r.largeTransfers.TryAcquire(maxLargeTransfers) })
}

// BenchmarkRelay downloads 256 MiB on each connection.
func BenchmarkRelay(b *testing.B) {
	const chunks, chunkBytes = 1024, 256 << 10
	r := start(b)
	r.ready()
	go accept(r.app, func(app *net.TCPConn) {
		defer app.Close()
		chunk := make([]byte, chunkBytes)
		for range chunks {
			_, _ = app.Write(chunk)
		}
	})
	plain, err := listen("127.0.0.1", 0, nil)
	must(b, err)
	defer plain.Close()
	go accept(plain, func(client *net.TCPConn) {
		defer client.Close()
		if backend, err := net.Dial("tcp", r.app.Addr().String()); err == nil {
			defer backend.Close()
			_, _ = io.Copy(client, backend)
		}
	})
	download := func(address string) func(*testing.B) {
		return func(b *testing.B) {
			b.SetBytes(chunks * chunkBytes)
			buffer := make([]byte, chunkBytes)
			for b.Loop() {
				client, err := net.Dial("tcp", address)
				must(b, err)
				for range chunks {
					_, err = io.ReadFull(client, buffer)
					must(b, err)
				}
				must(b, client.Close())
			}
		}
	}
	b.Run("direct", download(r.app.Addr().String()))
	b.Run("io.Copy", download(plain.Addr().String()))
	b.Run("holder", download(addressAt(r.port)))
	b.Run("holder with small buffers", func(b *testing.B) {
		must(b, r.largeTransfers.Acquire(b.Context(), maxLargeTransfers))
		defer r.largeTransfers.Release(maxLargeTransfers)
		download(addressAt(r.port))(b)
	})
}
