package standin

import (
	"io"
	"net/http"
	"strconv"
)

// unavailable gives every request the 503 for the present situation, which it returns.
type unavailable func() situation

func (now unavailable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := now()
	s.reason = plainReason(s.reason)
	header := w.Header()
	// HTTP/2 makes this a GOAWAY, also where other streams are open. So the client's
	// next request is on a new connection, which may reach the real pod.
	header.Set("Connection", "close")
	if isGRPC(r) {
		writeUnavailable(w, percentEncode(s.message()+" "+s.why()))
		return
	}
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if r.Method == http.MethodGet && isScriptPath(r.URL.Path) {
		serveScript(w)
		return
	}

	media := negotiate(r.Header.Values("Accept"))
	body := s.body(media, r)
	header.Set("Content-Type", string(media)+"; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Retry-After", strconv.Itoa(retryAfterSeconds))
	header.Set("Vary", "Accept")
	header.Set("Content-Security-Policy", pagePolicy())
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = w.Write(body) // The client has gone, and there is nobody else to tell.
}

func (s situation) body(media mediaType, r *http.Request) []byte {
	gap := briefGap
	// Traefik, which sets this field, answers 404 for a Service with no endpoint.
	if s.leavesEarly && r.Header.Get("X-Forwarded-Server") != "" {
		gap = longGap
	}
	switch {
	case media == textPlain:
		return []byte(s.message() + "\n" + s.why() + "\n")
	case media == textHTML:
		return s.page(s.view(gap), r.Method == http.MethodGet || r.Method == http.MethodHead)
	case r.Header.Get(pageField) != "":
		return s.json(s.view(gap))
	}
	return s.json(nil)
}

// servePass answers a health check with 200, so that its load balancer goes on sending visitors.
func (now unavailable) servePass(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "Service "+strconv.Quote(now().service.String())+" wakes on demand. This is its holder, from servicepods.\n")
}
