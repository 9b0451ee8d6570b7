package holder

import (
	"slices"
	"strings"
	"testing"
)

func TestExchange(t *testing.T) {
	const ok, chunks = "HTTP/1.1 200 OK\r\n", "Transfer-Encoding: Chunked\r\n\r\nA;x=y\r\n0\r\n\r\n0\r\n\r\n\r\n0\r\nDigest: x\r\n\r\n"
	for name, c := range map[string]struct {
		// turns alternate, and the client has the first.
		turns    []string
		endsIdle bool
	}{
		"with a length":        {[]string{plainRequest, plainAnswer}, true},
		"with a body":          {[]string{request("PUT", "content-length: 4") + "\r\n\r\n", plainAnswer}, true},
		"chunked":              {[]string{"PUT / HTTP/1.1\r\n" + chunks, ok + chunks}, true},
		"a long field":         {[]string{plainRequest, ok + "Set-Cookie: " + strings.Repeat("x", 999) + "\r\nContent-Length: 0\r\n\r\n"}, true},
		"HEAD":                 {[]string{request("HEAD"), ok + "Content-Length: 2\r\n\r\n"}, true},
		"not modified":         {[]string{plainRequest, "HTTP/1.1 304 Not Modified\r\nContent-Length: 2\r\n\r\n"}, true},
		"no content":           {[]string{plainRequest, "HTTP/1.1 204 No Content\r\n\r\n"}, true},
		"continue":             {[]string{request("PUT", "Content-Length: 1"), "HTTP/1.1 100 Continue\r\n\r\n", "x", plainAnswer}, true},
		"an early answer":      {[]string{request("PUT", "Content-Length: 9"), plainAnswer}, false},
		"a stream":             {[]string{plainRequest, ok + "\r\ndata: 1\r\n\r\n"}, false},
		"a chunked stream":     {[]string{plainRequest, ok + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"}, false},
		"an upgrade":           {[]string{plainRequest, "HTTP/1.1 101 Switching Protocols\r\n\r\n" + plainAnswer}, false},
		"a tunnel":             {[]string{request("CONNECT"), ok + "Content-Length: 0\r\n\r\n"}, false},
		"pipelined":            {[]string{plainRequest + plainRequest, plainAnswer}, false},
		"two lengths":          {[]string{plainRequest, ok + "Content-Length: 9\r\nContent-Length: 0\r\n\r\n"}, false},
		"a length and chunks":  {[]string{plainRequest, ok + "Content-Length: 0\r\n" + chunks}, false},
		"a chunk of no number": {[]string{plainRequest, ok + "Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n\r\n"}, false},
		"not HTTP":             {[]string{plainRequest, "RTSP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"}, false},
	} {
		for _, size := range []int{1, 7, bufferBytes} {
			var e exchange
			play := func() {
				for i, turn := range c.turns {
					for piece := range slices.Chunk([]byte(turn), size) {
						[]func([]byte){e.fromClient, e.fromServer}[i%2](piece)
						if turn = turn[len(piece):]; e.isIdle() != (c.endsIdle && i == len(c.turns)-1 && turn == "") {
							t.Fatalf("%s, in pieces of %d: idle is %t before %q", name, size, e.isIdle(), turn)
						}
					}
				}
			}
			if play(); c.endsIdle {
				play()
			}
		}
	}
}
