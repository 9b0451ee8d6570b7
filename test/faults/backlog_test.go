package faults

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

func TestAFreshChangeOvertakesTheBacklogOfAStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.replica.Kill()
	const backlog, atOnce, condition = 60, 4, "patch services/status"
	for i := range backlog {
		r.Create(kit.Service(fmt.Sprintf("old-%d", i), "app=old", kit.Annotation(kit.CreationPolicy, "Never")))
	}
	// Each of those needs its condition written, which hangs until its turn.
	turn := make(chan struct{})
	defer close(turn)
	r.proxy.Intercept(func(call *proxy.Call) {
		if r.ours(call.Request) && call.Resource == "services/status" {
			<-turn
		}
	})
	r.start()
	r.awaitIdle() // so no worker waits for those requests
	if held := r.count(condition); held != atOnce {
		t.Fatalf("%d requests hang, want %d", held, atOnce)
	}

	// Its condition is written at once only if no pod is on its way.
	const added = "workqueue_adds_total"
	before, err := r.replica.Metrics(t.Context())
	must(t, err)
	r.Create(kit.Service("fresh", "app=fresh", kit.Annotation(kit.CreationPolicy, "Never")))
	kit.Eventually(t, "the reconciler to hear of it", func() error {
		now, err := r.replica.Metrics(t.Context())
		if err == nil && now.Sum(added) == before.Sum(added) {
			return errors.New("nothing was queued")
		}
		return err
	})
	turn <- struct{}{}

	var writes []proxy.Request
	kit.Eventually(t, "the next write", func() error {
		writes = slices.DeleteFunc(r.proxy.Requests(), func(request proxy.Request) bool { return !r.ours(request) || !request.IsWrite() })
		if len(writes) == atOnce {
			return errors.New("there is none yet")
		}
		return nil
	})
	if next := writes[atOnce]; next.Name != "fresh" {
		t.Errorf("%s came before the new Service", next)
	}
}
