package placeholder

import (
	"net/http"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// handler gives every request the answer for the present reason.
type handler struct {
	service       types.NamespacedName
	diagnosisFile string
	policy        string

	mutex sync.Mutex
	last  *answers
}

func newHandler(service types.NamespacedName, diagnosisFile string) (*handler, error) {
	first, err := newAnswers(service, "")
	if err != nil {
		return nil, err
	}
	return &handler{service: service, diagnosisFile: diagnosisFile, policy: pagePolicy(), last: first}, nil
}

// current reads the file for each request. It is on a tmpfs, and with no watch and
// no timer an idle placeholder costs nothing.
func (h *handler) current() *answers {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if reason := readReason(h.diagnosisFile); reason != h.last.reason {
		// It worked in newHandler, and a plain word cannot make it fail.
		if fresh, err := newAnswers(h.service, reason); err == nil {
			h.last = fresh
		}
	}
	return h.last
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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
	header.Set("Content-Security-Policy", h.policy)
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = w.Write(body) // The client has gone, and there is nobody else to tell.
}
