package standin

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

var errUnreachable = errors.New("unreachable")

// script is one Service with a controller that it scripts, on a fake clock.
type script struct {
	*service
	t *testing.T

	lock    sync.Mutex
	outcome call.Outcome
	err     error
	times   []time.Time
	last    call.Visit
}

func withScript(t *testing.T, test func(*script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t}
		s.service = &service{name: "web", visit: func(_ context.Context, visit call.Visit) (call.Outcome, error) {
			s.lock.Lock()
			defer s.lock.Unlock()
			s.times, s.last = append(s.times, time.Now()), visit
			return s.outcome, s.err
		}}
		s.backends()
		test(s)
	})
}

func (s *script) answer(scaled bool, err error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.outcome, s.err = call.Outcome{Scaled: scaled}, err
}

func (s *script) backends(backends ...netip.AddrPort) {
	s.update(s.t.Context(), call.Service{Ports: []call.Port{{Backends: backends}, {Name: "other", Backends: someBackend}}})
	synctest.Wait()
}

var someBackend = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:80")}

func (s *script) connect(who caller) (leave func()) {
	t := s.enter("")
	s.wake(s.t.Context(), t, who, call.Visit{})
	synctest.Wait()
	return func() { s.leave(t, who == visitor) }
}

// expect lets time pass, and wants visits at these seconds since it was called. Any earlier ones count as at 0.
func (s *script) expect(during time.Duration, want ...float64) {
	s.t.Helper()
	began := time.Now()
	time.Sleep(during)
	synctest.Wait()
	s.lock.Lock()
	defer s.lock.Unlock()
	var got []float64
	for _, at := range s.times {
		got = append(got, max(float64(at.Sub(began).Milliseconds())/1000, 0))
	}
	if s.times = nil; !slices.Equal(got, want) {
		s.t.Errorf("visits at %v, want %v", got, want)
	}
}

func (s *script) expectWakes(want int) {
	s.t.Helper()
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.last.Wakes != want {
		s.t.Errorf("the last visit counted %d wakes, want %d", s.last.Wakes, want)
	}
}

func TestHeldConnectionsAskOnceASecondUntilBackendsAppear(t *testing.T) {
	withScript(t, func(s *script) {
		s.expect(time.Minute)
		for range 1000 {
			s.connect(visitor)
		}
		s.expect(3500*time.Millisecond, 0, 1, 2, 3)
		s.backends(someBackend...)
		s.expect(time.Minute)
		s.backends() // They are still held.
		s.expect(time.Second, 0, 1)
	})
}

func TestAClientThatLeavesStopsAsking(t *testing.T) {
	withScript(t, func(s *script) {
		s.connect(visitor)()
		s.expect(time.Minute, 0)
	})
}

func TestAPageAsksForFiveSecondsOrUntilBackendsAppear(t *testing.T) {
	withScript(t, func(s *script) {
		s.connect(browser)()
		s.expect(time.Minute, 0, 1, 2, 3, 4)
		s.connect(browser)()
		s.backends(someBackend...)
		s.backends()
		s.expect(time.Minute, 0)
	})
}

func TestAWakeThatKeepsBeingUndoneBacksOff(t *testing.T) {
	withScript(t, func(s *script) {
		s.answer(true, nil)
		leave := s.connect(visitor)
		s.expect(100*time.Second, 0, 1, 3, 7, 15, 31, 61, 91)
		s.expectWakes(7)
		leave()
		leave = s.connect(visitor)
		s.expect(22*time.Second, 21)

		s.backends(someBackend...)
		s.backends()
		s.expect(4*time.Second, 0, 1, 3)
		s.expectWakes(11)

		leave()
		s.expect(wakesLast)
		s.connect(visitor)
		s.expectWakes(0)
		s.expect(4*time.Second, 0, 1, 3)
	})
}

func TestAWakeOutlastsAnOutageOnlyForAHeldConnection(t *testing.T) {
	for who, afterwards := range map[caller][]float64{visitor: {2.15, 3.15}, browser: nil} {
		withScript(t, func(s *script) {
			s.answer(false, errUnreachable)
			s.connect(who)
			s.expect(4*time.Second, 0, 0.05, 0.15, 0.35, 0.75, 1.55, 3.15)
			s.answer(false, nil)
			s.expect(4*time.Second, afterwards...)
		})
	}
}
