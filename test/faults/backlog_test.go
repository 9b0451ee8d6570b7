package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

func TestAFreshChangeOvertakesTheBacklogOfAStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.replica.Kill()
	const backlog, workers, condition = 60, 4, "patch services/status"
	for i := range backlog {
		r.Create(kit.Service(fmt.Sprintf("old-%d", i), "app=old", kit.Annotation(kit.CreationPolicy, "Never")))
	}

	// Each of those needs its condition written, which holds a worker until its turn.
	turn := make(chan struct{})
	defer close(turn)
	r.proxy.Intercept(func(call *proxy.Call) {
		if r.ours(call.Request) && call.Resource == "services/status" {
			<-turn
		}
	})
	r.start()
	awaitQueued := func(services int) {
		kit.Eventually(t, "the namespace's workers to be held, and the rest queued", func() error {
			metrics, err := r.replica.Metrics(t.Context())
			held, queued := r.count(condition), int(metrics.Sum("workqueue_depth"))
			if err == nil && (held != workers || held+queued != services) {
				return fmt.Errorf("%d are held and %d queued", held, queued)
			}
			return err
		})
	}
	awaitQueued(backlog)
	held := r.count(condition)

	// Its condition is written at once only if no pod is on its way.
	r.Create(kit.Service("fresh", "app=fresh", kit.Annotation(kit.CreationPolicy, "Never")))
	awaitQueued(backlog + 1)
	turn <- struct{}{}
	var writes []proxy.Request
	kit.Eventually(t, "the freed worker's next write", func() error {
		writes = slices.DeleteFunc(r.proxy.Requests(), func(request proxy.Request) bool { return !r.ours(request) || !request.IsWrite() })
		if len(writes) == held {
			return errors.New("there is none yet")
		}
		return nil
	})
	if next := writes[held]; strings.HasPrefix(next.Name, "old-") {
		t.Errorf("%s came before the new Service", next)
	}
}
