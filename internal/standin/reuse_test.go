package standin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

// besideTheApplication has the holder wait for each connection's request, and then relay it.
func besideTheApplication(r *rig) {
	r.opening, r.webPort().HTTP, r.webPort().Backends = time.Hour, true, []netip.AddrPort{backendAt(r.app.Addr())}
}

func closing(request string) string {
	return strings.Replace(request, "\r\n\r\n", "\r\nConnection: close\r\n\r\n", 1)
}

func TestAnIngressDoesNotStayWithAPodThatIsStopping(t *testing.T) {
	r, ingress := start(t, besideTheApplication), &http.Client{Transport: &http.Transport{}, Timeout: patience}
	defer ingress.CloseIdleConnections()
	for _, name := range []string{"the old pod", "the new pod"} {
		pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
		t.Cleanup(pod.Close)
		r.publish(func() { r.webPort().Backends = []netip.AddrPort{backendAt(pod.Listener.Addr())} })
		response, err := ingress.Get("http://" + addressAt(r.port))
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		if string(body) != name {
			t.Errorf("%s answered, want %s", body, name)
		}
	}
}

func TestWhichRequestsAskTheApplicationToClose(t *testing.T) {
	const blankLine = "Content-Length: 6\r\n\r\na\r\n\r\nb"
	for name, tc := range map[string]struct {
		sent   string
		closes bool
	}{
		"a request":                       {plainRequest, true},
		"a body with a blank line":        {"POST / HTTP/1.1\r\n" + blankLine, true},
		"a body past the buffer":          {"POST / HTTP/1.1\r\nContent-Length: 30000\r\n\r\n" + strings.Repeat("x", 30000), true},
		"a header that ends in a bare LF": {"POST / HTTP/1.1\r\nContent-Length: 6\n\na\r\n\r\nb", false},
		"a header past the buffer":        {"GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", bufferBytes) + "\r\n\r\n", false},
		"a WebSocket":                     {"GET / HTTP/1.1\r\nConnection: Upgrade\r\nupgrade: websocket\r\n\r\n", false},
		"a tunnel":                        {"CONNECT db:5432 HTTP/1.1\r\nHost: db:5432\r\n\r\n", false},
		"HTTP/2":                          {http2.ClientPreface, false},
		"TLS":                             {tlsHello + "\r\n\r\n", false},
		"another protocol":                {"OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, want := start(t, besideTheApplication), tc.sent
			if tc.closes {
				want = closing(want)
			}
			client := r.connect("")
			go func() {
				_, _ = io.WriteString(client, tc.sent)
				_ = client.CloseWrite()
			}()
			expectLast(t, r.accept(), want)
		})
	}
}
