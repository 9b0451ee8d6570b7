package holder

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"syscall"
	"testing"
	"time"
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
			r.awaitHeld(1)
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
	r.awaitHeld(1)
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
		r.awaitHeld(1)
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

func TestAKeptAliveConnectionIsClosedBetweenRequests(t *testing.T) {
	const idle = 20 * time.Millisecond
	client, app := start(t, func(r *rig) { r.timing.idle = idle }).relayed(plainRequest)
	// A slow answer is not idleness, before its header or in its body.
	for _, part := range []string{"", plainAnswer[:len(plainAnswer)-1]} {
		send(t, app, part)
		expect(t, client, part)
		must(t, client.SetReadDeadline(time.Now().Add(10*idle)))
		if _, err := client.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
			t.Fatalf("closed after %q", part)
		}
		must(t, client.SetReadDeadline(time.Now().Add(patience)))
	}
	send(t, app, "i")
	expectLast(t, client, "i")
	expectLast(t, app, "")
}

func TestAKeptAliveConnectionInUseStays(t *testing.T) {
	client, app := start(t).relayed(plainRequest)
	for range 3 {
		send(t, app, plainAnswer)
		expect(t, client, plainAnswer)
		send(t, client, plainRequest)
		expect(t, app, plainRequest)
	}
}
