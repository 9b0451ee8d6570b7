package wake

import (
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

// Any pod can connect, so these bound what a caller costs before it is known.
const (
	maxHeaderBytes = 8 << 10
	readTimeout    = 2 * time.Second
	// maxConnections has room for each holder's poll.
	maxConnections = 8192
	// maxPerAddress keeps one pod from taking them all.
	maxPerAddress = 32
)

func newServer(address string, handler http.Handler) *http.Server {
	server := &http.Server{
		Addr: address, Handler: handler, ConnState: (&connections{open: map[netip.Addr]int{}}).track,
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: 2*readTimeout + 2*callTimeout + call.LongestWait,
		DisableGeneralOptionsHandler: true,
	}
	// Each call then finds a replica that is up.
	server.SetKeepAlivesEnabled(false)
	return server
}

// connections closes those past a limit at once, where a queue would make the others wait.
type connections struct {
	mu    sync.Mutex
	total int
	open  map[netip.Addr]int
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	address := remote.AddrPort().Addr()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		c.total++
		c.open[address]++
		if c.total > maxConnections || c.open[address] > maxPerAddress {
			_ = conn.Close() // The server finds it closed, and reports StateClosed.
		}
	case http.StateClosed:
		c.total--
		if c.open[address]--; c.open[address] == 0 {
			delete(c.open, address)
		}
	default:
	}
}
