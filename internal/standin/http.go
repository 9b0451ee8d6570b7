package standin

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// Together with those of HTTP/2, these bound the memory that answers take, whatever
// clients send.
const (
	maxAnswering     = 128
	maxHeaderBytes   = 16 << 10
	maxHeaderEntries = 256

	// A client that waits for the server to speak first, as those of some
	// databases do, stays connected to a placeholder for this long.
	headerTimeout = 5 * time.Second
	// connectionLifetime ends a connection that is being answered, whatever its client does.
	connectionLifetime = 10 * time.Second
)

// responder answers connections in HTTP, for all ports.
type responder struct {
	http              *http.Server
	slots, http2Slots *semaphore.Weighted
	// traffic signals connections that are more than a TCP probe. The kubelet's
	// probes go on while a pod terminates, and must not prolong the hand-over.
	traffic signal

	headerTimeout, connectionLifetime time.Duration
}

// answered is a connection with the handler for its requests.
type answered struct {
	halfCloser
	handler http.Handler
}

// halfCloser lets net/http deliver an answer while the client is still sending.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

type handlerKey struct{}

func newResponder() responder {
	server := &http.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, handlerKey{}, c.(answered).handler)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Context().Value(handlerKey{}).(http.Handler).ServeHTTP(w, r)
		}),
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
	return responder{
		http: server, slots: semaphore.NewWeighted(maxAnswering), http2Slots: semaphore.NewWeighted(maxHTTP2Connections),
		traffic: make(signal, 1), headerTimeout: headerTimeout, connectionLifetime: connectionLifetime,
	}
}

// answer serves a connection and closes it. The caller has taken one of the slots.
func (r *responder) answer(ctx context.Context, c *conn, handler http.Handler) {
	ctx, cancel := context.WithTimeout(ctx, r.connectionLifetime)
	defer cancel()
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()

	_ = c.SetReadDeadline(time.Now().Add(r.headerTimeout))
	for c.protocol == protocolUnknown {
		if c.readAhead() != nil || c.ended {
			return
		}
	}
	r.traffic.send()
	var limited halfCloser
	switch c.protocol {
	case protocolHTTP1:
		limited = &http1Conn{conn: c}
	case protocolHTTP2:
		if r.http2Slots.Acquire(ctx, 1) != nil {
			return
		}
		defer r.http2Slots.Release(1)
		limited = newHTTP2Conn(c)
	default:
		refuse(c)
		return
	}
	_ = r.http.Serve(&singleListener{next: answered{limited, handler}, address: c.LocalAddr()}) // It ends on the second Accept.
	<-c.closed
}

// refuse answers as net/http does to what is not HTTP. A TLS client makes more of
// that than of a bare close: "server gave HTTP response to HTTPS client".
func refuse(c *conn) {
	_, _ = io.WriteString(c, "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n400 Bad Request")
	_ = c.CloseWrite()
	// Closing with bytes unread would reset the connection, and could lose the answer.
	_, _ = io.CopyN(io.Discard, c, maxHeaderBytes)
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
