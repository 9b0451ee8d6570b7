// Package placeholder is the server in the default pod. It answers every HTTP
// request with a 503, and every gRPC call with UNAVAILABLE, that names the
// Service and says why it does not answer.
package placeholder

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
)

// Together with those of HTTP/2, these keep the pod within its memory limit,
// whatever it is sent.
const (
	maxConnections   = 128
	maxHeaderBytes   = 16 << 10
	maxHeaderEntries = 256

	// A client that waits for the server to speak first, as those of some
	// databases do, holds a connection for this long.
	headerTimeout = 5 * time.Second
	// connectionLifetime ends a connection, whatever its client does.
	connectionLifetime = 10 * time.Second
)

// Config says what a Server stands in for, and where.
type Config struct {
	Service types.NamespacedName
	// Host is empty for every interface.
	Host  string
	Ports []uint16
	// DiagnosisFile holds the reason why the Service does not answer. It may be
	// missing, and may change at any time.
	DiagnosisFile string
}

// Server answers for one Service on any number of ports.
type Server struct {
	listeners []*net.TCPListener
	http      *http.Server
	// These are shared by all ports. Clients beyond slots wait in the kernel's
	// backlog, where a TCP probe still succeeds.
	slots, http2Slots *semaphore.Weighted
	traffic           traffic

	headerTimeout, connectionLifetime time.Duration
	handOver                          handOver
}

// Listen opens the TCP ports.
func Listen(config Config) (*Server, error) {
	handler, err := newHandler(config.Service, config.DiagnosisFile)
	if err != nil {
		return nil, err
	}
	s := &Server{
		http:               newHTTPServer(handler),
		slots:              semaphore.NewWeighted(maxConnections),
		http2Slots:         semaphore.NewWeighted(maxHTTP2Connections),
		traffic:            make(traffic, 1),
		headerTimeout:      headerTimeout,
		connectionLifetime: connectionLifetime,
		handOver:           defaultHandOver,
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(config.Ports))) {
		listener, err := listen(config.Host, port)
		if err != nil {
			s.closeListeners()
			return nil, fmt.Errorf("opening port %d: %w", port, err)
		}
		s.listeners = append(s.listeners, listener)
	}
	return s, nil
}

func listen(host string, port uint16) (*net.TCPListener, error) {
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", address)
}

func (s *Server) closeListeners() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

// Addresses returns where the server listens.
func (s *Server) Addresses() []string {
	addresses := make([]string, len(s.listeners))
	for i, listener := range s.listeners {
		addresses[i] = listener.Addr().String()
	}
	return addresses
}

// Serve answers until ctx ends, even with no port to answer on, and then for as
// long as the hand-over takes.
func (s *Server) Serve(ctx context.Context) {
	serving, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	var running sync.WaitGroup
	for _, listener := range s.listeners {
		running.Go(func() { s.accept(serving, listener, &running) })
	}
	<-ctx.Done()
	if len(s.listeners) > 0 {
		s.handOver.awaitQuiet(s.traffic)
	}
	s.closeListeners()
	defer time.AfterFunc(s.handOver.finish, cut).Stop()
	running.Wait()
}

// accept serves a port's connections until its listener is closed.
func (s *Server) accept(ctx context.Context, listener *net.TCPListener, running *sync.WaitGroup) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// The node is out of descriptors or buffers, for now.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		// The slot is taken afterwards, or each idle port would hold one.
		if s.slots.Acquire(ctx, 1) != nil {
			_ = client.Close()
			return
		}
		running.Go(func() {
			defer s.slots.Release(1)
			s.serveConn(ctx, client)
		})
	}
}

// Answer serves a connection that was accepted elsewhere, when its turn comes.
func (s *Server) Answer(ctx context.Context, client Client) {
	if s.slots.Acquire(ctx, 1) == nil {
		defer s.slots.Release(1)
		s.serveConn(ctx, client)
	}
}

// serveConn takes one connection through its life.
func (s *Server) serveConn(ctx context.Context, client Client) {
	ctx, cancel := context.WithTimeout(ctx, s.connectionLifetime)
	defer cancel()
	c := newConn(ctx, client)
	defer func() { _ = c.Close() }()

	speaks, err := c.sniff(s.headerTimeout)
	if err != nil {
		return
	}
	s.traffic.note()
	switch speaks {
	case protocolHTTP1:
		serveHTTP(s.http, &http1Conn{conn: c})
		<-c.closed
	case protocolHTTP2:
		if s.http2Slots.Acquire(ctx, 1) == nil {
			defer s.http2Slots.Release(1)
			serveHTTP(s.http, newHTTP2Conn(c))
			<-c.closed
		}
	default:
		c.refuse()
	}
}
