package standin

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAResetThatAWriteFindsIsNoCleanEnd(t *testing.T) {
	for _, c := range []struct{ upload, smallBuffers bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		r := start(t)
		if c.smallBuffers {
			r.largeTransfers.TryAcquire(maxLargeTransfers)
		}
		client, app := r.relayed("PING\r\n")
		sender, receiver := app, client
		if c.upload {
			sender, receiver = client, app
		}
		// The relay is stuck in a write to the receiver, and so is not reading when the reset comes.
		for err := error(nil); err == nil; {
			must(t, sender.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
			_, err = sender.Write(make([]byte, 64<<10))
		}
		reset(sender)
		send(t, receiver, "x")
		if n, err := io.Copy(io.Discard, receiver); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("%+v: a stream that was cut ended with %v after %d bytes", c, err, n)
		}
	}
}

func TestACloseBehindAFullBufferIsSeen(t *testing.T) {
	r := start(t)
	client := r.connect(requestWith("POST", "Content-Length: 9000") + strings.Repeat("x", 9000))
	r.awaitWaiting(1)
	must(t, client.Close())
	r.awaitWaiting(0)
}

func TestClientsThatMayHaveGoneMakeRoom(t *testing.T) {
	r := start(t)
	for range maxPerService {
		must(t, r.connect("PING\r\n").Close())
	}
	r.awaitWaiting(maxPerService)
	r.await("a live client to be served", func() bool {
		conn, err := net.Dial("tcp", addressAt(r.port))
		if err != nil {
			return false
		}
		_, _ = io.WriteString(r.own(conn, nil), pageVisit)
		answer, _ := io.ReadAll(conn)
		return strings.HasPrefix(string(answer), "HTTP/1.1 503")
	})
	r.awaitWaiting(maxPerService - 1)
}
