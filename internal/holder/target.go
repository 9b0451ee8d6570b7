package holder

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

// dialTimeout allows for one lost SYN, as when a thousand connections overflow a backlog.
const dialTimeout = 1500 * time.Millisecond

var errNoBackend = errors.New("no pod is ready")

// target is a Service's target port. With a name, each pod gives it a number of its own.
type target struct {
	number uint16
	name   string
}

// dial connects to any one of the pods. reached is the address that the client connected to.
func (t target) dial(ctx context.Context, backends []call.Backend, reached net.Addr) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: limitBuffers}
	err := errNoBackend
	for _, i := range rand.Perm(len(backends)) {
		port := t.number
		if t.name != "" {
			port = backends[i].NamedPorts[t.name]
		}
		if port == 0 {
			err = fmt.Errorf("a ready pod has no TCP port named %q", t.name)
			continue
		}
		for _, address := range familyFirst(backends[i].Addresses, reached.(*net.TCPAddr).AddrPort().Addr()) {
			var conn net.Conn
			if conn, err = dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String()); err == nil {
				return conn.(*net.TCPConn), nil
			}
		}
	}
	return nil, err
}

// familyFirst puts first the address that kube-proxy would have chosen.
func familyFirst(addresses []netip.Addr, like netip.Addr) []netip.Addr {
	ordered := slices.Clone(addresses)
	if len(ordered) > 1 && ordered[0].Is4() != like.Unmap().Is4() {
		slices.Reverse(ordered) // A pod has one address of each family at most.
	}
	return ordered
}
