package reconciler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

func TestWhatAPassTakes(t *testing.T) {
	key := func(name string) state.Key { return state.Key{Kind: state.KindService, Name: name} }
	ago := func(seconds time.Duration) time.Time { return epoch.Add(-seconds * time.Second) }
	nextTurn := epoch.Add(time.Minute)
	for name, tc := range map[string]struct {
		items   []item
		running []string
		turns   int
		want    string
		next    time.Time
	}{
		"the longest due first":  {items: []item{{key: key("a"), at: ago(1)}, {key: key("b"), at: ago(2)}, {key: key("c"), at: ago(-1)}}, want: "b a", next: ago(-1)},
		"the backlog last":       {items: []item{{key: key("a"), at: ago(9), backlog: true}, {key: key("b"), at: ago(1)}}, want: "b a"},
		"unless it changes":      {items: []item{{key: key("a"), at: ago(9), backlog: true}, {key: key("b"), at: ago(1)}, {key: key("a"), at: epoch}}, want: "a b"},
		"a Service before a pod": {items: []item{{key: state.Key{Kind: state.KindPod, Name: "a"}, at: ago(9)}, {key: key("b"), at: ago(1)}}, want: "b a"},
		"a holder before a pod":  {items: []item{{key: state.Key{Kind: state.KindPod, Name: "a"}, at: ago(9)}, {key: state.Key{Kind: state.KindNamespace, Name: "b"}, at: ago(1)}}, want: "b a"},
		"a line, by the turns":   {items: []item{{key: key("a"), inLine: ago(1)}, {key: key("b"), inLine: ago(2)}}, turns: 1, want: "b", next: nextTurn},
		"in line, with a timer":  {items: []item{{key: key("a"), at: ago(-1)}, {key: key("a"), inLine: ago(2)}}, next: ago(-1)},
		"not one that has a job": {items: []item{{key: key("a"), at: epoch}, {key: key("b"), at: epoch}}, running: []string{"a"}, want: "b"},
		"none while jobs hang":   {items: []item{{key: key("a"), at: epoch}}, running: []string{"w", "x", "y", "z"}},
	} {
		a := newAgenda()
		for _, it := range tc.items {
			a.put(it)
		}
		for _, name := range tc.running {
			a.start(t.Context(), key(name))
		}
		items, _ := a.take(epoch, tc.turns)
		var names []string
		for _, it := range items {
			names = append(names, it.key.Name)
		}
		if got, next := strings.Join(names, " "), a.next(nextTurn); got != tc.want || !next.Equal(tc.next) {
			t.Errorf("%s: took %q, and the next pass is at %v", name, got, next)
		}
	}
}

func TestAChangeDuringAPassLiftsAnItemOutOfTheBacklog(t *testing.T) {
	a, inherited := newAgenda(), epoch.Add(-time.Minute)
	for name, next := range map[string]time.Time{"changed": epoch, "timed": epoch.Add(time.Hour), "untouched": {}} {
		a.remind(state.Key{Name: name}, next)
		a.putBack(item{key: state.Key{Name: name}, at: inherited, backlog: true}, epoch)
		if it := a.pending[state.Key{Name: name}]; it.backlog != (name != "changed") || !it.at.Equal(inherited) {
			t.Errorf("%s: it is due at %v, and backlog is %t", name, it.at, it.backlog)
		}
	}
}

func TestAPassIsBounded(t *testing.T) {
	a := newAgenda()
	for i := range passSize + 1 {
		a.remind(state.Key{Name: fmt.Sprint(i)}, epoch)
	}
	if items, _ := a.take(epoch, 0); len(items) != passSize || !a.next(time.Time{}).Equal(epoch) {
		t.Errorf("a pass took %d, and the next is at %v", len(items), a.next(time.Time{}))
	}
}

func TestANewLeaderQueuesCleanUpsAheadOfItsBacklog(t *testing.T) {
	cluster, enrolled := &state.Cluster{}, marks.Marks{Finalizer: true, Original: "app=web", HasOriginal: true}
	cluster.Put(&state.Service{Namespace: "settled", Name: "web", Selector: "app=web", Marks: enrolled})
	cluster.Put(&state.Service{Namespace: "changed", Name: "web", Selector: "app=shop", Marks: enrolled})
	var ahead, backlog []string
	r := newReconciler(&plan.Planner{}, cluster, nil, nil, clock.RealClock{})
	r.enqueue = func(namespace string) { ahead = append(ahead, namespace) }
	r.inherit(func(namespace string) { backlog = append(backlog, namespace) })
	if got := fmt.Sprint(ahead, backlog); got != "[changed] [settled]" {
		t.Errorf("ahead, and in the backlog: %s", got)
	}
}
