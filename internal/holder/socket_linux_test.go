package holder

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
	for _, upload := range []bool{false, true} {
		client, app := start(t).relayed("PING\r\n")
		sender, receiver := app, client
		if upload {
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
			t.Errorf("upload: %t; a stream that was cut ended with %v after %d bytes", upload, err, n)
		}
	}
}

func TestACloseBehindAFullBufferIsSeen(t *testing.T) {
	r := start(t)
	client := r.connect(request("POST", "Content-Length: 9000") + strings.Repeat("x", 9000))
	r.awaitHeld(1)
	must(t, client.Close())
	r.awaitHeld(0)
}

func TestClientsThatMayHaveGoneMakeRoom(t *testing.T) {
	r := start(t)
	for range maxConnections {
		must(t, r.connect("PING\r\n").Close())
	}
	r.awaitHeld(maxConnections)
	r.await("a live client to be served", func() bool {
		conn, err := net.Dial("tcp", r.Addresses()[0])
		if err != nil {
			return false
		}
		_, _ = io.WriteString(r.own(conn, nil), pageVisit)
		answer, _ := io.ReadAll(conn)
		return strings.HasPrefix(string(answer), "HTTP/1.1 503")
	})
	r.awaitHeld(maxConnections - 1)
}
