package placeholder

import (
	"io"
	"log"
	"net"
	"net/http"
)

func newHTTPServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:                      handler,
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		IdleTimeout:                  http2IdleTimeout,
		Protocols:                    new(http.Protocols),
		HTTP2:                        http2Config(),
		// It would log each malformed connection, and so let anyone fill the node's disk.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	// A connection that stayed open would keep its client from the real pod.
	server.SetKeepAlivesEnabled(false)
	return server
}

// serveHTTP gives a connection to the server, which closes it when it has done.
func serveHTTP(server *http.Server, c net.Conn) {
	_ = server.Serve(&singleListener{next: c, address: c.LocalAddr()}) // It ends on the second Accept.
}

// singleListener is how net/http takes a connection that was accepted elsewhere.
type singleListener struct {
	next    net.Conn
	address net.Addr
}

func (l *singleListener) Accept() (net.Conn, error) {
	c := l.next
	if c == nil {
		return nil, net.ErrClosed
	}
	l.next = nil
	return c, nil
}

func (l *singleListener) Addr() net.Addr { return l.address }
func (l *singleListener) Close() error   { return nil }
