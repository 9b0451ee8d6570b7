package reconciler

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// take gets all that the queue will give without a Done.
func take(q *queue) (taken []reconcile.Request, names string) {
	var texts []string
	for q.Len() > 0 {
		request, _ := q.Get()
		taken, texts = append(taken, request), append(texts, request.String())
	}
	return taken, strings.Join(texts, " ")
}

func TestNamespacesTakeTurnsAndKeepToTheirShareOfTheWorkers(t *testing.T) {
	q := newQueue()
	defer q.ShutDown()
	for _, request := range slices.Concat(many("slow", 100), many("shop", 2)) {
		q.Add(request)
	}
	taken, got := take(q)
	if want := "slow/s0 shop/s0 slow/s1 shop/s1 slow/s2 slow/s3"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	q.Done(taken[0])
	if _, got := take(q); got != "slow/s4" {
		t.Errorf("the freed worker gets %q", got)
	}
}

func TestAChangeOvertakesTheBacklog(t *testing.T) {
	q := newQueue()
	defer q.ShutDown()
	for _, request := range many("shop", 3) {
		q.addBacklog(request)
	}
	q.Add(requestFor("shop", "new"))
	q.Add(requestFor("shop", "s2"))
	if _, got := take(q); got != "shop/new shop/s2 shop/s0 shop/s1" {
		t.Errorf("got %s", got)
	}
}

func TestAShutdownDropsWhatIsQueued(t *testing.T) {
	q := newQueue()
	q.Add(requestFor("shop", "web"))
	q.ShutDown()
	if request, shutdown := q.Get(); !shutdown {
		t.Errorf("got %s", request)
	}
}
