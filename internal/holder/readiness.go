package holder

import (
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// serveReadiness passes the kubelet's probe while calls get through to the controller.
// A holder that is cut off has no other way to say so.
func serveReadiness(listener net.Listener, w *waker) {
	const maxProbes, firstCall = 16, 500 * time.Millisecond
	server := &http.Server{
		ReadTimeout: time.Second, WriteTimeout: time.Second, MaxHeaderBytes: 1 << 10, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
			// The first probe can overtake the first call, and the next is a second away.
			select {
			case <-w.firstContact:
			case <-time.After(firstCall):
			}
			if !w.inContact() {
				http.Error(answer, "cannot reach the controller", http.StatusServiceUnavailable)
			}
		}),
	}
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(netutil.LimitListener(listener, maxProbes)) // It ends with the listener.
}
