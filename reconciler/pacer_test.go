package reconciler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var epoch = time.Unix(1000, 0)

func many(namespace string, n int) []reconcile.Request {
	requests := make([]reconcile.Request, n)
	for i := range requests {
		requests[i] = requestFor(namespace, fmt.Sprint("s", i))
	}
	return requests
}

// paced drives a pacer of ten pods a second through fake time.
type paced struct {
	*pacer
	now     time.Time
	created []reconcile.Request
}

func newPaced() *paced { return &paced{pacer: newPacer(10), now: epoch} }

func (p *paced) want(at priority, requests ...reconcile.Request) {
	for _, request := range requests {
		if p.ask(request, claim{wanted: true, priority: at}, p.now) {
			p.created = append(p.created, request)
		}
	}
}

// timeUntil lets each Service that is granted a turn use it, until this one has.
func (p *paced) timeUntil(request reconcile.Request) time.Duration {
	start := p.now
	for !slices.Contains(p.created, request) && p.now.Sub(start) < time.Hour {
		p.now = p.now.Add(shortly)
		p.want(fresh, p.grant(p.now)...)
	}
	return p.now.Sub(start)
}

func TestHowLongANewServiceWaitsForItsTurn(t *testing.T) {
	newcomer := requestFor("shop", "new")
	for name, tc := range map[string]struct {
		before func(*paced)
		want   time.Duration
	}{
		"alone":                           {func(*paced) {}, 0},
		"behind 20 of its own namespace":  {func(p *paced) { p.want(fresh, many("shop", 20)...) }, 1100 * time.Millisecond},
		"behind 800 of another namespace": {func(p *paced) { p.want(fresh, many("crowd", 800)...) }, 200 * time.Millisecond},
		"behind its own backlog of 800":   {func(p *paced) { p.want(backlog, many("shop", 800)...) }, 100 * time.Millisecond},
		"behind 800 that have left": {func(p *paced) {
			p.want(fresh, many("shop", 800)...)
			for _, request := range many("shop", 800) {
				p.leave(request)
			}
		}, 100 * time.Millisecond},
	} {
		p := newPaced()
		tc.before(p)
		p.want(fresh, newcomer)
		if got := p.timeUntil(newcomer); got != tc.want {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}

func TestABusyNamespaceDoesNotStarveAnothersBacklog(t *testing.T) {
	p, old := newPaced(), requestFor("shop", "old")
	p.want(fresh, many("crowd", 800)...)
	p.want(backlog, old)
	if got := p.timeUntil(old); got != time.Second {
		t.Errorf("it waited %s, want the tenth turn", got)
	}
}

func TestTheRateHoldsAcrossNamespaces(t *testing.T) {
	p := newPaced()
	p.want(fresh, slices.Concat(many("a", 55), many("b", 55))...)
	// The first ten go at once.
	if got := p.timeUntil(requestFor("b", "s54")); got != 10*time.Second || len(p.created) != 110 {
		t.Errorf("%d pods in %s, want 110 in 10s", len(p.created), got)
	}
}

func TestAStalledNamespaceSavesUpOneSecondOfTurns(t *testing.T) {
	p, granted := newPaced(), 0
	p.want(fresh, many("stalled", 100)...)
	for second := range 9 {
		granted += len(p.grant(epoch.Add(time.Duration(second) * time.Second)))
	}
	if granted != 10 {
		t.Errorf("it was granted %d turns and used none", granted)
	}
}

func TestARateOfZeroIsNoLimit(t *testing.T) {
	p := &paced{pacer: newPacer(0), now: epoch}
	p.want(backlog, many("shop", 2000)...)
	if len(p.created) != 2000 {
		t.Errorf("%d of 2000 went at once", len(p.created))
	}
}
