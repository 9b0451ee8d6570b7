package holder

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

var errUnreachable = errors.New("unreachable")

// script stands for the controller, on a fake clock.
type script struct {
	*waker
	mu     sync.Mutex
	answer call.Answer
	err    error
	calls  []call.Request
}

func withWaker(t *testing.T, err error, test func(*testing.T, *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{err: err}
		s.waker = newWaker(func(_ context.Context, request call.Request) (call.Answer, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.calls = append(s.calls, request)
			return s.answer, s.err
		}, log.New(io.Discard, "", 0))
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { s.run(ctx) })
		test(t, s)
	})
}

func (s *script) set(answer call.Answer, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer, s.err = answer, err
}

// during lets time pass, and counts the calls since the last count.
func (s *script) during(d time.Duration) (calls, waking, holding int) {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.calls {
		calls++
		if request.Wake {
			waking++
		}
		if request.Holding {
			holding++
		}
	}
	s.calls = nil
	return calls, waking, holding
}

func (s *script) connect() {
	s.join(true)
	s.ask()
}

func TestAnIdleHolderCallsTwiceAMinute(t *testing.T) {
	withWaker(t, nil, func(t *testing.T, s *script) {
		if calls, waking, holding := s.during(70 * time.Second); calls != 3 || waking+holding > 0 {
			t.Errorf("%d calls, %d waking and %d holding", calls, waking, holding)
		}
	})
}

func TestAWakeIsAskedForOnlyAtFirst(t *testing.T) {
	withWaker(t, nil, func(t *testing.T, s *script) {
		s.during(time.Millisecond) // The first call is less than call.Interval ago.
		for range 1000 {
			s.join(true)
		}
		s.ask()
		if _, waking, _ := s.during(0); waking != 1 {
			t.Errorf("%d calls at once, want 1", waking)
		}
		if calls, waking, holding := s.during(time.Minute); calls != 1200 || holding != calls || waking != 99 {
			t.Errorf("%d calls, %d waking and %d holding", calls, waking, holding)
		}
	})
}

func TestAWakeOutlastsAnOutageOnlyForAHeldConnection(t *testing.T) {
	for _, held := range []bool{true, false} {
		withWaker(t, errUnreachable, func(t *testing.T, s *script) {
			s.connect()
			if !held {
				s.leave(false)
			}
			s.during(time.Minute)
			s.set(call.Answer{}, nil)
			if _, waking, _ := s.during(time.Minute); waking > 0 != held || waking > 100 {
				t.Errorf("held: %t; %d waking calls after the outage", held, waking)
			}
		})
	}
}

func TestARelayEndsTheWakeAndItsAnswerLastsAMoment(t *testing.T) {
	withWaker(t, nil, func(t *testing.T, s *script) {
		s.during(time.Second)
		s.set(call.Answer{Backends: []call.Backend{{}}}, nil)
		s.connect()
		s.during(0)
		s.leave(true)
		if backends, _ := s.ask(); backends == nil {
			t.Error("the answer was not kept")
		}
		if _, waking, _ := s.during(answerLasts); waking > 0 {
			t.Error("a scale-down would be undone")
		}
		if backends, _ := s.ask(); backends != nil {
			t.Error("the answer was kept too long")
		}
	})
}

func TestContact(t *testing.T) {
	for _, c := range []struct {
		err       error
		isContact bool
	}{
		{nil, true},
		{refusal(http.StatusServiceUnavailable), true},
		{refusal(http.StatusTooManyRequests), true},
		{refusal(http.StatusForbidden), false},
		{errUnreachable, false},
	} {
		withWaker(t, c.err, func(t *testing.T, s *script) {
			check := func(after time.Duration, want bool) {
				t.Helper()
				if s.during(after); s.inContact() != want {
					t.Errorf("with %v, in contact is not %t after %s", c.err, want, after)
				}
			}
			check(time.Minute, c.isContact)
			s.set(call.Answer{}, nil)
			check(slowInterval, true)
			s.set(call.Answer{}, c.err)
			check(contactLasts, true)
			check(heartbeat+time.Second, c.isContact)
		})
	}
}
