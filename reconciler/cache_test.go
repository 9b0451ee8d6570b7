package reconciler

import (
	"fmt"
	"testing"

	"github.com/go-logr/logr"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

func TestALockedNamespaceHoldsUpOnlyItsOwnChanges(t *testing.T) {
	cluster := &state.Cluster{}
	c := newCache(nil, &plan.Planner{}, cluster, logr.Discard())
	pods := c.follower(state.KindPod, func() {})
	pod := func(namespace, name string, version int) *state.Pod {
		return &state.Pod{Namespace: namespace, Name: name, ResourceVersion: fmt.Sprint(version)}
	}
	// versionOf waits for the namespace's inbox.
	versionOf := func(namespace, name string) (version string) {
		applied := make(chan struct{})
		c.inbox.replace(namespace, state.KindBudget, nil, func() { close(applied) })
		<-applied
		cluster.View(namespace, func(ix *state.Index) {
			if p := ix.Pod(name); p != nil {
				version = p.ResourceVersion
			}
		})
		return version
	}
	pods.Replace([]state.Record{pod("slow", "stays", 1), pod("shop", "web", 1)})

	cluster.Update("slow", func(*state.Index) {
		for version := range 1000 {
			pods.Put(pod("slow", "missed", version))
		}
		c.inbox.post("slow", func(next *batch) {
			if len(next.changes) > 1 {
				t.Errorf("%d versions of one pod are kept", len(next.changes))
			}
		})
		pods.Replace([]state.Record{pod("slow", "stays", 2), pod("shop", "web", 2)})
		pods.Put(pod("slow", "stays", 3))
		if got := versionOf("shop", "web"); got != "2" {
			t.Errorf("elsewhere, the list gave version %q", got)
		}
	})

	if stays, missed := versionOf("slow", "stays"), versionOf("slow", "missed"); stays != "3" || missed != "" {
		t.Errorf("the event after the list gave version %q, and the pod that it left out has %q", stays, missed)
	}
}
