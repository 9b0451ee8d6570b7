package placeholder

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
)

// Holder is a running holder of the namespace shop, with a wake listener that the test
// scripts. Its Address is that of the first Service.
type Holder struct {
	*Placeholder
	// Addresses has one for each Service.
	Addresses []string
	// Visits counts the calls that asked for a wake.
	Visits atomic.Int32

	mu     sync.Mutex
	routes call.Routes
	// changed is closed, and replaced, when the routes change.
	changed chan struct{}
}

var holders atomic.Int32

// StartHolder joins these Services, each with one HTTP port and no ready pod, until the test ends.
func StartHolder(t testing.TB, services ...string) *Holder {
	t.Helper()
	// The readiness port is fixed. On Linux, each holder can have a loopback address of its own.
	host := "127.0.0.1"
	if pid := os.Getpid(); runtime.GOOS == "linux" {
		host = fmt.Sprintf("127.%d.%d.%d", 1+pid/256%254, pid%256, 1+holders.Add(1)%254)
	}
	h := &Holder{routes: call.Routes{Version: "1"}, changed: make(chan struct{})}
	for i, name := range services {
		address := netip.AddrPortFrom(netip.MustParseAddr(host), uint16(16000+i))
		h.Addresses = append(h.Addresses, address.String())
		h.routes.Services = append(h.routes.Services, call.Service{Name: name, Ports: []call.Port{{Listen: address.Port(), HTTP: true}}})
	}
	listener := httptest.NewServer(http.HandlerFunc(h.answerCall))
	t.Cleanup(listener.Close)
	h.Placeholder = start(t, h.Addresses[0], []string{}, "holder", "--namespace=shop", "--bind-host="+host,
		"--wake-address="+listener.Listener.Addr().String(), "--token-file="+os.DevNull, "--hold-timeout=1h")
	return h
}

func (h *Holder) answerCall(w http.ResponseWriter, post *http.Request) {
	w.Header().Set(call.Header, "yes")
	if post.URL.Path == call.VisitPath {
		h.Visits.Add(1)
		_ = json.NewEncoder(w).Encode(call.Outcome{})
		return
	}
	var poll call.Poll
	_ = json.NewDecoder(post.Body).Decode(&poll)
	h.mu.Lock()
	version, changed := h.routes.Version, h.changed
	h.mu.Unlock()
	if poll.Known == version {
		select {
		case <-changed:
		case <-time.After(call.LongestWait):
		case <-post.Context().Done():
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_ = json.NewEncoder(w).Encode(h.routes)
}

// Change edits every Service in the routes.
func (h *Holder) Change(edit func(*call.Service)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.routes.Services {
		edit(&h.routes.Services[i])
	}
	h.routes.Version += "+"
	close(h.changed)
	h.changed = make(chan struct{})
}

// SetReason changes the reason in the routes.
func (h *Holder) SetReason(reason string) {
	h.Change(func(service *call.Service) { service.Reason = diagnosis.Reason(reason) })
}

// SetBackend gives every Service a ready pod.
func (h *Holder) SetBackend(address net.Addr) {
	h.Change(func(service *call.Service) {
		service.Ports[0].Backends = []netip.AddrPort{netip.MustParseAddrPort(address.String())}
	})
}
