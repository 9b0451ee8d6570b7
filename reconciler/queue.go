package reconciler

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// workers is also the only limit on requests in flight.
	workers = 32
	// workersPerNamespace is all that one namespace can tie up, as when its pod webhook hangs.
	workersPerNamespace = 4
)

// queue is client-go's work queue, in an order that is fair to namespaces.
type queue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	order *fairOrder
}

func newQueue() *queue {
	order := &fairOrder{active: map[string]int{}}
	plain := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: order})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: plain})
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](shortly, 30*time.Second)
	return &queue{
		workqueue.NewTypedRateLimitingQueueWithConfig(retries, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{DelayingQueue: delaying}),
		order,
	}
}

// addBacklog queues a Service behind all fresh work. It is for before the workers start.
func (q *queue) addBacklog(request reconcile.Request) {
	q.order.add(request, backlog)
	q.Add(request)
}

// Get drops what is queued at a shutdown, where client-go's would work through it.
func (q *queue) Get() (reconcile.Request, bool) {
	if q.ShuttingDown() {
		return reconcile.Request{}, true
	}
	return q.TypedRateLimitingInterface.Get()
}

// Done frees one of the namespace's workers. No other needs waking: the caller's
// next Get finds the Service that waited for it.
func (q *queue) Done(request reconcile.Request) {
	q.order.release(request.Namespace)
	q.TypedRateLimitingInterface.Done(request)
}

// fairOrder implements workqueue.Queue, the part of a work queue that chooses the next item.
type fairOrder struct {
	mu      sync.Mutex
	waiting waitlist
	// active counts the workers of each namespace.
	active map[string]int
}

// Push leaves a Service that addBacklog has just placed where it is.
func (o *fairOrder) Push(request reconcile.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, placed := o.waiting.places[request]; !placed {
		o.waiting.add(request, fresh)
	}
}

// Touch is called for a Service that is queued again. It leaves the backlog.
func (o *fairOrder) Touch(request reconcile.Request) { o.add(request, fresh) }

// Len is only compared with zero, by a worker that waits. It says whether Pop
// has anything to give; the depth metric counts every Service.
func (o *fairOrder) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, ok := o.waiting.peek(o.hasRoom); ok {
		return 1
	}
	return 0
}

func (o *fairOrder) Pop() reconcile.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	request, _ := o.waiting.peek(o.hasRoom)
	o.waiting.serve(request)
	o.active[request.Namespace]++
	return request
}

func (o *fairOrder) hasRoom(namespace string) bool { return o.active[namespace] < workersPerNamespace }

func (o *fairOrder) add(request reconcile.Request, p priority) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting.add(request, p)
}

func (o *fairOrder) release(namespace string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.active[namespace]--
	if o.active[namespace] == 0 {
		delete(o.active, namespace)
	}
}
