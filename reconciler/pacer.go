package reconciler

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// pacer shares --create-rate out among namespaces, without making a worker wait.
// A Service that cannot have a turn at once joins a waitlist, and is queued
// again when it is granted one.
type pacer struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	waiting waitlist
	// granted holds, by namespace, the Services that have yet to use their turn.
	granted map[string]sets.Set[string]
}

func newPacer(perSecond float64) *pacer {
	limit, burst := rate.Limit(perSecond), int(math.Ceil(min(perSecond, 1000)))
	if perSecond == 0 {
		limit = rate.Inf
	}
	return &pacer{limiter: rate.NewLimiter(limit, burst), granted: map[string]sets.Set[string]{}}
}

// claim is what a Service asks of the pacer.
type claim struct {
	// wanted means that nothing but the rate keeps the pod from being created.
	wanted   bool
	priority priority
}

// ask reports whether the Service may create its pod now, and uses up its turn if
// so. One that no longer wants a turn gives its place back.
func (p *pacer) ask(request reconcile.Request, c claim, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	granted := p.granted[request.Namespace]
	hasTurn := granted.Has(request.Name)
	if granted.Delete(request.Name).Len() == 0 {
		delete(p.granted, request.Namespace)
	}
	switch {
	case !c.wanted:
		p.waiting.remove(request)
		return false
	case hasTurn, p.waiting.isEmpty() && p.limiter.AllowN(now, 1):
		return true
	}
	p.waiting.add(request, c.priority)
	return false
}

// leave gives back the place of a Service that is gone.
func (p *pacer) leave(request reconcile.Request) { p.ask(request, claim{}, time.Time{}) }

// grant hands out the turns that have accrued, and returns the Services to queue.
func (p *pacer) grant(now time.Time) []reconcile.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A namespace whose workers are all held must not save up turns, and spend them at once.
	usesTurns := func(namespace string) bool { return p.granted[namespace].Len() < p.limiter.Burst() }
	var requests []reconcile.Request
	for {
		request, waits := p.waiting.peek(usesTurns)
		if !waits || !p.limiter.AllowN(now, 1) {
			return requests
		}
		p.waiting.serve(request)
		if p.granted[request.Namespace] == nil {
			p.granted[request.Namespace] = sets.New[string]()
		}
		p.granted[request.Namespace].Insert(request.Name)
		requests = append(requests, request)
	}
}

// run grants turns until ctx ends.
func (p *pacer) run(ctx context.Context, enqueue func(reconcile.Request)) {
	wait.UntilWithContext(ctx, func(context.Context) {
		for _, request := range p.grant(time.Now()) {
			enqueue(request)
		}
	}, shortly)
}
