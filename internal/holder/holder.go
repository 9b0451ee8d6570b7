// Package holder is the server in the placeholder of a Service under OnDemand. It
// holds connections, asks the controller to wake the application, and relays them
// to it. Whatever it answers itself, it answers as any placeholder does.
package holder

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"servicepods.io/servicepods/internal/placeholder"
	"servicepods.io/servicepods/internal/podspec"
)

// These keep the pod within its memory limit, the kernel's share included.
const (
	// maxConnections counts those that are held, relayed or being answered.
	maxConnections = 1024
	// bufferBytes is for each direction of a connection. Past it, TCP makes the sender wait.
	bufferBytes = 8 << 10
	// socketBufferBytes is for each direction of a socket. Linux doubles it.
	socketBufferBytes = 8 << 10
)

// Config says what a Server stands in for, and how it holds.
type Config struct {
	placeholder.Config
	podspec.Holding
	Log *log.Logger
}

// Server holds the connections of one Service on any number of ports.
type Server struct {
	// ports gives each listener the target port that its clients are relayed to.
	ports     map[*net.TCPListener]target
	readiness net.Listener
	answers   *placeholder.Server
	waker     *waker
	slots     *semaphore.Weighted
	// makeRoom is received by one held client that may have gone, which then gives up its slot.
	makeRoom chan struct{}
	traffic  traffic
	timing   timing
}

// timing is a value so that tests need not wait.
type timing struct {
	// silence tells a client that waits for the server to speak from a TCP probe, which hangs up at once.
	silence time.Duration
	// upCheck is how long a page or a probe waits to hear whether the application is up already.
	upCheck time.Duration
	hold    time.Duration
	// relayFails is how long ready pods must be out of reach before the controller is told.
	relayFails time.Duration
	// idle ends a relayed HTTP/1 connection between requests. It is just over the 5 s of
	// Apache and Node.js, which clients' pools are made to cope with.
	idle time.Duration
	handOver
}

// Listen opens the TCP ports.
func Listen(config Config) (*Server, error) {
	answers, err := placeholder.Listen(placeholder.Config{Service: config.Service, DiagnosisFile: config.DiagnosisFile})
	if err != nil {
		return nil, err
	}
	controller := newController(config.WakeAddress, config.TokenFile)
	s := &Server{
		ports: map[*net.TCPListener]target{}, answers: answers, waker: newWaker(controller.call, config.Log),
		slots: semaphore.NewWeighted(maxConnections), makeRoom: make(chan struct{}),
		timing: timing{
			silence: 500 * time.Millisecond, upCheck: 250 * time.Millisecond, hold: config.Timeout,
			relayFails: 3 * time.Second, idle: 5500 * time.Millisecond, handOver: newHandOver(config.Holding),
		},
	}
	if s.readiness, err = listen(config.Host, config.ReadinessPort); err != nil {
		return nil, err
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(config.Ports))) {
		listener, err := listen(config.Host, port)
		if err != nil {
			s.closeListeners()
			return nil, err
		}
		s.ports[listener] = target{number: port, name: config.NamedPorts[port]}
	}
	return s, nil
}

func listen(host string, port uint16) (*net.TCPListener, error) {
	config := net.ListenConfig{Control: limitBuffers}
	config.SetMultipathTCP(false) // Each subflow would have buffers of its own.
	listener, err := config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("opening port %d: %w", port, err)
	}
	return listener.(*net.TCPListener), nil
}

// closeListeners also fails the readiness probe, so that kube-proxy does not fall
// back on a pod that only finishes its relays.
func (s *Server) closeListeners() {
	_ = s.readiness.Close()
	for listener := range s.ports {
		_ = listener.Close()
	}
}

// Addresses returns where the server listens for clients.
func (s *Server) Addresses() []string {
	var addresses []string
	for listener := range s.ports {
		addresses = append(addresses, listener.Addr().String())
	}
	slices.Sort(addresses)
	return addresses
}

// Serve holds and relays until ctx ends, and then for as long as the hand-over takes.
func (s *Server) Serve(ctx context.Context) {
	var background, clients sync.WaitGroup
	defer background.Wait()
	running, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	holding, stopHolding := context.WithCancel(running)
	defer stopHolding()

	background.Go(func() { s.waker.run(running) })
	background.Go(func() { serveReadiness(s.readiness, s.waker) })
	for listener, port := range s.ports {
		clients.Go(func() {
			s.accept(listener, &clients, func(c *client) { s.serveClient(lifetime{running, holding}, c, port) })
		})
	}

	<-ctx.Done()
	defer time.AfterFunc(s.timing.limit, stopHolding).Stop()
	defer time.AfterFunc(s.timing.limit+s.timing.finish, cut).Stop()
	if len(s.ports) > 0 {
		s.awaitHandOver(holding)
	}
	s.closeListeners()
	clients.Wait()
}

// lifetime is the server's, as a connection sees it.
type lifetime struct {
	// running ends when every connection is cut, and holding a moment earlier, which
	// leaves time to answer those that are held.
	running, holding context.Context
}

// accept serves a port's connections until its listener is closed.
func (s *Server) accept(listener *net.TCPListener, clients *sync.WaitGroup, serve func(*client)) {
	for {
		conn, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// The node is out of descriptors or buffers, for now.
			time.Sleep(100 * time.Millisecond)
		case !s.takeSlot():
			reset(conn)
		default:
			clients.Go(func() {
				defer s.slots.Release(1)
				serve(newClient(conn))
			})
		}
	}
}

func (s *Server) takeSlot() bool {
	if s.slots.TryAcquire(1) {
		return true
	}
	select {
	case s.makeRoom <- struct{}{}:
		// That client may have been relayed in the same moment.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		return s.slots.Acquire(ctx, 1) == nil
	default:
		return false
	}
}

// reset closes a connection so that its peer cannot take what it got for the whole.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}
