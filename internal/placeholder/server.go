package placeholder

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
)

// Together these keep the pod within its memory limit, whatever it is sent.
const (
	maxConnections   = 128
	maxHeaderBytes   = 16 << 10
	maxHeaderEntries = 256

	// A client that waits for the server to speak first, as those of some
	// databases do, holds a connection for this long.
	headerTimeout  = 5 * time.Second
	requestTimeout = 10 * time.Second
)

// Server answers for one Service on any number of ports.
type Server struct {
	http      *http.Server
	listeners []*net.TCPListener
}

// Listen opens the TCP ports on host, or on every interface if host is empty.
func Listen(service types.NamespacedName, host string, ports []uint16) (*Server, error) {
	handler, err := newHandler(service)
	if err != nil {
		return nil, err
	}
	s := &Server{http: &http.Server{
		Handler:                      handler,
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            headerTimeout,
		ReadTimeout:                  requestTimeout,
		WriteTimeout:                 requestTimeout,
	}}
	// A connection that stayed open would keep its client from the real pod.
	s.http.SetKeepAlivesEnabled(false)

	for _, port := range slices.Compact(slices.Sorted(slices.Values(ports))) {
		listener, err := listen(host, port)
		if err != nil {
			for _, open := range s.listeners {
				_ = open.Close()
			}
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

// Addresses returns where the server listens.
func (s *Server) Addresses() []string {
	addresses := make([]string, len(s.listeners))
	for i, listener := range s.listeners {
		addresses[i] = listener.Addr().String()
	}
	return addresses
}

// Serve answers until ctx ends, even with no port to answer on. It then stops
// at once: a 503 is not worth waiting for.
func (s *Server) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	slots := make(chan struct{}, maxConnections)
	for _, listener := range s.listeners {
		group.Go(func() error {
			err := s.http.Serve(&boundedListener{TCPListener: listener, slots: slots, stopped: ctx.Done()})
			if errors.Is(err, http.ErrServerClosed) {
				return nil
			}
			return err
		})
	}
	<-ctx.Done()
	_ = s.http.Close() // Its only error is a listener that is closed already.
	return group.Wait()
}
