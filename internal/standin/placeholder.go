package standin

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// PlaceholderConfig says what a Placeholder stands in for, and where.
type PlaceholderConfig struct {
	Service types.NamespacedName
	// Host is empty for every interface.
	Host  string
	Ports []uint16
	// DiagnosisFile holds the reason why the Service does not answer. It may be
	// missing, and may change at any time.
	DiagnosisFile string
}

// Placeholder answers for one Service on any number of ports.
type Placeholder struct {
	responder
	listeners []*net.TCPListener
	handler   unavailable
	handOver  handOver
}

// NewPlaceholder opens the TCP ports.
func NewPlaceholder(config PlaceholderConfig) (*Placeholder, error) {
	reason := reasonIn(config.DiagnosisFile)
	p := &Placeholder{
		responder: newResponder(), handOver: defaultHandOver,
		handler: func() situation { return situation{service: config.Service, reason: reason(), leavesEarly: true} },
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(config.Ports))) {
		listener, err := listen(config.Host, port, nil)
		if err != nil {
			p.closeListeners()
			return nil, err
		}
		p.listeners = append(p.listeners, listener)
	}
	return p, nil
}

func (p *Placeholder) closeListeners() {
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
}

// Addresses returns where the placeholder listens.
func (p *Placeholder) Addresses() []string {
	addresses := make([]string, len(p.listeners))
	for i, listener := range p.listeners {
		addresses[i] = listener.Addr().String()
	}
	return addresses
}

// Serve answers until ctx ends, even with no port to answer on, and then for as
// long as the hand-over takes.
func (p *Placeholder) Serve(ctx context.Context) {
	serving, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	var running sync.WaitGroup
	take := func(client *net.TCPConn) {
		// Clients beyond the slots wait in the kernel's backlog, where a TCP probe still succeeds.
		if p.slots.Acquire(serving, 1) != nil {
			_ = client.Close()
			return
		}
		running.Go(func() {
			defer p.slots.Release(1)
			p.answer(serving, newConn(client), p.handler)
		})
	}
	for _, listener := range p.listeners {
		running.Go(func() { accept(listener, take) })
	}
	<-ctx.Done()
	if len(p.listeners) > 0 {
		p.handOver.awaitQuiet(p.traffic)
	}
	p.closeListeners()
	defer time.AfterFunc(p.handOver.finish, cut).Stop()
	running.Wait()
}
