package standin

import (
	"io"
	"net/http"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
)

// unavailable gives every request the 503 for the present reason.
type unavailable struct {
	service types.NamespacedName
	reason  func() diagnosis.Reason

	mutex sync.Mutex
	last  *answers
}

func (h *unavailable) current() *answers {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if reason := plainReason(h.reason()); h.last == nil || reason != h.last.reason {
		h.last = newAnswers(h.service, reason)
	}
	return h.last
}

func (h *unavailable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answers := h.current()
	header := w.Header()
	// HTTP/2 makes this a GOAWAY, also where other streams are open. So the client's
	// next request is on a new connection, which may reach the real pod.
	header.Set("Connection", "close")
	if isGRPC(r) {
		writeUnavailable(w, answers.grpcMessage)
		return
	}

	media := negotiate(r.Header.Values("Accept"))
	body := answers.bodies[media]
	header.Set("Content-Type", string(media)+"; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Retry-After", strconv.Itoa(retryAfterSeconds))
	header.Set("Cache-Control", "no-store")
	header.Set("Vary", "Accept")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", pagePolicy())
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = w.Write(body) // The client has gone, and there is nobody else to tell.
}

// servePass answers a health check with 200, so that its load balancer goes on sending visitors.
func (h *unavailable) servePass(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "Service "+strconv.Quote(h.service.String())+" wakes on demand. This is its holder, from servicepods.\n")
}
