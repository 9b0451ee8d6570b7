package standin

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

// goingToSleep starts a holder beside a pod that is about to be stopped.
func goingToSleep(r *rig) {
	r.routes.Services[0].Going, r.webPort().HTTP, r.webPort().Backends = true, true, []netip.AddrPort{backendAt(r.app.Addr())}
}

const closingAnswer = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi"

func TestAnIngressDoesNotStayWithAPodThatIsStopping(t *testing.T) {
	r, ingress := start(t, goingToSleep), &http.Client{Transport: &http.Transport{}, Timeout: patience}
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

func TestAVisitorsConnectionLastsUnlessItsPodIsGoing(t *testing.T) {
	for name, tc := range map[string]struct {
		held, going, http bool
		want              string
	}{
		"beside the application": {false, false, true, plainAnswer},
		"as it goes to sleep":    {false, true, true, closingAnswer},
		"held for new pods":      {true, false, true, plainAnswer},
		"held for the old ones":  {true, true, true, closingAnswer},
		"on a port without HTTP": {false, true, false, plainAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, func(r *rig) { r.webPort().HTTP = tc.http })
			var client net.Conn
			if tc.held {
				client = r.connect(plainRequest)
				r.awaitVisit(wakes)
			}
			r.publish(func() { r.routes.Services[0].Going = tc.going })
			r.ready()
			if !tc.held {
				client = r.connect(plainRequest)
			}
			app := r.accept()
			expect(t, app, plainRequest)
			send(t, app, plainAnswer)
			must(t, app.Close())
			expectLast(t, client, tc.want)
		})
	}
}

func TestWhichAnswersAskTheClientToClose(t *testing.T) {
	const (
		here      = "<here>"
		answer    = "HTTP/1.1 200 OK\r\n" + here + "Content-Length: 2\r\n\r\nhi"
		proceed   = "HTTP/1.1 100 Continue\r\n\r\n"
		hints     = "HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
		challenge = "HTTP/1.1 401 Unauthorized\r\n"
	)
	// Each part is sent once the one before it has arrived.
	for name, parts := range map[string][]string{
		"an answer":                     {answer},
		"only the first":                {answer + plainAnswer, plainAnswer},
		"HTTP/1.0, with no phrase":      {"HTTP/1.0 404\r\n" + here + "\r\n"},
		"a phrase in Latin-1":           {"HTTP/1.1 200 Tr\xe8s bien\r\n" + here + "\r\n"},
		"one that offers to stay":       {"HTTP/1.1 200 OK\r\n" + here + "Connection: keep-alive\r\n\r\n"},
		"a status line by itself":       {"HTTP/1.1 200 OK\r\n" + here, "Content-Length: 0\r\n\r\n"},
		"interim answers before it":     {proceed, hints, answer},
		"interim answers with it":       {proceed + hints + answer},
		"a request for a password":      {challenge + here + "WWW-Authenticate: Basic realm=shop\r\n\r\n"},
		"an offer of NTLM":              {challenge + here + "WWW-Authenticate: NTLM\r\nContent-Length: 0\r\n\r\n"},
		"a challenge of NTLM":           {challenge + "WWW-Authenticate: NTLM TlRMTVNTUAAC\r\n\r\n", plainAnswer},
		"a challenge of Negotiate":      {challenge + "www-authenticate:negotiate oYGh\r\n\r\n", plainAnswer},
		"a proxy's challenge":           {"HTTP/1.1 407 Sign in\r\nProxy-Authenticate: NTLM TlRM\r\n\r\n", plainAnswer},
		"an upgrade":                    {"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n", plainAnswer},
		"half a status line":            {"HTTP/1.1 200 O", "K\r\n\r\n", plainAnswer},
		"half an interim answer":        {"HTTP/1.1 103 Early Hints\r\n", "\r\n", plainAnswer},
		"lines that end in a bare LF":   {"HTTP/1.1 200 OK\nContent-Length: 3\n\na\r\n"},
		"another protocol":              {"RTSP/1.0 200 OK\r\n\r\n", plainAnswer},
		"an answer in another protocol": {"$40\r\n" + plainAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, goingToSleep)
			client, app := r.connect(plainRequest), r.accept()
			expect(t, app, plainRequest)
			for _, part := range parts {
				send(t, app, strings.Replace(part, here, "", 1))
				expect(t, client, strings.Replace(part, here, "Connection: close\r\n", 1))
			}
			must(t, app.Close())
			expectLast(t, client, "")
		})
	}
}

func TestAnAnswerThatWasBegunAheadAsksToCloseToo(t *testing.T) {
	r := start(t, goingToSleep)
	r.publish(func() { r.webPort().Backends = nil })
	client := r.connect(plainRequest)
	must(t, client.CloseWrite())
	expect(t, client, "H")
	r.ready()
	app := r.accept()
	expectLast(t, app, plainRequest)
	send(t, app, plainAnswer)
	must(t, app.Close())
	expectLast(t, client, closingAnswer[1:])
}
