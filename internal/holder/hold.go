package holder

import (
	"context"
	"errors"
	"net"
	"time"
)

// redial is the pause after no ready pod could be reached.
const redial = 250 * time.Millisecond

// serveClient takes one connection through its life.
func (s *Server) serveClient(life lifetime, c *client, port target) {
	defer c.Close()
	defer context.AfterFunc(life.running, func() { reset(c.tcp) })()
	if c.awaitOpening(s.timing.silence) != nil {
		return
	}
	s.traffic.arrived.Store(true)

	s.waker.join(c.opening != probeRequest)
	backend, err := s.dialIfUp(life.holding, c, port)
	if err != nil && !c.opening.wantsAnswerNow() {
		backend, err = s.hold(life.holding, c, port)
	}
	s.waker.leave(err == nil)

	switch {
	case err == nil:
		relay(life, c, backend, s.timing.idle)
	case errors.Is(err, errGone):
	case c.opening.isHTTP1(), c.opening == http2Preface:
		s.answers.Answer(life.running, c)
	}
}

// dialIfUp connects to the application if it is up already, as it is during a hand-over.
func (s *Server) dialIfUp(ctx context.Context, c *client, port target) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timing.upCheck)
	defer cancel()
	backends, news := s.waker.ask()
	if backends == nil {
		select {
		case <-news:
			backends, _ = s.waker.ask()
		case <-ctx.Done():
		}
	}
	return port.dial(ctx, backends, c.LocalAddr())
}

// hold connects to the application once it is up, unless the client or the time runs out first.
func (s *Server) hold(ctx context.Context, c *client, port target) (*net.TCPConn, error) {
	s.traffic.held.Add(1)
	defer s.traffic.held.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, s.timing.hold)
	defer cancel()
	ctx, stop := c.watch(ctx, s.makeRoom)
	defer stop()

	var failingSince time.Time
	for ctx.Err() == nil {
		backends, news := s.waker.ask()
		if backends == nil {
			failingSince = time.Time{}
			select {
			case <-news:
			case <-ctx.Done():
			}
			continue
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		backend, err := port.dial(ctx, backends, c.LocalAddr())
		if err == nil {
			return backend, nil
		}
		if time.Since(failingSince) >= s.timing.relayFails && ctx.Err() == nil {
			s.waker.reportFailedRelay(err)
		}
		select {
		case <-time.After(redial):
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}
