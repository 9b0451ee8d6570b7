package faults

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestAScheduledPodIsSavedByAServiceThatTheCacheHasNotSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Annotation(kit.DeletionDelay, "1h"))
	saved, doomed, service := kit.Pod("saved", "app=web,pod=saved"), kit.Pod("doomed", "app=web"), kit.Service("web", "app=web")
	r.Create(saved, doomed, service)
	r.Delete(service)
	r.AwaitGone(service)
	r.assertBystanderServed() // so the cache has seen the Service go

	defer r.proxy.HoldWatches("services")()
	r.Create(kit.Service("rival", "pod=saved"))
	for _, pod := range []client.Object{saved, doomed} {
		must(t, r.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		now := fmt.Sprintf(`"time":%q`, time.Now().UTC().Format(time.RFC3339))
		r.Annotate(pod, kit.DeleteAfter, regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(pod.GetAnnotations()[kit.DeleteAfter], now))
	}

	r.AwaitGone(doomed)
	r.AwaitEvent("saved", "DeletionCancelled", "Service rival")
	r.AssertKept(saved)
}
