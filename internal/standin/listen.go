// Package standin is the program in our pods, which stands in for an application.
//
// A Placeholder answers every HTTP request with a 503, and every gRPC call with
// UNAVAILABLE, that names its Service and says why that does not answer. A Holder
// serves the sleeping Services of a namespace: it holds connections, asks the
// controller to wake the application, and relays them to it.
package standin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"
)

// listen opens a port. control, which may be nil, sets options that its connections inherit.
func listen(host string, port uint16, control func(_, _ string, socket syscall.RawConn) error) (*net.TCPListener, error) {
	config := net.ListenConfig{Control: control}
	config.SetMultipathTCP(false) // Each subflow would have buffers of its own.
	listener, err := config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("opening port %d: %w", port, err)
	}
	return listener.(*net.TCPListener), nil
}

// accept passes on a port's connections until its listener is closed.
func accept(listener *net.TCPListener, take func(*net.TCPConn)) {
	for {
		client, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// The node is out of descriptors or buffers, for now.
			time.Sleep(100 * time.Millisecond)
		default:
			take(client)
		}
	}
}

// reset closes a connection so that its peer cannot take what it got for the whole.
func reset(socket *net.TCPConn) {
	_ = socket.SetLinger(0)
	_ = socket.Close()
}
