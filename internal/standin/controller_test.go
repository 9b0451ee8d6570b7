package standin

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

// canned answers every call alike. A status of zero is no answer.
type canned struct {
	status  int
	isProxy bool
	calls   *atomic.Int32
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	if c.calls != nil {
		c.calls.Add(1)
	}
	if c.status == 0 {
		return nil, errUnreachable
	}
	response := &http.Response{StatusCode: c.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("{}"))}
	if !c.isProxy {
		response.Header.Set(call.Header, "yes")
	}
	return response, nil
}

func TestContact(t *testing.T) {
	for _, c := range []struct {
		answer              canned
		succeeds, isContact bool
	}{
		{canned{status: http.StatusOK}, true, true},
		{canned{status: http.StatusServiceUnavailable}, false, false},
		{canned{status: http.StatusTooManyRequests}, false, false},
		{canned{status: http.StatusForbidden}, false, false},
		{canned{status: http.StatusBadGateway, isProxy: true}, false, false},
		{canned{status: http.StatusOK, isProxy: true}, false, false},
		{canned{}, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			controller := newController("wake:1", os.DevNull)
			check := func(after time.Duration, answer canned, want bool) error {
				t.Helper()
				time.Sleep(after)
				controller.transport = answer
				_, err := controller.poll(t.Context(), call.Poll{})
				if controller.inContact() != want {
					t.Errorf("with %+v, in contact is not %t after %s", c.answer, want, after)
				}
				return err
			}
			if err := check(0, c.answer, c.isContact); (err == nil) != c.succeeds {
				t.Errorf("with %+v, the poll ended with %v", c.answer, err)
			}
			must(t, check(0, canned{status: http.StatusOK}, true))
			_ = check(contactLasts-time.Second, c.answer, true)
			_ = check(time.Second, c.answer, c.isContact)
		})
	}
}

func TestVisitsStayWithinTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		controller := newController("wake:1", os.DevNull)
		controller.transport = canned{status: http.StatusOK, calls: &calls}
		var all sync.WaitGroup
		defer all.Wait()
		for range 1000 {
			all.Go(func() { _, _ = controller.visit(t.Context(), call.Visit{}) })
		}
		time.Sleep(5 * time.Second)
		if n := calls.Load(); n < 5*call.Rate || n > 5*call.Rate+call.Burst {
			t.Errorf("%d visits in 5 s", n)
		}
	})
}

func TestPollsBackOffAndStayWithinTheRate(t *testing.T) {
	for status, most := range map[int]int32{0: 30, http.StatusForbidden: 30, http.StatusOK: 60 * call.Rate} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			h := &Holder{lookout: newLookout(nil), controller: newController("wake:1", os.DevNull), markApplied: func() {}, closed: true}
			h.Log, h.controller.transport = log.New(io.Discard, "", 0), canned{status: status, calls: &calls}
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Minute, cancel)
			h.followRoutes(ctx)
			if n := calls.Load(); n < 20 || n > most {
				t.Errorf("with the status %d, %d polls in a minute", status, n)
			}
		})
	}
}

func TestDNSIsNotSearchedForEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		controller := newController("wake:1", os.DevNull)
		for _, step := range []struct {
			what              string
			dnsUp, lost       bool
			lookups, resolved int
		}{
			{"DNS is down from the start", false, true, 7, 0},
			{"DNS is back", true, false, 1, 1},
			{"calls succeed", true, false, 0, 1},
			{"the controller is down", true, true, 2, 1},
			{"DNS is down too", false, true, 2, 1},
		} {
			lookups := 0
			controller.lookUp = func(context.Context, string) ([]string, error) {
				if lookups++; !step.dnsUp {
					return nil, errUnreachable
				}
				return []string{"192.0.2.1"}, nil
			}
			controller.lost.Store(step.lost)
			var found []string
			for range 600 {
				found, _ = controller.resolve(t.Context(), "wake")
				time.Sleep(100 * time.Millisecond)
			}
			if lookups != step.lookups || len(found) != step.resolved {
				t.Errorf("%s: %d lookups in a minute found %v, want %d", step.what, lookups, found, step.lookups)
			}
		}
	})
}

func TestTheTokenIsReadAfresh(t *testing.T) {
	r := start(t)
	r.publish(func() {})
	must(t, os.WriteFile(r.TokenFile, []byte("second\n"), 0o600))
	r.publish(func() {})
	r.with(func() {
		if r.token != "Bearer second" {
			t.Errorf("the call carried %q", r.token)
		}
	})
}

func TestReadyOnlyWithRoutesAndContact(t *testing.T) {
	r := start(t, func(r *rig) { r.refusal = http.StatusServiceUnavailable })
	passes := func() bool {
		response, err := http.Get("http://" + r.readiness.Addr().String())
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	r.awaitPolls(1)
	if passes() {
		t.Error("it is ready with no routes")
	}
	r.announce(func() { r.refusal = 0 })
	r.await("the probe to pass", passes)
	r.controller.lastContact.Store(new(time.Now().Add(-contactLasts)))
	if passes() {
		t.Error("it is ready with no contact")
	}
}

func TestTheFirstProbeWaitsForTheFirstRoutes(t *testing.T) {
	r := start(t, func(r *rig) { r.refusal, r.firstRoutes = http.StatusForbidden, time.Hour })
	probe := r.own(net.Dial("tcp", r.readiness.Addr().String()))
	send(t, probe, probeVisit)
	r.awaitPolls(2)
	r.announce(func() { r.refusal = 0 })
	if got := readAnswer(t, probe); !strings.HasPrefix(got, "200") {
		t.Errorf("got %q", got)
	}
}
