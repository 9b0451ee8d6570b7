package standin

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"servicepods.io/servicepods/internal/podspec"
)

// HolderConfig says where a Holder listens, and how it reaches the controller.
type HolderConfig struct {
	// Namespace is only named in answers. The token decides which Services the holder gets.
	Namespace string
	// Host is empty for every interface.
	Host                   string
	ReadinessPort          uint16
	WakeAddress, TokenFile string
	HoldTimeout            time.Duration
	Log                    *log.Logger
}

// Holder holds and relays the connections of a namespace's sleeping Services.
type Holder struct {
	HolderConfig
	timing
	responder
	controller     *controller
	lookout        *lookout
	readiness      net.Listener
	largeTransfers *semaphore.Weighted
	visitLog       rate.Sometimes
	// clients has the goroutines that accept and serve connections.
	clients sync.WaitGroup
	// running ends when every connection is cut, and holding a moment earlier, which
	// leaves time to answer those that are held.
	running, holding context.Context
	// applied is closed once there are routes, and replaced once a retired holder may exit.
	applied, replaced chan struct{}
	markApplied       func()
	// emptied signals that the last connection has ended.
	emptied signal

	// mu is taken before a service's mutex.
	mu              sync.Mutex
	services        map[string]*service
	claims          map[uint16]claim
	ports           map[uint16]*port
	portTimer       *time.Timer
	connections     int
	retired, closed bool
}

// timing is a value so that tests need not wait.
type timing struct {
	// silence is how long a client may send nothing before it wakes a port without HTTP.
	silence time.Duration
	// untoldSilence is the same for a port that may carry anything. It outlasts a probe that lingers.
	untoldSilence time.Duration
	// opening is how long a watched connection waits for its first request, before it is relayed unseen.
	opening time.Duration
	// lookEvery is between two looks at the traffic of the open connections.
	lookEvery time.Duration
	// relayFails is how long ready pods must be out of reach before the controller is told.
	relayFails time.Duration
	// linger covers kube-proxy and ingress controllers, and headlessLinger the 30 s for which CoreDNS caches.
	linger, headlessLinger time.Duration
	rebind                 time.Duration
	handOver               handOver
	// firstRoutes is how long a probe waits for them, which is within its timeout of 3 s.
	// The first probe can overtake the first poll, and the next is a period away.
	firstRoutes time.Duration
	// holdAfterSignal ends all holding, and is followed by handOver.finish.
	holdAfterSignal time.Duration
}

var defaultTiming = timing{
	opening: 200 * time.Millisecond, lookEvery: time.Second,
	silence: 500 * time.Millisecond, untoldSilence: 7 * time.Second, relayFails: 3 * time.Second, firstRoutes: 2 * time.Second,
	linger: 10 * time.Second, headlessLinger: 35 * time.Second, rebind: time.Second,
	handOver:        handOver{quiet: defaultHandOver.quiet, limit: defaultHandOver.limit, finish: 3 * time.Second},
	holdAfterSignal: podspec.HolderGracePeriod - 5*time.Second,
}

// NewHolder opens the port of the readiness probe. The others come with the routes.
func NewHolder(config HolderConfig) (*Holder, error) {
	readiness, err := listen(config.Host, config.ReadinessPort, nil)
	if err != nil {
		return nil, err
	}
	h := &Holder{
		HolderConfig: config, timing: defaultTiming, responder: newResponder(), readiness: readiness,
		controller:     newController(config.WakeAddress, config.TokenFile),
		largeTransfers: semaphore.NewWeighted(maxLargeTransfers), visitLog: rate.Sometimes{Interval: time.Minute},
		applied: make(chan struct{}), replaced: make(chan struct{}), emptied: make(signal, 1),
		services: map[string]*service{}, ports: map[uint16]*port{},
	}
	h.lookout = newLookout(h.visit)
	h.markApplied = sync.OnceFunc(func() { close(h.applied) })
	h.portTimer = time.AfterFunc(time.Hour, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.syncPorts()
	})
	return h, nil
}

// Serve holds and relays until the holder has been replaced, or ctx ends and it has handed over.
func (h *Holder) Serve(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	var cut, stopHolding context.CancelFunc
	h.running, cut = context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	h.holding, stopHolding = context.WithCancel(h.running)
	defer stopHolding()
	background.Go(func() { h.followRoutes(h.running) })
	background.Go(h.serveReadiness)
	background.Go(func() { h.lookout.run(h.running, h.lookEvery) })

	select {
	case <-h.replaced:
	case <-ctx.Done():
	}
	defer time.AfterFunc(h.holdAfterSignal, stopHolding).Stop()
	defer time.AfterFunc(h.holdAfterSignal+h.handOver.finish, cut).Stop()
	if len(h.servicesInUse()) > 0 {
		h.handOver.awaitQuiet(h.traffic)
	}
	h.mu.Lock()
	h.closePorts()
	h.mu.Unlock()
	h.clients.Wait()
}

// retire closes replaced when no connection is open, and none can still be on its way.
func (h *Holder) retire(linger time.Duration) {
	for sleep(h.running, linger); h.running.Err() == nil; {
		h.mu.Lock()
		empty := h.connections == 0
		if empty {
			h.closePorts()
		}
		h.mu.Unlock()
		if empty {
			close(h.replaced)
			return
		}
		select {
		case <-h.emptied:
		case <-h.running.Done():
		}
	}
}

// serveReadiness passes the kubelet's probe while calls get through to the controller.
// A holder that is cut off has no other way to say so.
func (h *Holder) serveReadiness() {
	const maxProbes = 16
	server := &http.Server{
		ReadTimeout: time.Second, WriteTimeout: h.firstRoutes + time.Second, MaxHeaderBytes: 1 << 10, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			select {
			case <-h.applied:
				if h.controller.inContact() {
					return
				}
			case <-time.After(h.firstRoutes):
			}
			http.Error(w, "cannot reach the controller", http.StatusServiceUnavailable)
		}),
	}
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(netutil.LimitListener(h.readiness, maxProbes)) // It ends with the listener.
}
